"""The pattern behind every `ctx` call: return the recorded result, or do the work and record it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from constal.catalog.manifest import Limits
from constal.catalog.pinned import Pinned
from constal.catalog.stops import Stops
from constal.lib import canonical, ids
from constal.sdk import errors
from constal.sdk.values import Json
from runs import fragments, store, waits
from runs.engine import branches, withdrawal
from runs.engine.failures import Failures
from runs.engine.host import Host
from runs.engine.memory import Memory
from runs.engine.recorder import Recorder
from runs.engine.replay import JournalStep, Replay
from runs.models import Wait
from runs.sessions import OpenSession

T = TypeVar("T")
MAX_PAYLOAD = 8 * 1024 * 1024
_DETAILS = ("rule", "told", "unexpected", "wrote")
Work = Callable[[JournalStep], Awaitable[Json]]


def failure(error: errors.StepError) -> Json:
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {
        "error": kind.__name__,
        "reason": error.reason,
        "rule": error.rule,
        "told": error.told,
        "unexpected": error.unexpected,
        "wrote": error.wrote,
    }


def raised(data: Json) -> Json:
    """Raise the error that a result records, if it does."""
    if "error" in data:
        raise getattr(errors, data["error"])(data["reason"], **{name: data[name] for name in _DETAILS if name in data})
    return data


def storable(value: object, what: str) -> Any:
    try:
        encoded = canonical.encode(value)
    except (ValueError, TypeError, RecursionError) as error:
        raise TypeError(f"{what} must be JSON, a dataclass or a Pydantic model: {error}") from None
    if len(encoded) > MAX_PAYLOAD:
        raise ValueError(f"{what} is larger than {MAX_PAYLOAD // 2**20} MB. Keep it elsewhere and pass a reference.")
    return canonical.decode(encoded)


@dataclass(eq=False)
class Steps:
    """A loaded run, as the code behind `ctx` sees it."""

    host: Host
    run: store.RunRow
    session: OpenSession
    request: Json
    pinned: Pinned
    current: Pinned | None
    """The deployment's active revision when the run was loaded. Its policy applies as well."""
    stops: Stops
    limits: Limits
    memory: Memory
    replay: Replay
    recorder: Recorder
    failures: Failures
    sending: set[asyncio.Task[Any]] = field(default_factory=set)
    recovering: set[str] = field(default_factory=set)
    left_open: bool = False
    """Whether it may have opened a wait that its end must withdraw."""
    unloading: bool = False
    """Branches are being cancelled by the runtime, and not by agent code."""
    withdrawing: set[asyncio.Task[Any]] = field(default_factory=set)
    replied: bool = False
    holds_replies: bool = False
    drafted: bool = False
    _turnstile: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def answering(self) -> bool:
        """Whether this run answers a customer's message."""
        return self.run.parent is None and "answering" in self.request

    @property
    def in_fragments(self) -> bool:
        """Whether more of that message may be on its way."""
        waits_for_more = self.answering and self.pinned.spec.assistant.fragment_seconds > 0
        return waits_for_more and fragments.looks_unfinished(self.request["input"])

    @property
    def branch(self) -> branches.Branch:
        branch = branches.current.get()
        if branch is None or branch.stir != self.replay.stir:
            raise RuntimeError("Use `ctx` only inside its own run: in the agent, or in a task that it started.")
        if branch.closed or self.recorder.closed:
            raise asyncio.CancelledError
        if branch.unordered:
            raise TypeError(
                "Give asyncio.as_completed tasks made with asyncio.create_task. "
                "It starts coroutines in an order that cannot be replayed."
            )
        branch.used = True
        return branch

    def next(self, name: str, arguments: object = None) -> JournalStep:
        branch = self.branch
        return JournalStep(branch.name(name), canonical.digest(arguments), branch)

    async def _known(self, step: JournalStep, *, nested: bool) -> Json | None:
        if entry := await self.replay.recall(step):
            return entry.data
        if not (nested and self.memory.has_inside(step.id)):
            await self.replay.go_live(step, starting=True)
        earlier = self.memory.reusable(step.id)
        if earlier is None or earlier.digest != step.digest:
            self.failures.forget([step.id])
            return None
        data = earlier.data | {"reused": True}
        async with self._in_turn(step):
            return self.recorder.add(step, earlier.kind, data, final=True)

    @asynccontextmanager
    async def _in_turn(self, step: JournalStep) -> AsyncIterator[None]:
        """Results are journalled in the order in which branches get them, each after the last has played out."""
        await self.replay.go_live(step, starting=False)
        with step.branch.call():
            async with self._turnstile:
                if not step.branch.alone:
                    await self.replay.settle()
                yield

    async def perform(self, kind: str, step: JournalStep, work: Work, about: Json | None = None) -> Json:
        """Work that the runtime does. Its result rides on the next commit. `about` describes it in the journal."""
        with self._withdrawn_if_cancelled(step):
            data = await self._known(step, nested=False)
            if data is None:
                try:
                    with step.branch.call():
                        data = await work(step)
                except errors.StepError as error:
                    data = failure(error)
                async with self._in_turn(step):
                    data = self.recorder.add(step, kind, {**(about or {}), **data}, final=True)
        return self._delivered(step, data)

    def _delivered(self, step: JournalStep, data: Json) -> Json:
        if wrote := bool(data.get("wrote")):
            for branch in step.branch.lineage():
                branch.wrote = True
        self.failures.delivered(step.id, step.branch, failed="error" in data, wrote=wrote and "crn" in data)
        return raised(data)

    @contextmanager
    def _withdrawn_if_cancelled(self, step: JournalStep) -> Iterator[None]:
        try:
            yield
        except asyncio.CancelledError:
            if not (self.unloading or self.recorder.closed) and (self.memory.left_by(step.id) or self.recorder.busy):
                self.left_open = True
                work = withdrawal.withdraw(self.session, self.recorder, self.memory, step, self.sending)
                self.withdrawing.add(task := self.host.own(work))
                task.add_done_callback(self.withdrawing.discard)
            raise

    async def run_code(self, kind: str, step: JournalStep, work: Work, about: Json) -> Json:
        """Work that is the agent author's, and may make steps of its own. Its result is durable when it returns."""
        data = await self._known(step, nested=True)
        if data is None:
            found = await work(step)
            async with self._in_turn(step):
                data = self.recorder.add(step, kind, about | found, final=True)
                await self.recorder.flush()
        return self._delivered(step, data)

    async def transact(self, kind: str, step: JournalStep, change: Callable[[bool], Json]) -> Json:
        """A change to our own database, made exactly once."""
        data = await self._known(step, nested=False)
        if data is None:
            async with self._in_turn(step):
                data = await self.recorder.record(step, kind, change, final=True)
        return self._delivered(step, data)

    async def reread(self, step: JournalStep, query: Callable[[], T]) -> T:
        """Read what a replayed result refers to. Nothing else is delivered meanwhile, which keeps the order."""
        self.replay.rereading += 1
        try:
            with step.branch.call():
                return await self.recorder.read(query)
        finally:
            self.replay.rereading -= 1

    def notes(self, step: JournalStep, kind: str) -> list[Json]:
        return [entry.data for entry in self.memory.notes.get(step.id, ()) if entry.kind == kind]

    def note_change(self, step: JournalStep, kind: str, data: Json) -> None:
        """Leave a note, unless an earlier resume left the same one last."""
        if self.notes(step, kind)[-1:] != [canonical.plain(data)]:
            self.recorder.add(step, kind, data)

    async def ask(
        self, step: JournalStep, name: str, question: waits.Question, opening: Callable[[bool], None] | None = None
    ) -> waits.Closed:
        """Open the step's wait of this name, unless it has, and block until it closes.

        `opening` runs in the same transaction, and may refuse.
        """

        def change(held: bool) -> Json:
            if opening:
                opening(held)
            deadline = waits.open_wait(self.session, self.run.id, question)
            shown = {"kind": question.kind, "audience": question.audience, "title": question.content.get("title")}
            return {"name": name, "wait": question.id, "deadline": deadline, **shown}

        self.left_open = True
        note = next((note for note in self.notes(step, "wait") if note["name"] == name), None)
        if note is None:
            with step.branch.call():
                note = await self.recorder.record(step, "wait", change)
            if note["deadline"]:
                self.host.alarm(datetime.fromisoformat(note["deadline"]))
        return await self.replay.until_closed(step, note["wait"])

    async def delay(self, step: JournalStep, name: str, seconds: float) -> None:
        await self.ask(step, name, waits.Question(ids.new("wait"), Wait.Kind.TIMER, timeout=seconds))
