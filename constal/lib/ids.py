import hashlib
import secrets
import time


def new(prefix: str) -> str:
    """An unguessable id that sorts by age, so that indexes grow at one end."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"


def derived(prefix: str, *parts: str) -> str:
    """The same id for the same parts, so that a replay finds what it made before."""
    return f"{prefix}_{hashlib.sha256(repr(parts).encode()).hexdigest()[:31]}"
