"""One stay of a run in an executor: from its claim until it ends, is suspended or is parked."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from constal.catalog import stops
from constal.catalog.manifest import Limits
from constal.catalog.models import Stop
from constal.sdk.values import Json
from runs import endings, fragments, handoffs, journal, sessions, store, subjects, waits, wakeups
from runs.engine import branches, drafts, programs, replies
from runs.engine.failures import Failures
from runs.engine.grants import Grant
from runs.engine.host import Host
from runs.engine.loading import Claim
from runs.engine.memory import Memory
from runs.engine.recorder import Recorder
from runs.engine.replay import Diverged, JournalStep, Replay
from runs.engine.steps import Steps
from runs.models import Run

logger = logging.getLogger(__name__)
T = TypeVar("T")
Status = Run.Status
MAX_LAPSES = 10
_HARMLESS = {"triage", "view", "turn", "model", "call", "commit"}
"""A run that has done only these can leave its answer to the run of a fragment that arrived meanwhile."""


class Execution:
    def __init__(self, host: Host, claim: Claim) -> None:
        if isinstance(standing := claim.standing, Exception):
            raise standing
        run, session = claim.run, sessions.unseal(claim.session)
        entries = journal.unseal(session.key, run.id, claim.journal)
        position = entries[-1].seq if entries else 0
        self._checkpoint = entries.pop(0).data if run.checkpoint else None
        memory = Memory(journal.unseal(session.key, row[0], [row[1:]])[0] for row in claim.earlier_tries)
        for entry in entries:
            memory.add(entry)
        request = session.key.open(run.sealed_input, f"{run.id}:input")
        limits = Limits(**request["limits"]) if "limits" in request else standing.pinned.spec.limits
        session = replace(session, principal=replace(session.principal, claims=request["claims"]))
        resolve = partial(subjects.resolve, principal=session.principal, customer=session.customer_key)
        revisions = (resolve(standing.pinned), standing.current and resolve(standing.current), standing.stops)
        failures = Failures(self._checkpoint["failures"] if self._checkpoint else ())
        self.replay = Replay(memory)
        self.recorder = Recorder(host.writer, session, run, memory, position)
        self.steps = Steps(
            host, run, session, request, *revisions, limits, memory, self.replay, self.recorder, failures
        )
        self.steps.left_open = position > 0
        inherited = (self._checkpoint or request).get("holds_replies", False)
        self.steps.holds_replies = session.conversation and (inherited or standing.pinned.spec.assistant.hold_replies)
        if self._checkpoint:
            memory.spent.update(self._checkpoint["totals"])
            self.steps.replied = self._checkpoint["replied"]
        self._leaving = False
        self._root = branches.Branch("", self.replay.stir, tuple(Grant(**grant) for grant in request.get("grants", ())))
        self._root.wrote = self._checkpoint is not None

    def attend(self, pausing: bool | None, stopped: stops.Stops) -> None:
        """Called on each sweep with the run's pause request, or None if its lease is no longer ours."""
        self.steps.stops = stopped
        if pausing is None:
            if not self._leaving:
                self.recorder.abandon()
        elif pausing or stops.AGENT in stopped:
            self.drain()
        elif self.recorder.unwritten and not self.recorder.busy:
            self.steps.host.own(self.recorder.flush())
        self.replay.stir()

    def drain(self) -> None:
        """Unload the run as soon as it is between steps."""
        self.replay.draining = True
        self.replay.stir()

    async def run(self) -> None:
        steps, run = self.steps, self.steps.run
        self.recorder.on_abandon = partial(_cancel, asyncio.current_task())
        self.recorder.on_pause = self.drain
        agent = steps.host.agents.get((run.agent, run.version))
        try:
            if stops.AGENT in steps.stops:
                await self._leave(partial(self.recorder.commit, self._stop))
            elif agent is None:
                await self._park(f"This worker has no agent {run.agent} {run.version}. Restore it, or move the run.")
            elif run.lapses >= MAX_LAPSES:
                await self._park(f"Its worker stopped {run.lapses} times in a row before it made progress.")
            elif steps.session.held and steps.answering and not self.recorder.position:
                await self._end({"output": None})
            elif result := await self._supervise(self._start(programs.drive(steps, agent, self._checkpoint))):
                await self._end(result)
        except Diverged as divergence:
            await self._park(f"The replay diverged. {divergence}")
        finally:
            self.recorder.closed = True
            self._root.close()
            if steps.drafted:
                drafts.withdraw(steps.session)

    def _close_branches(self) -> None:
        self.steps.unloading = True
        self._root.close()

    def _start(self, program: Any) -> asyncio.Task[Json]:
        token = branches.current.set(self._root)
        main: asyncio.Task[Json] = asyncio.create_task(program)
        branches.current.reset(token)
        # Every step's name would otherwise start with this task's.
        next(iter(self._root.children)).path = ""
        main.add_done_callback(lambda _: self.replay.stirred.set())
        return main

    async def _supervise(self, main: asyncio.Task[Json]) -> Json | None:
        """Feed the branches until the code ends, or until all are blocked and the run has been unloaded."""
        replay = self.replay
        while True:
            await replay.stirred.wait()
            if not main.done():
                await replay.settle()
            replay.stirred.clear()
            if replay.divergence:
                raise replay.divergence
            if main.done():
                break
            if replay.deliver() or not self._root.blocked():
                continue
            if not replay.caught_up:
                raise replay.mismatch()
            if (replay.awaited or replay.draining) and await self._unload():
                return None
        if not replay.caught_up:
            raise replay.mismatch()
        return (
            {"error": "Failed", "reason": "The agent's code cancelled itself."} if main.cancelled() else main.result()
        )

    async def _leave(self, commit: Callable[[], Awaitable[T]]) -> T:
        """A write that is on its way gets its outcome recorded first."""
        if unfinished := self.steps.sending | self.steps.withdrawing:
            await asyncio.wait(unfinished)
        self._leaving = True
        try:
            return await commit()
        finally:
            self._leaving = False

    async def _linger(self, awaited: list[str]) -> bool:
        """Wait about as long as a replay would take, or a loop of short waits would cost the square of its length."""
        for _ in range(min(len(self.steps.memory.results) // 20, 200)):
            await asyncio.sleep(0.005)
            for wait in (closed := await self.recorder.read(partial(waits.closed_among, awaited))):
                self.replay.take_answer(wait)
            if closed or self.replay.stirred.is_set():
                return True
        return False

    async def _unload(self) -> bool:
        """Returns False if a wait turns out to be closed. The session's lock keeps an answer from slipping between."""
        session, run, awaited = self.steps.session, self.steps.run.id, list(self.replay.awaited)
        if not (draining := self.replay.draining) and await self._linger(awaited):
            return False

        def change(held: bool) -> list[waits.Closed]:
            if self.recorder.pausing:
                endings.set_aside(session, run, Status.PAUSED)
            elif draining:
                store.set_status(run, Status.QUEUED)
                wakeups.work_queued()
            elif closed := waits.closed_among(awaited):
                return closed
            else:
                endings.set_aside(session, run, Status.SUSPENDED)
            return []

        closed = await self._leave(partial(self.recorder.commit, change))
        for wait in closed:
            self.replay.take_answer(wait)
        return not closed

    async def _end(self, result: Json) -> None:
        steps, run = self.steps, self.steps.run
        self._close_branches()
        failed, top = "error" in result, run.parent is None
        message = (
            replies.in_output(result.get("output"))
            if top and steps.session.conversation and not steps.replied
            else None
        )
        tidy = steps.left_open or bool(steps.memory.begun or steps.memory.cut_short) or failed
        did = {entry.kind for entry in steps.memory.results.values()}
        only_read = steps.in_fragments and not (tidy or self._root.wrote) and did <= _HARMLESS

        def change(held: bool) -> Json:
            if message and only_read and not held and (later := fragments.pass_on(steps.session, steps.request)):
                sent: Json = {"passed_to": later}
            else:
                sent = replies.append(steps, message, held) if message else {}
            status = Status.FAILED if failed else Status.COMPLETED
            endings.end(steps.session, run.id, status, result | {"wrote": self._root.wrote}, child=not top, tidy=tidy)
            if failed and top:
                trigger = "budget" if result["error"] == "LimitExceeded" else "failure"
                endings.call_for_help(
                    steps.session, handoffs.Cause(trigger, f"The assistant's run failed. {result['reason']}")
                )
            return {"status": status, **sent}

        ended = await self._leave(partial(self.recorder.record, JournalStep("/end", "", self._root), "end", change))
        steps.drafted &= ended.get("position") is None
        if failed:
            logger.warning(
                "Run %s of %s %s failed. Its journal in the console says why.", run.id, run.agent, run.version
            )

    def _stop(self, held: bool) -> None:
        """The switch's row is locked, so that a restart cannot miss this run."""
        session, run = self.steps.session, self.steps.run.id
        switch = Stop.of(session.tenant).filter(deployment=self.steps.pinned.name, tool=stops.AGENT)
        if not switch.select_for_update(no_key=True):
            store.set_status(run, Status.QUEUED)
            return
        if session.conversation:
            handoffs.hand_off(session, handoffs.STOPPED)
        if self.steps.answering and not self.recorder.position:
            endings.end(session, run, Status.COMPLETED, {"output": None}, child=False)
        else:
            endings.set_aside(session, run, Status.STOPPED)

    async def _park(self, reason: str) -> None:
        self._close_branches()
        session, run = self.steps.session, self.steps.run.id

        def change(held: bool) -> None:
            endings.set_aside(session, run, Status.PARKED, {"error": "Parked", "reason": reason})
            endings.call_for_help(session, handoffs.Cause("failure", f"The assistant's run is parked. {reason}"))

        await self._leave(partial(self.recorder.commit, change))
        logger.warning("Run %s is parked. Its page in the console says why.", run)


def _cancel(task: asyncio.Task[Any] | None) -> None:
    if task:
        task.cancel()
