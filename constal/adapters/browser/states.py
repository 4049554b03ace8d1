"""Cookies and local storage between one session's calls. They are held in memory only."""

import asyncio
from typing import Any

from constal.lib import canonical, clock
from constal.sdk.adapter import Call

MOST = 100
IDLE_SECONDS = 600
_MAX_BYTES = 256 * 1024


class States:
    """Apart by session and by credential. A call outside any session keeps nothing."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Any, float, asyncio.TimerHandle]] = {}

    def get(self, call: Call) -> Any:
        state, expires, _ = self._kept.get(_key(call), (None, 0, None))
        return state if clock.now().timestamp() < expires else None

    def keep(self, call: Call, state: Any) -> None:
        self._drop(key := _key(call))
        if call.session and state and len(canonical.encode(state)) <= _MAX_BYTES:
            timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, key)
            self._kept[key] = state, clock.after(IDLE_SECONDS).timestamp(), timer
        if len(self._kept) > MOST:
            self._drop(next(iter(self._kept)))

    def clear(self) -> None:
        for key in list(self._kept):
            self._drop(key)

    def _drop(self, key: str) -> None:
        if entry := self._kept.pop(key, None):
            entry[2].cancel()


def _key(call: Call) -> str:
    return canonical.digest([call.session, call.secret, call.auth])
