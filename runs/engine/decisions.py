"""Asking policy about a call, with the lookups that its rules and its card need."""

from dataclasses import asdict, dataclass, field
from functools import partial

from constal.catalog import expressions, policy
from constal.catalog.manifest import Card, Lookup
from constal.catalog.pinned import Pinned
from constal.catalog.policy import Verdict
from constal.lib import clock, display
from constal.sdk.errors import StepError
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
    wording = next(
        (t.card for t in steps.pinned.spec.tools.values() if t.card and t.operation == call.qualified), Card()
    )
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


def _still_bound(current: Pinned, call: Prepared) -> bool:
    """Taking a binding or an operation away holds at once, for runs pinned to an older revision too."""
    now = current.bindings.get(call.bound.binding)
    return now is not None and now.name == call.bound.name and call.name in now.spec.operations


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
