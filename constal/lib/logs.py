"""Logs carry ids only. An exception's message, or a library's, may quote a customer, so neither is written."""

import logging
import sys
import threading
import traceback
from types import TracebackType
from typing import Any

_EXPLAINED = {"django.security.DisallowedHost": "A request named a host that is not in CONSTAL_HOSTS."}


class IdsOnly(logging.Formatter):
    """`trusted` are the top-level modules whose own messages are written. Another's shows where it came from."""

    def __init__(self, trusted: list[str]) -> None:
        super().__init__()
        self._trusted = {name.partition(".")[0] for name in trusted}

    def format(self, record: logging.LogRecord) -> str:
        text = f"{self.formatTime(record)} {record.levelname} {record.name}: {self._message(record)}"
        return "\n".join([text, *_frames(record.exc_info[1] if record.exc_info else None)])

    def _message(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] in self._trusted:
            return record.getMessage()
        if route := getattr(getattr(getattr(record, "request", None), "resolver_match", None), "route", None):
            return f"{getattr(record, 'status_code', 500)} from /{route}"
        return _EXPLAINED.get(record.name) or f"a message from {record.filename}:{record.lineno}, not written"


def _frames(error: BaseException | None) -> list[str]:
    lines: list[str] = []
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        lines.append(f"{'Caused by ' * bool(lines)}{type(error).__module__}.{type(error).__qualname__}")
        lines += [f"  {at.filename}:{at.lineno} in {at.name}" for at in traceback.extract_tb(error.__traceback__)]
        error = error.__cause__ or error.__context__
    return lines


def catch_strays() -> None:
    """Send warnings, and exceptions that nothing caught, through the same formatter."""
    logger = logging.getLogger(__name__)

    def uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        logger.error("Nothing caught this exception.", exc_info=error)

    def stray(details: Any) -> None:
        logger.error("Nothing caught this exception.", exc_info=details.exc_value)

    logging.captureWarnings(True)
    sys.excepthook, sys.unraisablehook, threading.excepthook = uncaught, stray, stray
