"""JSON as it is stored and digested. It is ASCII, so NUL and lone surrogates survive; NaN is refused."""

import dataclasses
import hashlib
import json
from functools import partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def settled(native: Any, jsonable: Any) -> Any:
    """Pydantic's JSON form of a value, checked against its Python form: sets are sorted, and NaN is not made null."""
    if isinstance(native, set | frozenset) and isinstance(jsonable, list):
        return sorted(jsonable, key=_sorted)
    if isinstance(native, dict) and isinstance(jsonable, dict) and len(native) == len(jsonable):
        return dict(zip(jsonable, map(settled, native.values(), jsonable.values()), strict=True))
    if isinstance(native, list | tuple) and isinstance(jsonable, list) and len(native) == len(jsonable):
        return list(map(settled, native, jsonable))
    return native if isinstance(native, float) and jsonable is None else jsonable


def _as_json(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return settled(value.model_dump(by_alias=True), value.model_dump(by_alias=True, mode="json"))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return sorted(value, key=_sorted) if isinstance(value, set | frozenset) else to_jsonable_python(value)


_encoder = partial(json.JSONEncoder, separators=(",", ":"), allow_nan=False, default=_as_json)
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
