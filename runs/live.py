"""Hints for sockets. Any of them may be lost: a client repairs gaps from the ledger."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from channels.layers import InMemoryChannelLayer, get_channel_layer
from django.db import transaction

from constal.sdk.values import Json

logger = logging.getLogger(__name__)
_MAX_UNSENT = 10_000
_LAST_HINTS_SECONDS = 0.5
_outlet: tuple[asyncio.AbstractEventLoop, asyncio.Queue[tuple[str, Json]]] | None = None


def session_group(session: str) -> str:
    return f"session.{session}"


def staff_group(tenant: str) -> str:
    return f"staff.{tenant}"


def publish(group: str, message: Json) -> None:
    """Safe from any thread, and never blocks."""
    if (outlet := _outlet) and outlet[1].qsize() < _MAX_UNSENT:
        with suppress(RuntimeError):  # Its loop has just closed.
            outlet[0].call_soon_threadsafe(outlet[1].put_nowait, (group, message))


def session_changed(session: str, seq: int) -> None:
    transaction.on_commit(lambda: publish(session_group(session), {"type": "changed", "seq": seq}))


def session_erased(session: str) -> None:
    transaction.on_commit(lambda: publish(session_group(session), {"type": "changed", "erased": True}))


def staff_work_changed(tenant: str) -> None:
    transaction.on_commit(lambda: publish(staff_group(tenant), {"type": "changed"}))


@asynccontextmanager
async def publishing() -> AsyncIterator[None]:
    """Send this process's hints, in order, from the current loop. The in-memory layer works on one loop only."""
    global _outlet
    queue: asyncio.Queue[tuple[str, Json]] = asyncio.Queue()
    _outlet = (asyncio.get_running_loop(), queue)
    sender = asyncio.create_task(_send(queue))
    try:
        yield
        with suppress(TimeoutError):
            await asyncio.wait_for(queue.join(), _LAST_HINTS_SECONDS)
    finally:
        _outlet = None
        sender.cancel()


async def _send(queue: asyncio.Queue[tuple[str, Json]]) -> None:
    layer = get_channel_layer()
    working = True
    while True:
        group, message = await queue.get()
        try:
            await layer.group_send(group, message)
            working = True
        except Exception as error:
            if working:
                logger.warning("Live updates are not being sent: %s", type(error).__name__)
            working = False
            # Each would wait for its own timeout, and hold up fresh hints once Redis is back.
            while not queue.empty():
                queue.get_nowait()
                queue.task_done()
        queue.task_done()


class InMemoryLayer(InMemoryChannelLayer):  # type: ignore[misc]
    """Channels' own layer scans every channel on each send. Once a second is enough."""

    _swept = 0.0

    def _clean_expired(self) -> None:
        if time.monotonic() - self._swept > 1:
            self._swept = time.monotonic()
            super()._clean_expired()
