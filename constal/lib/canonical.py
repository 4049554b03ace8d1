"""JSON as it is stored and digested. It is ASCII, so NUL and lone surrogates survive; NaN is refused."""

import hashlib
import json
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

_encoder = partial(json.JSONEncoder, separators=(",", ":"), allow_nan=False, default=to_jsonable_python)
_ordered = _encoder().encode
_sorted = _encoder(sort_keys=True).encode


def encode(value: object) -> bytes:
    return _ordered(value).encode()


def decode(data: bytes) -> Any:
    return json.loads(data.decode())


def plain(value: object) -> Any:
    """A copy of the value as a replay would read it back."""
    return json.loads(_ordered(value))


def sorted_bytes(value: object) -> bytes:
    """The same bytes whatever the order of keys."""
    return _sorted(value).encode()


def digest(value: object) -> str:
    return hashlib.sha256(sorted_bytes(value)).hexdigest()[:32]
