"""One long-lived event loop that holds many runs under leases. The same class serves `serve`, `worker` and tests."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from datetime import datetime
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connections
from uvicorn.loops.auto import auto_loop_factory

from constal.catalog import stops
from constal.lib import clock
from runs import deadlines, erasure, live, queues, store, waits, wakeups
from runs.engine import branches, loading
from runs.engine.execution import Execution
from runs.engine.host import Host
from runs.engine.writer import Writer
from runs.registry import Agents

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.25
_MAX_CLAIM = 100
_MAX_EXPIRED = 100
_RETENTION_SECONDS = 600


class Executor:
    def __init__(
        self,
        agents: Agents,
        scope: queues.Scope | None = None,
        capacity: int = 1000,
        *,
        publishes: bool = False,
        writer: Callable[[], Writer] = Writer,
    ) -> None:
        """`publishes` makes its loop the one that sends this process's live updates."""
        self._agents, self._scope, self._capacity, self._publishes = (
            agents,
            scope or queues.Scope(),
            capacity,
            publishes,
        )
        self._new_writer = writer
        self._tasks: set[asyncio.Task[Any]] = set()
        self.held: dict[str, Execution] = {}
        self._loop = auto_loop_factory()()
        self._loop.set_task_factory(branches.task_factory)  # type: ignore[arg-type]
        self._loop.set_exception_handler(_log_without_content)
        self._thread = threading.Thread(target=self._serve, name="constal-executor", daemon=True)
        self._work, self._due, self._stopping = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._claiming = False
        self._retention_due = clock.after(0 if self._scope.session is None else _RETENTION_SECONDS)
        self._grace = self._renewed = 0.0

    def start(self) -> None:
        wakeups.listeners.append(self.wake)
        self._thread.start()

    def wake(self) -> None:
        """Look for work now. Safe from any thread."""
        if not self._work.is_set():
            with suppress(RuntimeError):  # It has just stopped.
                self._loop.call_soon_threadsafe(self._work.set)

    def sweep(self) -> None:
        """Look for deadlines and lapsed leases now. Safe from any thread."""
        self._loop.call_soon_threadsafe(self._due.set)

    def begin_stop(self, grace: float) -> None:
        """Claim nothing more, and give the runs held `grace` seconds to reach the end of a step and be released."""
        if self.wake in wakeups.listeners:
            wakeups.listeners.remove(self.wake)
            self._grace = grace
            self._loop.call_soon_threadsafe(self._stopping.set)

    def stop(self, grace: float = 5) -> None:
        self.begin_stop(grace)
        self.join()

    def join(self) -> None:
        """In short waits: a signal that the kernel gives to another thread does not interrupt this one."""
        while self._thread.is_alive():
            self._thread.join(0.05)

    @property
    def busy(self) -> bool:
        """Whether it holds a run, or a write is still on its way."""
        return bool(self._tasks)

    def _serve(self) -> None:
        main = self._loop.create_task(self._main())
        while not main.done():
            # asyncio lets these escape from any task, and one agent must not stop the others.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_until_complete(main)
        self._loop.close()

    async def _main(self) -> None:
        self._host = Host(self._agents, self._new_writer(), self._alarm)
        self._tasks = self._host.tasks
        async with AsyncExitStack() as stack:
            if self._publishes:
                await stack.enter_async_context(live.publishing())
            stack.push_async_callback(self._host.close)
            for job, signal in ((self._claim, self._work), (self._sweep, self._due), (self._renew, asyncio.Event())):
                stack.callback(asyncio.create_task(self._repeat(job, signal)).cancel)
            await self._stopping.wait()
            await self._drain()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        if left:
            await asyncio.wait(left, timeout=1)

    async def _drain(self) -> None:
        deadline = time.monotonic() + self._grace
        while (self.busy or self._claiming) and time.monotonic() < deadline:
            for execution in self.held.values():
                execution.drain()
            await asyncio.sleep(0.02)

    async def _repeat(self, job: Callable[[], Awaitable[None]], signal: asyncio.Event) -> None:
        working = True
        while True:
            signal.clear()
            try:
                await job()
                working = True
            except Exception as error:
                if working:
                    logger.error("The executor cannot use the database (%s). It keeps trying.", type(error).__name__)
                working = False
                await asyncio.sleep(POLL_SECONDS)
            poll = self._loop.call_later(POLL_SECONDS, signal.set)
            await signal.wait()
            poll.cancel()

    def _alarm(self, deadline: datetime) -> None:
        """A deadline nearer than the next poll gets a sweep of its own."""
        if (seconds := (deadline - clock.now()).total_seconds()) < POLL_SECONDS:
            self._loop.call_later(max(seconds, 0) + 0.001, self._due.set)

    async def _claim(self) -> None:
        room = min(self._capacity - len(self.held), _MAX_CLAIM)
        if room > 0 and not self._stopping.is_set():
            self._claiming = True
            try:
                claims = await self._host.writer.submit(partial(self._claim_unless_behind, room, time.monotonic()))
            finally:
                self._claiming = False
            for claim in claims:
                self._load(claim)
            if claims and (len(claims) == room or len({claim.run.queue for claim in claims}) > 1):
                self._work.set()

    def _claim_unless_behind(self, room: int, asked_at: float) -> list[loading.Claim]:
        """More runs would slow those it holds, and a write whose intent takes a lease to commit is not sent."""
        behind = self.held and time.monotonic() - asked_at > settings.CONSTAL_LEASE_SECONDS / 10
        return [] if behind else loading.claim(self._scope, room)

    def _load(self, claim: loading.Claim) -> None:
        run = claim.run.id
        if stale := self.held.pop(run, None):
            stale.recorder.abandon()
        try:
            self.held[run] = execution = Execution(self._host, claim)
        except Exception as error:
            logger.error("Run %s is parked: it cannot be opened (%s).", run, type(error).__name__)
            self._host.own(self._set_aside(claim))
            return
        self._host.own(execution.run()).add_done_callback(partial(self._unloaded, run, execution))

    async def _set_aside(self, claim: loading.Claim) -> None:
        await self._host.writer.submit(partial(loading.park_unopened, claim.run))

    def _unloaded(self, run: str, execution: Execution, task: asyncio.Task[None]) -> None:
        was_full = len(self.held) >= self._capacity
        if self.held.get(run) is execution:
            del self.held[run]
        if not task.cancelled() and (error := task.exception()):
            logger.error("Run %s will be replayed: the engine raised %s.", run, type(error).__name__)
        if was_full or execution.steps.run.queue in queues.limited:
            self._work.set()

    async def _sweep(self) -> None:
        """Everything that a lost hint would otherwise leave behind."""
        await self._keep_leases()
        writer = self._host.writer
        if await writer.submit(store.requeue_lapsed):
            self._work.set()
        soonest = await writer.submit(partial(waits.earliest_deadlines, self._scope.tenant, _MAX_EXPIRED))
        due = [wait for wait in soonest if wait.deadline and wait.deadline <= clock.now()]
        results = await asyncio.gather(*(writer.submit(partial(waits.expire, w)) for w in due), return_exceptions=True)
        if len(due) == _MAX_EXPIRED and True in results:
            self._due.set()
        elif upcoming := next((wait.deadline for wait in soonest[len(due) :]), None):
            self._alarm(upcoming)
        await self._deliver_answers()
        if self._retention_due <= clock.now():
            erased = await writer.submit(partial(erasure.enforce_retention, self._scope.tenant, _MAX_EXPIRED))
            self._retention_due = clock.after(0 if erased else _RETENTION_SECONDS)
            if erased:
                self._host.own(asyncio.to_thread(_scrub))
        sessions = await writer.submit(partial(deadlines.due, self._scope.tenant, _MAX_EXPIRED))
        attending = [writer.submit(partial(deadlines.attend, *session)) for session in sessions]
        if True in await asyncio.gather(*attending, return_exceptions=True) and len(sessions) >= _MAX_EXPIRED:
            self._due.set()

    async def _renew(self) -> None:
        """Ahead of the writer's backlog, or overloaded executors would take each other's runs and finish none."""
        held, started = [(run, execution.steps.run.epoch) for run, execution in self.held.items()], time.monotonic()
        if held and started - self._renewed > settings.CONSTAL_LEASE_SECONDS / 4:
            await self._host.writer.submit_ahead(lambda: store.renew(held, queues.lease_end()))
            self._renewed = started

    async def _keep_leases(self) -> None:
        held = {(run, execution.steps.run.epoch): execution for run, execution in self.held.items()}
        if not held:
            return
        await self._renew()
        rows = await self._host.writer.submit(partial(store.leases, [run for run, _ in held]))
        pausing = {(run, epoch): asked for run, epoch, asked in rows}
        deployments = {lease: (e.steps.session.tenant, e.steps.pinned.name) for lease, e in held.items()}
        stopped = await self._host.writer.submit(partial(stops.among, set(deployments.values())))
        for lease, execution in held.items():
            execution.attend(pausing.get(lease), stopped[deployments[lease]])

    async def _deliver_answers(self) -> None:
        """For runs that stay loaded because another branch is busy."""
        waiting = {wait: execution for execution in self.held.values() for wait in execution.replay.awaited}
        if waiting:
            for closed in await self._host.writer.submit(partial(waits.closed_among, list(waiting))):
                waiting[closed.id].replay.take_answer(closed)


def _scrub() -> None:
    try:
        erasure.scrub()
    finally:
        connections.close_all()


def _log_without_content(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio's own handler prints the exception and the task's arguments, which may be a customer's."""
    logger.error("A task or callback in the executor raised %s.", type(context.get("exception")).__name__)
