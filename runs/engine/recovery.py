"""Taking a write from its intent to a proven outcome. Nothing here asks policy again."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError

from constal.lib import clock, schemas
from constal.sdk.adapter import Done, Outcome, Refused, Unknown
from constal.sdk.errors import Denied, Failed, StepError
from constal.sdk.values import Json
from runs import effects
from runs.effects import Record, Status
from runs.engine import calls
from runs.engine.calls import Prepared
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps

BACKOFF = (0.2, 1, 5, 20, 60)
"""Seconds before each further attempt or lookup. After the last, a person is asked."""
_KEY_MARGIN = 0.9
"""The share of a key's lifetime in which we use it. The rest is for a request that is slow to arrive."""
_REPORT_TRIES = 120


class Recovery:
    def __init__(self, steps: Steps, step: JournalStep, call: Prepared, key: str) -> None:
        self._steps, self._step, self._call, self._key = steps, step, call, key
        self._session = steps.session

    async def finish(self, record: Record, *, counted_at: float | None = None) -> Any:
        """`counted_at` is when the commit of an attempt that is still to be sent began."""
        self._steps.recovering.add(record.id)
        try:
            if counted_at is not None:
                record = await self._attempt(record, counted_at)
            while record.status in (Status.INTENDED, Status.UNKNOWN):
                record = await (
                    self._await_person(record) if record.status == Status.UNKNOWN else self._recover(record)
                )
        finally:
            self._steps.recovering.discard(record.id)
        if record.verdict:
            self._steps.note_change(self._step, "settlement", {"effect": record.id, **record.verdict})
        if record.status == Status.FAILED:
            raise Failed(record.reason, told=self._session.conversation)
        return record.value

    async def _attempt(self, record: Record, counted_at: float) -> Record:
        task = self._steps.host.own(self._send_and_report(record, counted_at))
        self._steps.sending.add(task)
        task.add_done_callback(self._steps.sending.discard)
        record = await asyncio.shield(task)
        report = {name: value for name, value in record.reports[-1].items() if name != "value"}
        self._steps.recorder.add(self._step, "outcome", {"effect": record.id, "status": record.status, **report})
        return record

    async def _send_and_report(self, record: Record, counted_at: float) -> Record:
        outcome = await self._send(counted_at)

        def report() -> Record:
            self._session.lock()
            return effects.report(self._session, record.id, record.attempts, outcome)

        for _ in range(_REPORT_TRIES):
            try:
                return await self._steps.host.writer.commit(report)
            except (DatabaseError, InterfaceError):
                await asyncio.sleep(0.5)
        self._steps.recorder.abandon()
        raise asyncio.CancelledError

    async def _send(self, counted_at: float) -> Outcome:
        try:
            access = await calls.access_for(self._steps, self._call.bound)
        except Denied as revoked:
            return Refused(revoked.reason)
        if self._steps.recorder.closed or time.monotonic() - counted_at > settings.CONSTAL_LEASE_SECONDS:
            return Refused("It was not sent, because its worker had lost the run.", retryable=True)
        outcome = await calls.send(self._steps, self._call, access, self._key)
        if isinstance(outcome, Done) and not calls.is_callers(self._call, outcome.value, self._session.principal):
            return Unknown("The service answered with somebody else's record.")
        return outcome

    async def _recover(self, record: Record) -> Record:
        operation = self._call.operation
        if record.untouched or operation.effect == "idempotent":
            if record.attempts > len(BACKOFF):
                return await self._doubt(record, "The service gave no outcome after several attempts.")
            asked_for = record.reports[-1].get("retry_after") if record.reports else None
            await self._steps.delay(self._step, f"attempt:{record.attempts}", asked_for or BACKOFF[record.attempts - 1])
            age = clock.now().timestamp() - record.first_sent
            if not record.untouched and age >= operation.key_lifetime * _KEY_MARGIN:
                return await self._doubt(record, "The service may have forgotten the key, so it cannot be sent again.")
            return await self._send_again(record)
        if operation.effect == "reconcilable":
            return await self._reconcile(record)
        return await self._doubt(record, record.reports[-1]["reason"] if record.reports else "Its worker stopped.")

    async def _send_again(self, seen: Record) -> Record:
        counted_at = time.monotonic()
        record, counted = await self._steps.recorder.commit(lambda held: effects.attempt_again(self._session, seen))
        return await self._attempt(record, counted_at) if counted else record

    async def _reconcile(self, record: Record) -> Record:
        steps, step, reconcile = self._steps, self._step, self._call.operation.reconcile
        assert reconcile is not None
        earlier = [note for note in steps.notes(step, "reconciliation") if note["attempt"] == record.attempts]
        ends = [report["at"] for report in record.reports]
        provable = reconcile.settles_within is not None and len(ends) == record.attempts
        settled_at = max(ends) + (reconcile.settles_within or 0) if provable else None
        if earlier:
            absent = earlier[-1]["finding"] == "absent"
            pause = settled_at - clock.now().timestamp() if absent and settled_at else BACKOFF[len(earlier[:5]) - 1]
            await steps.delay(step, f"lookup:{record.attempts}:{len(earlier)}", max(pause, 0))
        asked_at = clock.now().timestamp()
        finding = await self._look_up(reconcile.operation, {reconcile.key_argument: self._key})
        steps.recorder.add(step, "reconciliation", {"effect": record.id, "attempt": record.attempts, **finding})
        if finding["finding"] == "found":
            return await self._if_open(record, lambda now: effects.succeed(self._session, now, finding["value"]))
        if finding["finding"] == "absent" and settled_at and asked_at >= settled_at and record.attempts <= len(BACKOFF):
            return await self._send_again(record)
        if (finding["finding"] == "absent" and not provable) or len(earlier) >= len(BACKOFF):
            return await self._doubt(
                record, "The lookup did not find it, but nothing proves that it cannot still arrive."
            )
        return record

    async def _look_up(self, operation: str, arguments: Json) -> Json:
        principal = self._session.principal
        try:
            lookup = calls.prepare(self._call.bound, operation, arguments, principal)
            outcome = await calls.send(self._steps, lookup, await calls.access_for(self._steps, lookup.bound))
        except StepError as error:
            outcome = Unknown(error.reason)
        if not isinstance(outcome, Done):
            missing = isinstance(outcome, Refused) and outcome.missing
            return {"operation": operation, "finding": "absent" if missing else "no answer", "reason": outcome.reason}
        found = outcome.value if isinstance(outcome.value, list) else [outcome.value] if outcome.value else []
        if not found:
            return {"operation": operation, "finding": "absent", "value": outcome.value}
        fits = not schemas.fault(self._call.operation.output, found[0]) and calls.is_callers(
            self._call, found[0], principal
        )
        if len(found) == 1 and fits:
            return {"operation": operation, "finding": "found", "value": found[0]}
        return {"operation": operation, "finding": "no answer", "reason": "It did not return this write's one record."}

    async def _if_open(self, seen: Record, change: Callable[[Record], Record]) -> Record:
        """A late outcome may have arrived since the record was read."""

        def guarded(held: bool) -> Record:
            record = effects.load(self._session, seen.id)
            return change(record) if record == seen else record

        return await self._steps.recorder.commit(guarded)

    async def _doubt(self, record: Record, reason: str) -> Record:
        return await self._if_open(record, partial(effects.doubt, self._session, reason=reason))

    async def _await_person(self, record: Record) -> Record:
        steps, step = self._steps, self._step
        assert record.settlement is not None
        steps.note_change(step, "unknown", {"effect": record.id, "reason": record.reason, "wait": record.settlement})
        await steps.replay.until_closed(step, record.settlement)
        return await steps.recorder.read(partial(effects.load, self._session, record.id))
