"""The tree of a run's concurrent branches, which gives each step the same name on every replay.

A branch is an asyncio task that agent code started, or the inside of a step.
"""

import asyncio
import contextvars
import inspect
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from runs.engine.grants import Grant

_COORDINATION = ("asyncio.locks", "asyncio.queues", "asyncio.taskgroups", "asyncio.tasks")

current: contextvars.ContextVar["Branch | None"] = contextvars.ContextVar("branch", default=None)


class Branch:
    def __init__(
        self, path: str, stir: Callable[[], None], grants: tuple[Grant, ...] = (), parent: "Branch | None" = None
    ) -> None:
        self.path, self.stir, self.grants, self.parent = path, stir, grants, parent
        self.children: dict[Branch, None] = {}
        self.task: asyncio.Task[Any] | None = None
        self.spawned: list[asyncio.Task[Any]] = parent.spawned if parent else []
        self.in_step: bool = parent.in_step if parent else False
        self.parked = self.calling = self.closed = self.used = False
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
        return (bool(self.children) or not self.in_step) and _awaits_other_tasks(task)

    def descendants(self) -> Iterator["Branch"]:
        for child in tuple(self.children):
            yield child
            yield from child.descendants()

    def finished(self, task: object = None) -> None:
        """Tasks that outlive this one pass to its parent."""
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


def _awaits_other_tasks(task: asyncio.Task[Any]) -> bool:
    """As opposed to a socket, a thread or the clock. If in doubt no, which only keeps the run in memory."""
    waiter = task._fut_waiter  # type: ignore[attr-defined]
    if waiter is None or waiter.done():
        return False
    if isinstance(waiter, asyncio.Task) or type(waiter).__name__ == "_GatheringFuture":
        return True
    inner: Any = task.get_coro()
    while inspect.iscoroutine(inner) and inspect.iscoroutine(inner.cr_await):
        inner = inner.cr_await
    frame = getattr(inner, "cr_frame", None)
    return bool(frame) and frame.f_globals["__name__"] in _COORDINATION and frame.f_code.co_name != "sleep"  # type: ignore[union-attr]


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
    branch.stir()
    return branch.task
