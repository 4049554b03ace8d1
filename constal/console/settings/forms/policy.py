from collections.abc import Iterator

from constal.catalog.manifest import Allowance, Lookup, Operation, Rule
from constal.console.settings.controls import Choice, Column, Duration, Flag, Number, Pairs, Picks, Text
from constal.console.settings.forms import common
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section

VERDICTS = {"allow": "Allow", "ask_customer": "Ask the customer", "ask_staff": "Ask staff", "deny": "Deny"}
_ROLES = {"support": "Support", "approver": "Approver", "admin": "Admin"}


def _operations(place: Place) -> dict[str, Operation]:
    return common.reachable(place.manifest, place.manifest.deployments[place.path[1]])


def _variables(place: Place) -> str:
    lookups = place.manifest.deployments[place.path[1]].policy.lookups
    return ", ".join(["args", "principal", "facts", "now", *lookups])


def _covered(place: Place) -> Picks:
    options = common.labelled(_operations(place))
    return Picks("Operations", options, others="Patterns, such as shop.*", required=True)


def _reason() -> Text:
    return Text("Reason", "Shown to the customer on a denial, and to staff on an approval.")


def _denial() -> Group:
    passed = Flag("Hand off on a denial", "The conversation goes to a person.")
    return Group("", {"handoff": passed}, when=("then", "deny"))


def _approval() -> Group:
    controls = {
        "role": Choice("Role", _ROLES, "The lowest role that may approve."),
        "timeout": Duration("Deadline", "With no answer by then, the call is rejected.", required=True),
        "escalate_after": Duration("Escalate after", "Empty never escalates."),
        "escalate_to": Choice("Escalate to", _ROLES),
    }
    return Group("Approval", controls, when=("then", "ask_staff"))


def _rule(place: Place) -> Iterator[Group]:
    help = f"CEL over {_variables(place)}, as in cents(args.amount) > 10000. With true, it always applies."
    controls = {
        "operations": _covered(place),
        "when": Text("When", help, rows=2, code=True, required=True),
        "then": Choice(
            "Then",
            VERDICTS,
            "The strictest matching rule decides. In a conversation, the customer confirms every write.",
        ),
        "reason": _reason(),
    }
    yield Group("", controls)
    yield _denial()
    yield _approval()


def _limit(place: Place) -> Iterator[Group]:
    help = f"CEL over {_variables(place)}, giving a whole number: 1 counts calls, and cents(args.amount) money."
    controls = {
        "operations": _covered(place),
        "amount": Text("Each call uses", help, code=True, required=True),
        "max": Number("Most for each customer", "In the same unit, so 10000 cents is $100.", required=True),
        "period": Duration("In any period of", required=True),
        "then": Choice("Past the limit", {name: VERDICTS[name] for name in ("deny", "ask_staff")}),
        "reason": _reason(),
    }
    yield Group("", controls)
    yield _denial()
    yield _approval()


def _lookup(place: Place) -> Iterator[Group]:
    help = "Each value is CEL, such as args.order_id. Arguments bound to the caller's identity are added for you."
    controls = {
        "operation": Choice("Read", common.reads(_operations(place)), "Made afresh for each call whose rules name it."),
        "arguments": Pairs("Arguments", help, name=Column("Argument"), value=Column("Value", code=True)),
    }
    yield Group("", controls)


_POLICY = "deployments/*/policy"
RULE = Section("rule", f"{_POLICY}/rules/*", Rule, _rule, "Such as large-refund.", listed_at=3, previews=True)
LIMIT = Section("limit", f"{_POLICY}/limits/*", Allowance, _limit, "Such as daily-refunds.", listed_at=3, previews=True)
LOOKUP = Section(
    "lookup",
    f"{_POLICY}/lookups/*",
    Lookup,
    _lookup,
    "What rules call its result, such as order.",
    listed_at=3,
    previews=True,
)
