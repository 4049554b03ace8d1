"""The keywords of a schema that hold no other schema."""

import json
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

from constal.adapters.foreign.nodes import Node
from constal.sdk.values import Json

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_count(value: Any) -> bool:
    return _is_number(value) and value >= 0 and value == int(value)


_LIMITS: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (_is_number, "a number")),
    **{end + of: (_is_count, "a whole number") for end in ("min", "max") for of in ("Length", "Items", "Properties")},
    "multipleOf": (lambda value: _is_number(value) and value > 0, "a number above 0"),
    "uniqueItems": (lambda value: isinstance(value, bool), "true or false"),
}


def plain(node: Node) -> Json:
    """The keywords that hold no schema."""
    given = {key: value for key, value in node.mapping().items() if value is not None}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(given.get(exclusive), bool) and given.pop(exclusive) and bound in given:
            given[exclusive] = given.pop(bound)
    schema: Json = {key: node[key].text() for key in ("title", "description", "format", "x-currency") if key in given}
    if types := types_of(node["type"]):
        schema["type"] = types if len(types) > 1 else types[0]
    for key in sorted(given.keys() & _LIMITS.keys()):
        holds, kind = _LIMITS[key]
        if not holds(given[key]):
            raise node[key].fault(f"this must be {kind}")
        schema[key] = given[key]
    if isinstance(given.get("pattern"), str) and compiles(given["pattern"]):
        schema["pattern"] = given["pattern"]
    if "enum" in given:
        values = [item.value for item in node["enum"].elements() if item.value is not None]
        if types == ["string"]:  # YAML's unquoted 1 and true.
            values = [value if isinstance(value, str) else json.dumps(value) for value in values]
        given["enum"] = values
    return schema | {key: given[key] for key in ("enum", "const", "default") if key in given and _storable(given[key])}


def types_of(node: Node) -> list[str]:
    listed = node.value if isinstance(node.value, list) else [] if node.value is None else [node.value]
    types = ["null" if name is None else name for name in listed]
    if any(name not in _TYPES for name in types):
        raise node.fault(f"a type is one of {', '.join(_TYPES)}")
    return list(dict.fromkeys(types))


def _storable(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_storable, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | bool) or _is_number(value)


def compiles(pattern: str) -> bool:
    """One that only JavaScript understands is left for the service to check."""
    try:
        with warnings.catch_warnings(action="error"):
            return bool(re.compile(pattern))
    except (re.error, Warning, OverflowError, RecursionError):
        return False
