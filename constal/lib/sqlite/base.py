"""Django's SQLite backend, with this process's writers served first come, first served.

SQLite's own busy handler polls, so a view can starve for seconds behind the executor's writer.
"""

import threading
from collections import deque

from django.db.backends.sqlite3 import base

_guard = threading.Lock()
_line: deque[threading.Event] = deque()


class DatabaseWrapper(base.DatabaseWrapper):
    _turn: threading.Event | None = None

    def _start_transaction_under_autocommit(self) -> None:
        self._turn = threading.Event()
        with _guard:
            _line.append(self._turn)
            _line[0].set()
        try:
            self._turn.wait()
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._leave()
            raise

    def _leave(self) -> None:
        if self._turn:
            with _guard:
                _line.remove(self._turn)
                if _line:
                    _line[0].set()
            self._turn = None

    def _set_autocommit(self, autocommit: bool) -> None:
        # Django turns autocommit back on when the outermost atomic block ends, before its commit hooks.
        self._leave()
        super()._set_autocommit(autocommit)  # type: ignore[misc]

    def _close(self) -> None:
        self._leave()
        super()._close()  # type: ignore[misc]
