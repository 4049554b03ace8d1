"""The tree of a run's concurrent branches, which gives each step the same name on every replay.

A branch is an asyncio task that agent code started, or the inside of a step.
"""

import asyncio
import contextvars
import inspect
import itertools
import traceback
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from runs.engine.grants import Grant

current: contextvars.ContextVar["Branch | None"] = contextvars.ContextVar("branch", default=None)


class Branch:
    def __init__(
        self, path: str, stir: Callable[[], int], grants: tuple[Grant, ...] = (), parent: "Branch | None" = None
    ) -> None:
        self.path, self.stir, self.grants, self.parent = path, stir, grants, parent
        self.children: dict[Branch, None] = {}
        self.task: asyncio.Task[Any] | None = None
        self.spawned: list[asyncio.Task[Any]] = parent.spawned if parent else []
        self.in_step: bool = parent.in_step if parent else False
        self.parked = self.calling = self.closed = self.used = self.wrote = False
        self.unordered: bool = parent.unordered if parent else False
        """Whether it was started in an order that differs from one process to the next."""
        self.born = 0
        self._seen: Counter[str] = Counter()
        if parent:
            parent.children[self] = None

    def name(self, name: str) -> str:
        """The identity of this branch's next step or task of that name."""
        self._seen[name] += 1
        return f"{self.path}/{name.replace('%', '%25').replace('/', '%2F')}#{self._seen[name]}"

    @property
    def alone(self) -> bool:
        """Whether no other branch of the run exists."""
        inner, outer = self, self.parent
        while outer and len(outer.children) == 1 and (inner.task is None or outer.parent is None):
            inner, outer = outer, outer.parent
        return outer is None and not self.children

    def blocked(self, task: asyncio.Task[Any] | None = None) -> bool:
        """Whether nothing here can move until the runtime delivers something."""
        task = self.task or task
        if self.calling or not all(child.blocked(task) for child in self.children):
            return False
        if self.parked or task is None or any(child.task is None for child in self.children):
            return True
        # Inside a step, a lock or task that is not the step's own may belong to a library doing real work.
        return (bool(self.children) or not self.in_step) and self._awaits_own(task)

    def _awaits_own(self, task: asyncio.Task[Any]) -> bool:
        """Whether it waits for this run's other tasks. If in doubt no, which only keeps the run in memory."""
        waiter = task._fut_waiter  # type: ignore[attr-defined]
        if waiter is None or waiter.done():
            return False
        if isinstance(waiter, asyncio.Task):
            return any(branch.task is waiter for outer in self.lineage() for branch in outer.descendants())
        if type(waiter).__name__ == "_GatheringFuture":
            return True
        return _coordinating(task)

    def lineage(self) -> Iterator["Branch"]:
        branch: Branch | None = self
        while branch:
            yield branch
            branch = branch.parent

    def descendants(self) -> Iterator["Branch"]:
        for child in tuple(self.children):
            yield child
            yield from child.descendants()

    def finished(self, task: asyncio.Task[Any]) -> None:
        """Tasks that outlive this one pass to its parent."""
        if not task.cancelled():
            task.exception()  # Or asyncio would log it, with whatever it quotes, when the run is unloaded.
        if self.parent:
            self.parent.children.pop(self, None)
            self.parent.children.update(self.children)
            for child in self.children:
                child.parent = self.parent
        self.stir()

    def close(self) -> None:
        """Stop what agent code left running here. A task that a library keeps inside a step is let go."""
        for branch in (*self.descendants(), self):
            branch.closed = True
            if branch.task and (branch.used or not branch.in_step):
                branch.task.cancel()
        if self.parent:
            self.parent.children.pop(self, None)

    @contextmanager
    def inside(self, path: str, *, step: bool, grant: Grant | None = None) -> Iterator["Branch"]:
        """Name the steps made in this block under `path`."""
        inner = Branch(path, self.stir, (*self.grants, grant) if grant else self.grants, self)
        inner.in_step, inner.spawned = step or self.in_step, []
        token = current.set(inner)
        try:
            yield inner
        finally:
            current.reset(token)
            inner.close()

    @contextmanager
    def call(self) -> Iterator[None]:
        """The runtime is at work for this branch. Tasks that it or its libraries start are not the agent's."""
        token, was = current.set(None), self.calling
        self.calling = True
        try:
            yield
        finally:
            current.reset(token)
            self.calling = was
            self.stir()

    async def park(self, future: asyncio.Future[Any]) -> Any:
        was, self.calling, self.parked = self.calling, False, True
        self.stir()
        try:
            return await future
        finally:
            self.calling, self.parked = was, False


def _coordinating(task: asyncio.Task[Any]) -> bool:
    """Whether it is in a TaskGroup or `asyncio.wait`, or at a lock or queue that is not shared with other runs."""
    inner: Any = task.get_coro()
    caller = None
    while inspect.iscoroutine(inner) and (frame := inner.cr_frame):
        module = frame.f_globals["__name__"]
        if module in ("asyncio.taskgroups", "asyncio.tasks"):
            return frame.f_code.co_name in ("__aexit__", "wait", "_wait_for_one")
        if module in ("asyncio.locks", "asyncio.queues") and caller:
            lock = frame.f_locals.get("self")
            return _holds(caller.f_locals, lock) and not _holds(caller.f_globals, lock)
        caller, inner = frame, inner.cr_await
    return False


def _holds(names: dict[str, Any], value: object) -> bool:
    return any(named is value for named in names.values())


def _called_by_as_completed() -> bool:
    """It turns coroutines into tasks in the order of a set."""
    frames = itertools.islice(traceback.walk_stack(inspect.currentframe()), 8)
    return any(frame.f_code is asyncio.as_completed.__code__ for frame, _ in frames)


def task_factory(loop: asyncio.AbstractEventLoop, coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
    """Make each task that agent code starts a branch.

    Branches are counted by their coroutine's name, so tasks that a library starts at its own times renumber nothing.
    """
    parent = current.get()
    if parent is None or parent.closed:
        return asyncio.Task(coro, loop=loop, **options)
    branch = Branch(parent.name(f"~{getattr(coro, '__name__', 'task')}"), parent.stir, parent.grants, parent)
    context = (options.pop("context", None) or contextvars.copy_context()).copy()
    context.run(current.set, branch)
    branch.task = asyncio.Task(coro, loop=loop, context=context, **options)
    branch.task.add_done_callback(branch.finished)
    branch.born = branch.stir()
    branch.unordered |= _called_by_as_completed()
    return branch.task
