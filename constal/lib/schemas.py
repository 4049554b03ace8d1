"""Checking values against JSON Schema and Pydantic types, with messages that name the field."""

import math
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import jsonschema
import pydantic
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from constal.lib import canonical
from constal.sdk.values import Json

MAX_DEPTH = 64

_formats = jsonschema.FormatChecker(["date", "email", "uuid"])


@_formats.checks("date-time", raises=ValueError)
def _is_moment(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value).tzinfo is not None


def _multiple_of(validator: Any, step: float, value: Any, schema: Json) -> Iterator[jsonschema.ValidationError]:
    # In binary floating point, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Iterator[jsonschema.ValidationError]:
    # Python's "$" also matches before a final line break; JSON Schema's does not.
    if isinstance(value, str) and not re.search(re.sub(r"(?<!\\)\$$", r"\\Z", pattern), value):
        yield jsonschema.ValidationError(f"{value!r} is not in the expected form")


_Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    jsonschema.Draft202012Validator, {"multipleOf": _multiple_of, "pattern": _pattern}
)


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Any:
    # With an empty registry, a $ref is never fetched from the network.
    return _Validator(canonical.decode(schema), format_checker=_formats, registry=Registry())


def check_schema(schema: Json) -> None:
    try:
        _Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"not a JSON Schema: {error.message}") from None
    root = DRAFT202012.create_resource(schema)
    _check_references(root, Registry().resolver_with_root(root))


def _check_references(part: Any, resolver: Any) -> None:
    if isinstance(part.contents, dict) and (reference := part.contents.get("$ref")):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f'the $ref "{reference}" leads nowhere in this schema') from None
    for inner in part.subresources():
        _check_references(inner, resolver.in_subresource(inner))


def fault(schema: Json, value: Any) -> str | None:
    """What is wrong with the value, if anything."""
    if found := _shape_fault(value, MAX_DEPTH):
        return found
    if not schema:
        return None
    error = jsonschema.exceptions.best_match(_validator(canonical.encode(schema)).iter_errors(value))
    if error is None:
        return None
    message = error.message if len(error.message) < 200 else f"{error.message[:60]}…{error.message[-100:]}"
    return f"{'.'.join(map(str, error.absolute_path))}: {message}" if error.absolute_path else str(message)


def _shape_fault(value: Any, depth: int) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return "numbers must be finite"
    if isinstance(value, dict | list):
        if not depth:
            return f"values may be nested at most {MAX_DEPTH} deep"
        for item in value.values() if isinstance(value, dict) else value:
            if found := _shape_fault(item, depth - 1):
                return found
    return None


def explain(error: pydantic.ValidationError) -> str:
    """The fields at fault, without their values."""
    faults = [(".".join(map(str, item["loc"])), item["msg"]) for item in error.errors()[:10]]
    return "; ".join(f"{place}: {message}" if place else message for place, message in faults)


adapter: Callable[[Any], pydantic.TypeAdapter[Any]] = lru_cache(maxsize=1024)(pydantic.TypeAdapter)


def dump(kind: pydantic.TypeAdapter[Any], value: object) -> Any:
    """Validate a value and give its stored form. An instance is checked too, since it may have been changed."""
    dumped = partial(kind.dump_python, kind.validate_python(value), by_alias=True, round_trip=True, warnings=False)
    try:
        stored = canonical.plain(dumped())
    except TypeError:  # Keys such as dates, which only Pydantic can write.
        stored = canonical.plain(canonical.settled(dumped(), dumped(mode="json")))
    load(kind, stored)
    return stored


def load(kind: pydantic.TypeAdapter[Any], stored: Any) -> Any:
    return kind.validate_python(stored, strict=False)


def flattened(schema: Json) -> Json:
    """An object's schema as a form draws it: each field with its $ref followed, and without "or null"."""

    def plain(field: Json) -> Json:
        options = [option for option in field.get("anyOf", ()) if option.get("type") != "null"]
        if len(options) == 1:
            return plain({**options[0], **{key: value for key, value in field.items() if key != "anyOf"}})
        target = schema.get("$defs", {}).get(field.get("$ref", "").rpartition("/")[2], {})
        return {key: value for key, value in {**target, **field}.items() if key != "$ref"}

    return {**schema, "properties": {name: plain(field) for name, field in schema.get("properties", {}).items()}}
