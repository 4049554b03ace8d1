"""The thread through which an executor reaches the database, committing whatever has queued up as one transaction."""

import asyncio
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import Error, IntegrityError, connections, transaction
from django.db.utils import load_backend

from constal.lib.postgresql import stalls

T = TypeVar("T")
MAX_BATCH = 200
_BATCH_LOCK_WAIT = "100ms"
"""A batch locks many sessions in no order, so it can deadlock. It gives way soon, and its changes wait singly."""


@dataclass
class _Item:
    change: Callable[[], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Writer:
    """A change may be run twice, first in a batch that fails and then alone, so it must only touch the database.

    It is committed at most once. One that ends in an error may still have been committed.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._items: queue.SimpleQueue[_Item | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="constal-writer", daemon=True)
        self._thread.start()

    def submit(self, change: Callable[[], T]) -> asyncio.Future[T]:
        """Changes are made in the order submitted, even if the caller stops waiting."""
        item = _Item(change, self._loop.create_future())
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
        closing = False
        while not closing:
            taken = [self._items.get()]
            while len(taken) < MAX_BATCH and not self._items.empty():
                taken.append(self._items.get())
            batch = [item for item in taken if item]
            closing = len(batch) < len(taken)
            if batch:
                _write(batch)
            self._loop.call_soon_threadsafe(_resolve, batch)
        connections.close_all()


def _write(batch: list[_Item]) -> None:
    if _commit(batch, patient=False):
        return
    for done, item in enumerate(batch):
        try:
            connections["default"].ensure_connection()
        except Error as error:
            _fail(batch[done:], error)
            return
        _commit([item], patient=True)


def _commit(batch: list[_Item], *, patient: bool) -> bool:
    """Returns False if it failed and is known to have changed nothing. A COMMIT with no answer may have worked."""
    connection, committing = connections["default"], False
    try:
        with transaction.atomic():
            if patient and connection.vendor == "postgresql":
                connection.cursor().execute("SET LOCAL lock_timeout = 0")
            for item in batch:
                item.result, item.error = item.change(), None
            committing = True
    except Exception as error:
        _fail(batch, error)
        if connection.connection and not connection.is_usable():
            connection.close()
        return committing and not isinstance(error, IntegrityError)
    return True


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
