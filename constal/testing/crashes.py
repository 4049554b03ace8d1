"""Killing an executor at a chosen commit."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from runs.engine.writer import Writer

T = TypeVar("T")


@dataclass
class Fuse:
    commits: int = 0
    """How many commits runs have asked for."""
    blows_at: int | None = None
    after: bool = False
    blown: bool = False


class FusedWriter(Writer):
    """Once the fuse has blown nothing is written or answered, as if the process had died."""

    def __init__(self, fuse: Fuse) -> None:
        super().__init__()
        self._fuse = fuse

    def submit(self, change: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.Future() if self._fuse.blown else super().submit(change)

    def commit(self, change: Callable[[], T]) -> asyncio.Future[T]:
        fuse = self._fuse
        if not fuse.blown:
            fuse.commits += 1
            if fuse.commits == fuse.blows_at:
                if fuse.after:
                    self.submit(change)
                fuse.blown = True
        return self.submit(change)
