"""Asking policy about a call, with the lookups that its rules and its card need."""

from dataclasses import asdict, dataclass, field
from functools import partial

from constal.catalog import expressions, policy
from constal.catalog.manifest import Card, Lookup
from constal.catalog.pinned import Pinned
from constal.catalog.policy import Verdict
from constal.lib import clock, display
from constal.sdk.errors import StepError
from constal.sdk.tools import within
from constal.sdk.values import Json
from runs import allowances, history
from runs.allowances import Charge
from runs.engine import calls
from runs.engine.calls import Prepared
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps

FACTS = history.View(name="facts", entries=200, tokens=50_000, answering=None, pending=[])


@dataclass
class Finding:
    verdict: Verdict = field(default_factory=lambda: Verdict("allow"))
    lookups: Json = field(default_factory=dict)
    charges: list[Charge] = field(default_factory=list)
    facts: Json | None = None
    """The view of the ledger that a rule read."""
    card: Json = field(default_factory=dict)


async def decide(steps: Steps, step: JournalStep, call: Prepared) -> Finding:
    """The stricter of the pinned and the current policy. A decision that differs from the last is journalled."""
    finding = Finding()
    wording = _wording(steps.pinned, call)
    verdicts = [await _under(steps, steps.pinned, call, finding, display.roots(wording.text, *wording.fields.values()))]
    finding.card = _worded(call, wording, finding.lookups)
    current = steps.current
    if current is None or (current.id != steps.pinned.id and not _still_bound(current, call)):
        verdicts.append(Verdict("deny", "binding", "That is no longer available."))
    elif current.id != steps.pinned.id:
        verdicts.append(await _under(steps, current, call, finding, set()))
    if finding.charges:
        over = await steps.recorder.read(partial(allowances.exceeded, steps.session, finding.charges))
        verdicts += [policy.verdict_of(charge.limit) for charge in over]
    finding.verdict = policy.strictest(verdicts)
    if call.operation.writes or finding.verdict.rule or finding.lookups:
        revisions = sorted({steps.pinned.revision, (current or steps.pinned).revision})
        about = {"operation": call.qualified, "crn": call.bound.crn, "arguments": call.given, "policy": revisions}
        basis = {"lookups": finding.lookups, "facts": finding.facts}
        steps.note_change(step, "decision", about | asdict(finding.verdict) | basis)
    return finding


def _wording(deployment: Pinned, call: Prepared) -> Card:
    return next((t.card for t in deployment.spec.tools.values() if t.card and t.operation == call.qualified), Card())


def rests_on_identity(deployment: Pinned, call: Prepared) -> bool:
    """Whether the call, or a rule or lookup that decides it, depends on who is signed in."""
    spec, wording = deployment.spec.policy, _wording(deployment, call)
    named = policy.named_by(spec, call.qualified, display.roots(wording.text, *wording.fields.values()))
    reads = (deployment.resolve(spec.lookups[name].operation) for name in spec.lookups if name in named)
    return "principal" in named or call.bound.personal(call.name) or any(bound.personal(read) for bound, read in reads)


def _still_bound(current: Pinned, call: Prepared) -> bool:
    """Taking away a binding, an operation or a caller's own credential holds at once, for older revisions' runs too."""
    then, now = call.bound, current.bindings.get(call.bound.binding)
    if now is None or now.name != then.name or call.name not in now.spec.operations:
        return False
    if not within(now.operation(call.name).effect_class, call.operation.effect_class):
        return False  # It has been found to be riskier than this run would treat it.
    return now.credential == then.credential or now.match == then.match == "deployment"


def _worded(call: Prepared, wording: Card, lookups: Json) -> Json:
    values, card = lookups | {"args": call.given}, call.card
    fields = [{"label": label, "value": display.render(text, values)} for label, text in wording.fields.items()]
    return card | {"fields": [*fields, *card["fields"]], "text": wording.text and display.render(wording.text, values)}


async def _under(steps: Steps, deployment: Pinned, call: Prepared, finding: Finding, also: set[str]) -> Verdict:
    spec = deployment.spec.policy
    named = policy.named_by(spec, call.qualified, also)
    variables = {
        "args": call.arguments,
        "principal": expressions.principal(steps.session.principal),
        "now": clock.now(),
    }
    if "facts" in named:
        seen = await steps.recorder.read(partial(history.read, steps.session, FACTS))
        finding.facts = seen.view
        if not seen.cut:  # A rule must not conclude from a part that something never happened.
            variables["facts"] = list(seen.facts)
    for name in (name for name in spec.lookups if name in named):
        try:
            variables[name] = finding.lookups[name] = await _look_up(steps, deployment, spec.lookups[name], variables)
        except StepError as error:
            return Verdict("deny", error.rule or f"lookup {name}", error.reason)
    for limit in policy.covering(spec.limits, call.qualified) if call.operation.writes else ():
        if (amount := policy.amount(limit, variables)) is None:
            return Verdict("deny", limit.name, policy.UNCHECKED)
        finding.charges.append(Charge(limit, amount))
    return policy.decide(spec, call.qualified, call.operation, variables)


async def _look_up(steps: Steps, deployment: Pinned, lookup: Lookup, variables: Json) -> object:
    try:
        arguments = {name: expressions.evaluate(text, variables) for name, text in lookup.arguments.items()}
    except Exception:
        raise StepError(policy.UNCHECKED) from None
    bound, operation = deployment.resolve(lookup.operation)
    return (await calls.read(steps, calls.prepare(bound, operation, arguments, steps.session.principal))).value
