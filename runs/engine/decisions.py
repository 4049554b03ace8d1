"""Asking policy about a call, with the lookups that its rules need."""

from dataclasses import asdict

from constal.catalog import policy
from constal.catalog.manifest import Lookup
from constal.catalog.pinned import Pinned
from constal.catalog.policy import Verdict
from constal.lib import clock
from constal.sdk.errors import StepError
from constal.sdk.values import Json
from runs.engine import calls
from runs.engine.calls import Prepared
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps


async def decide(steps: Steps, step: JournalStep, call: Prepared) -> tuple[Verdict, Json]:
    """The stricter of the pinned and the current policy, and the lookups behind it. A change is journalled."""
    evidence: Json = {}
    deployments = {steps.pinned.id: steps.pinned, steps.current.id: steps.current}
    verdict = policy.strictest([await _under(steps, deployment, call, evidence) for deployment in deployments.values()])
    if call.operation.writes or verdict.rule:
        revisions = [deployment.revision for deployment in deployments.values()]
        about = {"operation": call.qualified, "crn": call.bound.crn, "arguments": call.given, "policy": revisions}
        steps.note_change(step, "decision", about | asdict(verdict) | {"lookups": evidence})
    return verdict, evidence


async def _under(steps: Steps, deployment: Pinned, call: Prepared, evidence: Json) -> Verdict:
    rules = policy.covering(deployment.spec.policy, call.qualified)
    principal = steps.session.principal
    variables = {
        "args": call.arguments,
        "principal": {"customer": principal.customer, "verified": principal.verified, "claims": principal.claims},
        "now": clock.now(),
    }
    for name in policy.lookups_named(deployment.spec.policy, rules):
        try:
            variables[name] = evidence[name] = await _look_up(
                steps, deployment, deployment.spec.policy.lookups[name], variables
            )
        except StepError as error:
            return Verdict("deny", error.rule or f"lookup {name}", error.reason)
    return policy.decide(rules, call.operation, variables)


async def _look_up(steps: Steps, deployment: Pinned, lookup: Lookup, variables: Json) -> object:
    try:
        arguments = {name: policy.evaluate(expression, variables) for name, expression in lookup.arguments.items()}
    except Exception:
        raise StepError(policy.UNCHECKED) from None
    bound, operation = deployment.resolve(lookup.operation)
    return await calls.read(steps, calls.prepare(bound, operation, arguments, steps.session.principal))
