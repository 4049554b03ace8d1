"""An outside service that records each visit, and keeps the visitor waiting until a test opens that door."""

import asyncio
from dataclasses import dataclass

from tests.servers import until


@dataclass(frozen=True)
class Visit:
    door: str
    pid: int
    company: frozenset
    """The doors at which somebody was waiting when it began."""


class Doorway:
    def __init__(self):
        self.visits, self._waiting, self._open = [], [], set()

    async def __call__(self, scope, receive, send):
        _, door, pid = scope["path"].split("/")
        self.visits.append(Visit(door, int(pid), frozenset(self._waiting)))
        self._waiting.append(door)
        async with asyncio.timeout(120):
            while not any(door.startswith(prefix) for prefix in tuple(self._open)):
                await asyncio.sleep(0.01)
        self._waiting.remove(door)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    def open(self, prefix):
        self._open.add(prefix)

    def at(self, prefix):
        return [visit for visit in self.visits if visit.door.startswith(prefix)]

    def visitor(self, door):
        """Wait for the door's first visit, and return the visitor's process id."""
        return until(lambda: self.at(door))[0].pid
