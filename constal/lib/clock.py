"""The one clock behind leases, deadlines and expiry. Tests move it forward."""

from datetime import UTC, datetime, timedelta

_offset = timedelta()


def now() -> datetime:
    return datetime.now(UTC) + _offset


def after(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


def advance(seconds: float) -> None:
    global _offset
    _offset += timedelta(seconds=seconds)


def reset() -> None:
    global _offset
    _offset = timedelta()
