"""The one gate that every call to a resource passes.

Validate the arguments, add the identity, resolve the binding, check the ceiling, ask policy, get consent, ask policy
again, record the intent, call, check the result, record the outcome.
"""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from constal.catalog import pinned, stops
from constal.lib import canonical
from constal.sdk.errors import Denied, StepError, TakenOver
from constal.sdk.values import Json
from constal.tenants.models import tenant_key
from runs import allowances, effects, ledger, subjects
from runs.engine import calls
from runs.engine.calls import Prepared
from runs.engine.consent import TAKEN_OVER, Approval, Consent
from runs.engine.recovery import Recovery
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps, failure, raised

_LONGEST_POLL = 900


async def invoke(
    steps: Steps,
    binding: str,
    operation: str,
    given: Json,
    dedupe_key: str | None = None,
    approval: Approval | None = None,
) -> Any:
    bound = steps.pinned.bindings.get(binding)
    about: Json = {"operation": f"{binding}.{operation}", "arguments": given}
    if bound and operation in bound.spec.operations:
        about |= {
            "crn": bound.crn,
            "revision": bound.revision,
            "credential": bound.credential,
            "effect": bound.operation(operation).effect_class,
        }

    async def work(step: JournalStep) -> Json:
        if intents := steps.notes(step, "intent"):
            return {"value": await _recover(steps, step, binding, operation, given, intents[-1]), "wrote": True}
        call = calls.prepare(steps.pinned.bound(binding), operation, given, steps.session.principal)
        for grant in step.branch.grants:
            if refusal := grant.refusal(binding, operation, call.operation.effect_class):
                raise Denied(refusal)
        if steps.session.conversation and not steps.pinned.spec.assistant.allows(call.bound.spec, call.operation):
            raise Denied("The assistant cannot do that here.", rule="level")
        consent = Consent(steps, step, call, approval)
        if call.operation.writes:
            return {"value": await _Write(steps, step, call, consent, dedupe_key).make(), "wrote": True}
        await consent.resume()
        await consent.obtain()
        done = await calls.read(steps, call)
        return {"value": done.value, **({"evidence": done.evidence} if done.evidence else {})}

    step = steps.next(f"{binding}.{operation}", [given, dedupe_key])
    return (await steps.perform("call", step, work, about))["value"]


async def _recover(steps: Steps, step: JournalStep, binding: str, operation: str, given: Json, intent: Json) -> Any:
    """Under the revision that the intent was made in, even if the run has been moved since."""
    session = steps.session
    record, revision = await steps.recorder.read(
        lambda: (effects.load(session, intent["effect"]), pinned.load(intent["deployment"]))
    )
    bound = subjects.resolve(revision, session.principal, session.customer_key).bound(binding)
    call = calls.prepare(bound, operation, given, session.principal)
    return await Recovery(steps, step, call, intent["key"]).finish(record)


class _Write:
    def __init__(
        self, steps: Steps, step: JournalStep, call: Prepared, consent: Consent, dedupe_key: str | None
    ) -> None:
        self._steps, self._step, self._call, self._consent = steps, step, call, consent
        self._session, digest = steps.session, tenant_key(steps.session.tenant).digest
        key = digest(call.target, *([steps.run.origin, step.id] if dedupe_key is None else [dedupe_key]))
        shown = call.card | {"receipt": call.operation.receipt, "reference": call.operation.reference}
        self._intent = effects.Intent(call.target, key, digest(call.arguments), shown)
        self._recovery = Recovery(steps, step, call, key)
        self._after: list[str] = []
        self._may_have_twin = dedupe_key is not None or steps.run.origin != steps.run.id

    async def make(self) -> Any:
        steps = self._steps
        if told := steps.notes(self._step, "notice"):
            raised(told[0]["ending"])
        try:
            await self._consent.resume()
            record, counted_at = await self._intend()
        except StepError as refusal:
            if self._consent.pressed and not refusal.told:
                await self._tell(refusal)
            raise
        return await self._recovery.finish(record, counted_at=counted_at)

    async def _intend(self) -> tuple[effects.Record, float | None]:
        """The new effect, or an earlier one with the same key."""
        while True:
            if self._may_have_twin and (twin := await self._twin()):
                return twin, None
            await self._consent.obtain()
            self._intent = replace(self._intent, call=self._intent.call | self._consent.finding.card)
            self._after = self._steps.failures.known_to(self._step.branch)
            counted_at = time.monotonic()
            try:
                noted = await self._steps.recorder.record(self._step, "intent", self._record_intent)
                return effects.Record(noted["effect"], self._steps.run.id, self._intent.call, noted["at"]), counted_at
            except _InDoubt:
                self._consent.doubted = True
            except _Stale:
                self._steps.stops = await self._steps.recorder.read(self._stops)
            except _KeyTaken:
                self._may_have_twin = True

    def _stops(self) -> stops.Stops:
        return stops.of(self._session.tenant, self._steps.pinned.name)

    def _record_intent(self, held: bool) -> Json:
        consent = self._consent
        if held and consent.approval is None:
            raise TakenOver(TAKEN_OVER)
        if effects.in_doubt(self._session, self._call.target) and not consent.clears_doubt:
            raise _InDoubt("")
        over = [charge.limit for charge in allowances.exceeded(self._session, consent.finding.charges)]
        unapproved = any(limit.then == "deny" or not consent.approved_by(limit.role, [limit.name]) for limit in over)
        if unapproved or consent.is_stopped(self._stops()):
            raise _Stale("")
        record = effects.intend(self._session, self._steps.run.id, self._intent)
        if record is None:
            raise _KeyTaken("")
        allowances.reserve(self._session, record.id, consent.finding.charges)
        allowed = {"confirmed": consent.pressed, "approval": canonical.plain(consent.approval)}
        return {
            "effect": record.id,
            "at": record.first_sent,
            "key": self._intent.key,
            "deployment": self._steps.pinned.id,
            "after": self._after,
            "crn": self._call.bound.crn,
            **allowed,
        }

    async def _twin(self) -> effects.Record | None:
        """While another run or branch is making the same write, wait for its outcome."""
        steps, step = self._steps, self._step
        while twin := await steps.recorder.read(partial(effects.find, self._session, self._intent)):
            if (record := twin.record) is None:
                raise Denied("This dedupe key was already used with other arguments or for another customer.")
            orphaned = record.run == steps.run.id and record.id not in steps.recovering
            if record.status == effects.Status.DONE or orphaned:
                steps.note_change(step, "duplicate", {"effect": record.id, "run": record.run})
                return record
            polls = len(steps.notes(step, "wait"))
            await steps.delay(step, f"twin:{polls}", min(0.1 * 2 ** min(polls, 20), _LONGEST_POLL))
        return None

    async def _tell(self, refusal: StepError) -> None:
        """A customer who pressed the button always learns the ending, even if the agent has to stay silent."""

        def notify(held: bool) -> Json:
            text = f"{self._call.card['title']}: this was not done. {refusal.reason}"
            ledger.notify(self._session, text)
            return {"text": text, "ending": failure(refusal) | {"told": True}}

        await self._steps.recorder.record(self._step, "notice", notify)
        refusal.told = True


class _InDoubt(StepError):
    pass


class _Stale(StepError):
    """A limit has filled, or a switch was thrown, since the decision."""


class _KeyTaken(StepError):
    pass
