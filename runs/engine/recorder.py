"""A loaded run's writes to the database, each under its lease."""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, TypeVar, cast

from constal.lib import canonical, clock
from constal.sdk.errors import StepError
from constal.sdk.values import Json
from runs import journal, queues, store
from runs.engine.memory import Memory
from runs.engine.replay import JournalStep
from runs.engine.writer import Writer
from runs.sessions import OpenSession

T = TypeVar("T")
Row = tuple[int, str, bytes, datetime]
logger = logging.getLogger(__name__)
_LOST = object()


class Recorder:
    """If a write fails or the lease is lost, the run is abandoned: whoever claims it next replays the journal.

    A change may refuse by raising a StepError, but only before it has written anything.
    """

    def __init__(self, writer: Writer, session: OpenSession, run: store.RunRow, memory: Memory, position: int) -> None:
        self._writer, self._session, self._run, self._memory = writer, session, run, memory
        self.position = position
        self.unwritten: list[Row] = []
        self.pausing = False
        self.closed = False
        self.on_abandon: Callable[[], object] = lambda: None
        self.on_pause: Callable[[], object] = lambda: None
        self._turn = asyncio.Lock()

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    def abandon(self) -> None:
        if not self.closed:
            self.closed = True
            self.on_abandon()

    def _entry(self, seq: int, kind: str, step: JournalStep, fields: list[Any]) -> tuple[journal.Entry, Row]:
        """The entry as a replay will read it, and its row."""
        payload = canonical.encode([step.id, step.digest, *fields])
        sealed = self._session.key.seal_bytes(payload, journal.place(self._run.id, seq))
        return journal.Entry(seq, kind, *canonical.decode(payload)), (seq, kind, sealed, clock.now())

    def add(self, step: JournalStep, kind: str, data: Json, *, final: bool = False) -> Json:
        """Journal something that may ride on the next commit."""
        entry, row = self._entry(self.position + 1, kind, step, [final, data])
        self.position += 1
        self.unwritten.append(row)
        self._memory.add(entry)
        return entry.data

    async def record(
        self, step: JournalStep, kind: str, change: Callable[[bool], Json], *, final: bool = False
    ) -> Json:
        """Make a change and journal what it returns, in one commit."""
        await self._turn.acquire()
        self.position += 1
        seq = self.position

        def journalled(held: bool, rows: list[Row]) -> journal.Entry:
            entry, row = self._entry(seq, kind, step, [final, change(held)])
            rows.append(row)
            return entry

        return (await self._submit(journalled)).data

    async def commit(self, change: Callable[[bool], T]) -> T:
        """Make a change under the session's lock. It is told whether a person holds the session."""
        await self._turn.acquire()
        return await self._submit(lambda held, rows: change(held))

    async def flush(self) -> None:
        await self._turn.acquire()
        await self._submit(None)

    async def _submit(self, change: Callable[[bool, list[Row]], T] | None) -> T:
        """One commit at a time, or a failed one could leave a gap in the journal."""
        if self.closed:
            self._turn.release()
            raise asyncio.CancelledError
        rows, self.unwritten = self.unwritten, []
        done = self._writer.commit(partial(self._apply, change, rows))
        done.add_done_callback(self._applied)
        return cast(T, await self._result(done))

    def _apply(self, change: Callable[[bool, list[Row]], T] | None, unwritten: list[Row]) -> object:
        held = self._session.lock() if change else False
        pausing = store.fence(self._run.id, self._run.epoch, queues.lease_end())
        if pausing is None:
            return _LOST
        self.pausing = pausing
        rows = list(unwritten)
        result = _refusal_or(partial(change, held, rows)) if change else None
        store.insert_journal(self._session.tenant, self._run.id, rows)
        return result

    def _applied(self, done: asyncio.Future[Any]) -> None:
        self._turn.release()
        if done.exception() or done.result() is _LOST:
            self.abandon()
        elif isinstance(done.result(), journal.Entry):
            self._memory.add(done.result())
        if self.pausing:
            self.on_pause()

    async def read(self, query: Callable[[], T]) -> T:
        return cast(T, await self._result(self._writer.submit(partial(_refusal_or, query))))

    async def _result(self, done: asyncio.Future[Any]) -> Any:
        """Agent code must not be able to catch a database error, so it sees only a cancellation."""
        try:
            result = await asyncio.shield(done)
        except Exception as error:
            logger.error("Run %s will be replayed: its database work failed (%s).", self._run.id, type(error).__name__)
            result = _LOST
        if result is _LOST:
            self.abandon()
            raise asyncio.CancelledError
        if isinstance(result, StepError):
            raise result
        return result


def _refusal_or(work: Callable[[], T]) -> T | StepError:
    try:
        return work()
    except StepError as refusal:
        return refusal
