"""Streamed text. It is never stored: the committed reply replaces it."""

import asyncio

from constal.lib import ids
from runs import live
from runs.sessions import OpenSession

_GATHER_SECONDS = 0.04


class Draft:
    """Sends the first piece at once, then gathers pieces so that a fast model does not flood the sockets."""

    def __init__(self, session: OpenSession) -> None:
        self._session = session
        self._id = ids.new("draft")
        self._sent = 0
        self._pieces: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        self._pieces.append(text)
        if self._timer is None:
            self._tick()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._tick) if self._pieces else None
        self._send()

    def _send(self) -> None:
        if self._pieces:
            frame = {"type": "draft", "id": self._id, "offset": self._sent, "text": "".join(self._pieces)}
            sealed = self._session.key.seal(frame, "draft")
            live.publish(live.session_group(self._session.id), {"type": "draft", "sealed": sealed})
            self._sent += 1
            self._pieces.clear()

    def close(self, *, keep: bool) -> None:
        if self._timer:
            self._timer.cancel()
        if keep:
            self._send()
        elif self._sent:
            withdraw(self._session)


def withdraw(session: OpenSession) -> None:
    sealed = session.key.seal({"type": "draft_withdrawn"}, "draft")
    live.publish(live.session_group(session.id), {"type": "draft", "sealed": sealed})
