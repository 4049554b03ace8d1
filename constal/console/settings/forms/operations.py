from collections.abc import Iterator

from constal.catalog.manifest import Operation
from constal.console.settings.controls import (
    Choice,
    Clearable,
    Column,
    Duration,
    Flag,
    Lines,
    Pairs,
    Picks,
    Schema,
    Text,
)
from constal.console.settings.forms import common
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section

_EFFECTS = {
    "read-only": "Read-only: it changes nothing",
    "idempotent": "Idempotent: sent again with the same key, it happens once",
    "reconcilable": "Reconcilable: a read can tell whether it happened",
    "non-idempotent": "Non-idempotent: sent again, it may happen twice",
}
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_ACTIONS = {"read": "Read a page", "click": "Press a button or link", "submit": "Fill in and send a form"}
_WRITES = ("effect", "", "idempotent", "reconcilable", "non-idempotent")


def _groups(place: Place) -> Iterator[Group]:
    resource = place.manifest.resources[place.path[1]]
    adapter = resource.adapter or resource.kind
    arguments = list(place.value("input.properties") or ())
    if adapter == "http":
        path = Text(
            "Path",
            "After the resource's address. A slot, as in /orders/{id}, takes that argument.",
            required=True,
            code=True,
        )
        yield Group("Request", {"route.method": Choice("Method", _METHODS), "route.path": path})
    if adapter == "browser":
        yield from _browsing()
    yield from _effect(adapter, common.reads(resource.operations))
    yield _identity(arguments, common.field_paths(place.value("output")))
    wording = {
        "title": Text("Title", "Heads the confirmation card and the approval."),
        "receipt": Text("Receipt", f"Told to the customer once a write is done. {common.TEMPLATE}", rows=2),
        "reference": Text(
            "Case reference", "From the result, as in {id}. It is kept with the conversation's disposition."
        ),
    }
    yield Group("Wording", wording)
    same = "A later call with the same values for these replaces the card or approval of an earlier one."
    changed = {"same_request": Picks("Arguments that identify a request", arguments, same, others="Other arguments")}
    yield Group("Changed requests", changed, when=_WRITES, folded=not place.value("same_request"))
    judged = {
        "success": Text("Success", 'Must hold for an answer to count, as in result.status == "ok".', code=True),
        "failure": Text("Failure", "Proves that nothing was done. An answer that meets neither is unknown.", code=True),
    }
    unset = not (place.value("success") or place.value("failure"))
    yield Group("What counts as success", judged, "For a service that reports failure inside an answer.", folded=unset)
    schemas = {
        "input": Schema("Arguments schema", "A JSON Schema. A property's title labels it on cards and forms."),
        "output": Schema("Result schema", "A JSON Schema. An answer that does not meet it is not success."),
    }
    yield Group("Schemas", schemas, folded=not place.is_new)


def _browsing() -> Iterator[Group]:
    task = {
        "route.action": Choice("Action", _ACTIONS),
        "route.url": Text("Page", "Its full address. A slot such as {id} takes that argument.", code=True),
        "route.element": Text("Part to read", "A CSS selector. Empty is the whole page.", code=True),
    }
    yield Group("Task", task)
    fields = Pairs("Fields to fill in", "By their labels.", label=Column("Field"), argument=Column("From argument"))
    yield Group("", {"route.fields": fields}, when=("route.action", "submit"))
    pressing = {
        "route.control": Text("Press", "The exact name of one button or link."),
        "route.expect_text": Text("Done when the page says", "Words that appear only after success."),
        "route.expect_element": Text("Done when the page shows", "A CSS selector, in place of words.", code=True),
        "route.posts": Lines("Paths that it may write to", "One on each line. Empty is any on that site.", rows=2),
    }
    yield Group("", pressing, when=("route.action", "click", "submit"))


def _effect(adapter: str, reads: list[str]) -> Iterator[Group]:
    help = "It decides what happens when a call's outcome is lost."
    yield Group(
        "Effect", {"effect": Choice("Effect class", _EFFECTS, help, blank="Unclassified: every call needs approval")}
    )
    if adapter == "http":
        header = Clearable(
            "Idempotency header", "Carries each write's key. Empty sends none.", default="Idempotency-Key"
        )
        conflict = Flag("A 409 means that nothing was done", "Otherwise it may mean that the write is under way.")
        yield Group("", {"route.idempotency_header": header, "route.conflict_is_refusal": conflict}, when=_WRITES)
    if adapter == "mcp":
        argument = Text("Idempotency argument", "The tool's argument that takes each write's key.")
        yield Group("", {"route.key_argument": argument}, when=_WRITES)
    lifetime = Duration("Key lifetime", "How long the service remembers a key. After it, a write is not sent again.")
    yield Group("", {"key_lifetime": lifetime}, when=("effect", "idempotent"))
    settles = "After this, the service can no longer apply a request that timed out. Empty means that it always can."
    reconcile = {
        "reconcile.operation": Choice("Reconciliation lookup", reads, "A read that finds the write by its key."),
        "reconcile.key_argument": Text("The lookup's key argument", required=True),
        "reconcile.settles_within": Duration("Settles within", settles),
    }
    yield Group("", reconcile, when=("effect", "reconcilable"))


def _identity(arguments: list[str], results: list[str]) -> Group:
    claims = "The model never sees these arguments. The claim “sub” is who signed in, and “customer” their customer id."
    owner = "The field of the result, or of each item of a list, that must hold the caller's customer id."
    controls = {
        "identity": Pairs(
            "Arguments filled from the caller's identity",
            claims,
            argument=Column("Argument", suggested=arguments),
            claim=Column("Claim", suggested=["customer", "sub", "email"]),
        ),
        "owner": Text("Owner field", owner, suggested=results),
    }
    taken = f"It takes {', '.join(arguments)}. " if arguments else ""
    return Group("Identity", controls, f"{taken}With neither of these set, anyone can use it, on anyone's records.")


OPERATION = Section(
    "operation", "resources/*/operations/*", Operation, _groups, "Such as order.get.", listed_at=2, dotted=True
)
