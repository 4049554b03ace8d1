"""The thread through which an executor reaches the database, committing whatever has queued up as one transaction."""

import asyncio
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import Error, IntegrityError, connections, transaction
from django.db.utils import load_backend

from constal.lib.postgresql import stalls

T = TypeVar("T")
MAX_BATCH = 200
_BATCH_SECONDS = 0.2
"""A batch takes no more changes after this long. It holds locks, and renewing leases has to wait for it."""
_BATCH_LOCK_WAIT = "100ms"
"""A batch locks many sessions in no order, so it can deadlock. It gives way soon, and its changes wait singly."""


@dataclass
class _Item:
    change: Callable[[], Any]
    future: asyncio.Future[Any]
    ahead: bool = False
    result: Any = None
    error: Exception | None = None


class Writer:
    """A change may be run twice, first in a batch that fails and then alone, so it must only touch the database.

    It is committed at most once. One that ends in an error may still have been committed.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._items: queue.SimpleQueue[_Item | None] = queue.SimpleQueue()
        self._ahead, self._singles, self._waiting = deque[_Item](), deque[_Item](), deque[_Item]()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="constal-writer", daemon=True)
        self._thread.start()

    def submit(self, change: Callable[[], T]) -> asyncio.Future[T]:
        """Changes are made in the order submitted, even if the caller stops waiting."""
        item = _Item(change, self._loop.create_future())
        self._items.put(item)
        return item.future

    def submit_ahead(self, change: Callable[[], T]) -> asyncio.Future[T]:
        """Make a change before all that are waiting."""
        item = _Item(change, self._loop.create_future(), ahead=True)
        self._items.put(item)
        return item.future

    def commit(self, change: Callable[[], T]) -> asyncio.Future[T]:
        """Submit a change to a run or an effect. These are the points at which tests crash an executor."""
        return self.submit(change)

    async def close(self) -> None:
        self._items.put(None)
        await asyncio.to_thread(self._thread.join)

    def _serve(self) -> None:
        _dedicate_connection()
        while True:
            self._gather()
            if self._ahead:
                self._write(self._ahead)
            elif self._singles:
                self._write_singly()
            elif self._waiting:
                self._write(self._waiting)
            elif self._closing:
                break
        connections.close_all()

    def _gather(self) -> None:
        """Take in what has been submitted, and wait for it if there is nothing to do."""
        while not (self._items.empty() and (self._ahead or self._singles or self._waiting or self._closing)):
            if item := self._items.get():
                (self._ahead if item.ahead else self._waiting).append(item)
            else:
                self._closing = True

    def _write(self, items: deque[_Item]) -> None:
        batch, settled = _commit(items, patient=False)
        if settled:
            self._answer(batch)
        else:
            self._singles.extendleft(reversed(batch))

    def _write_singly(self) -> None:
        try:
            connections["default"].ensure_connection()
        except Error as error:
            # Each would otherwise wait for its own attempt to connect.
            batch = [*self._singles, *self._waiting]
            self._singles.clear()
            self._waiting.clear()
            _fail(batch, error)
        else:
            batch, _ = _commit(deque([self._singles.popleft()]), patient=True)
        self._answer(batch)

    def _answer(self, batch: list[_Item]) -> None:
        self._loop.call_soon_threadsafe(_resolve, batch)


def _commit(items: deque[_Item], *, patient: bool) -> tuple[list[_Item], bool]:
    """Take a batch from the front. Says False if it is known to have changed nothing, as a lost COMMIT is not."""
    connection, batch, committing = connections["default"], [items.popleft()], False
    try:
        with transaction.atomic():
            if patient and connection.vendor == "postgresql":
                connection.cursor().execute("SET LOCAL lock_timeout = 0")
            deadline = time.monotonic() + _BATCH_SECONDS
            for item in batch:
                item.result, item.error = item.change(), None
                if items and len(batch) < MAX_BATCH and time.monotonic() < deadline:
                    batch.append(items.popleft())
            committing = True
    except Exception as error:
        _fail(batch, error)
        if connection.connection and not connection.is_usable():
            connection.close()
        return batch, committing and not isinstance(error, IntegrityError)
    return batch, True


def _fail(batch: list[_Item], error: Exception) -> None:
    for item in batch:
        item.error = error


def _resolve(batch: list[_Item]) -> None:
    for item in batch:
        if item.future.done():
            continue
        if item.error:
            item.future.set_exception(item.error)
        else:
            item.future.set_result(item.result)


def _dedicate_connection() -> None:
    """On PostgreSQL, leave the views' pool for a connection that keeps prepared statements."""
    config = connections.settings["default"]
    if "pool" in config["OPTIONS"]:
        options = {**config["OPTIONS"], "pool": False, "server_side_binding": True, "prepare_threshold": 2}
        own = {**config, "OPTIONS": stalls.limited(options, lock_timeout=_BATCH_LOCK_WAIT)}
        connections["default"] = load_backend(config["ENGINE"]).DatabaseWrapper(own, "default")
