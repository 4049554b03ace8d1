"""What an executor lends to the runs that it holds."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any, TypeVar

from constal.catalog import credentials, pinned
from constal.catalog.pinned import Bound
from constal.sdk.errors import Denied
from runs.engine.writer import Writer
from runs.registry import Agents

T = TypeVar("T")


class Host:
    def __init__(self, agents: Agents, writer: Writer, alarm: Callable[[datetime], None]) -> None:
        self.agents, self.writer, self.alarm = agents, writer, alarm
        self.tasks: set[asyncio.Task[Any]] = set()
        self.down_until: dict[str, datetime] = {}
        """Models that were just found to be down, by CRN."""
        self._adapters: dict[tuple[str, str, int], Any] = {}
        self._building = asyncio.Lock()

    def own(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work in a task that is no branch of any run, so that agent code cannot cancel it."""
        task = asyncio.Task(work, context=contextvars.Context())
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def adapter(self, bound: Bound) -> Any:
        key = (bound.tenant, bound.name, bound.revision)
        if key not in self._adapters:
            async with self._building:
                if key not in self._adapters:
                    # Importing an adapter's libraries can take seconds.
                    kind = await asyncio.to_thread(pinned.adapter_class, bound.spec)
                    self._adapters[key] = kind(bound.tenant, bound.spec.settings)
        return self._adapters[key]

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await asyncio.gather(*(adapter.aclose() for adapter in self._adapters.values()), return_exceptions=True)
        await self.writer.close()


def access_to(bound: Bound) -> credentials.Access:
    access = credentials.access(bound.tenant, bound.credential or "")
    if access.secret is None:
        raise Denied(f'"{bound.binding}" cannot be reached at the moment.', rule="credential revoked")
    return access
