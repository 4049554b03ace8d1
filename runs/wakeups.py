"""Telling executors that there is work. It only saves them the wait until their next poll."""

from collections.abc import Callable

from django.db import transaction

listeners: list[Callable[[], None]] = []
"""Each is called from any thread, and must not block."""


def work_queued() -> None:
    transaction.on_commit(_ring)


def _ring() -> None:
    for listener in tuple(listeners):
        listener()
