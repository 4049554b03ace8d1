"""Delivers results to a run's branches one at a time, so that a replay sees them in the order first seen."""

import asyncio
from collections import deque
from dataclasses import dataclass

from runs.engine.branches import Branch
from runs.engine.memory import Memory
from runs.journal import Entry
from runs.waits import Closed

_QUIET_TURNS = 6


@dataclass(frozen=True)
class JournalStep:
    id: str
    digest: str
    branch: Branch


class Diverged(Exception):
    def __init__(self, recorded: str, found: str) -> None:
        super().__init__(f"The journal has {recorded}, but the code {found}.")


class Replay:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._order = deque(memory.results)
        self._begun = set(memory.begun)
        self._asked: dict[str, asyncio.Future[None]] = {}
        self._held: list[tuple[JournalStep, bool, asyncio.Future[None]]] = []
        self.awaited: dict[str, asyncio.Future[Closed]] = {}
        self._answers: dict[str, Closed] = {}
        self._stirs = 0
        self.stirred = asyncio.Event()
        self.draining = False
        """New steps are held back, so that the run can be unloaded between them."""
        self.rereading = 0
        self.divergence: Diverged | None = None

    def stir(self) -> int:
        """Note that something moved. Returns a number that rises each time."""
        self._stirs += 1
        if self._asked or self._held or self.awaited or self.divergence:
            self.stirred.set()
        return self._stirs

    async def settle(self) -> None:
        """Let the last delivery play out, through however many gathers, before the next."""
        quiet, seen = 0, self._stirs
        for _ in range(20 * _QUIET_TURNS):
            await asyncio.sleep(0)
            quiet, seen = quiet + 1 if seen == self._stirs else 0, self._stirs
            if quiet == _QUIET_TURNS:
                return

    @property
    def caught_up(self) -> bool:
        return not self._order and not self._begun

    async def recall(self, step: JournalStep) -> Entry | None:
        """The step's recorded result, in its turn."""
        entry = self._memory.results.get(step.id)
        earlier = entry or next(iter(self._memory.notes.get(step.id, ())), None)
        if earlier and earlier.digest != step.digest:
            self.divergence = Diverged(
                f"{step.id} with arguments {earlier.digest[:8]}", f"gave it other arguments ({step.digest[:8]})"
            )
            await step.branch.park(asyncio.Future())
        self._begun.discard(step.id)
        if entry and step.branch.alone and self._order[0] == step.id:
            self._order.popleft()
        elif entry:
            self._asked[step.id] = turn = asyncio.Future[None]()
            await step.branch.park(turn)
        return entry

    async def go_live(self, step: JournalStep, *, starting: bool) -> None:
        """Nothing new happens until every recorded step has been matched."""
        while not self.caught_up or self._drained(step, starting):
            self._held.append((step, starting, release := asyncio.Future[None]()))
            await step.branch.park(release)

    async def until_closed(self, step: JournalStep, wait: str) -> Closed:
        self.awaited[wait] = closed = asyncio.Future[Closed]()
        try:
            return await step.branch.park(closed)  # type: ignore[no-any-return]
        finally:
            self.awaited.pop(wait, None)

    def take_answer(self, closed: Closed) -> None:
        self._answers[closed.id] = closed
        self.stir()

    def deliver(self) -> bool:
        """Release the next thing that a branch is waiting for, if it is at hand."""
        if self.rereading:
            return False
        if self._order and self._order[0] in self._asked:
            _release(self._asked.pop(self._order.popleft()))
        elif self._held and self.caught_up and not all(self._drained(*held[:2]) for held in self._held):
            for *_, release in self._held:
                _release(release)
            self._held.clear()
        elif self._answers:
            closed = self._answers.pop(next(iter(self._answers)))
            if (future := self.awaited.get(closed.id)) and not future.done():
                future.set_result(closed)
        else:
            return False
        self.stir()
        return True

    def _drained(self, step: JournalStep, starting: bool) -> bool:
        return starting and self.draining and not step.branch.in_step

    def excuse_inside(self, step: JournalStep) -> None:
        """A step's function that raised need not have reached the steps recorded inside it."""
        inside = f"{step.id}/"
        self._order = deque(name for name in self._order if not name.startswith(inside))
        self._begun = {name for name in self._begun if not name.startswith(inside)}
        self.stir()

    def mismatch(self) -> Diverged:
        """Both sides of a replay that can go no further."""
        recorded = self._order[0] if self._order else min(self._begun)
        reached = [step.id for step, *_ in self._held] + list(self._asked)
        return Diverged(f"{recorded} next", f"reached {reached[0]}" if reached else "ended without it")


def _release(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
