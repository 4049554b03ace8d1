"""Combining and walking schemas that have already been translated."""

from collections import deque
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter

from constal.sdk.values import Json

DEFS = "#/$defs/"
NOTES = {"title", "description", "default", "x-currency"}
ONE = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")
MANY = ("allOf", "anyOf", "oneOf", "prefixItems")
NAMED = ("properties", "patternProperties")


def without(schema: Json, hidden: set[str]) -> Json:
    return schema | {"required": [n for n in schema["required"] if n not in hidden]} if "required" in schema else schema


def or_null(schema: Json) -> Json:
    if "type" in schema and not schema.keys() & {"enum", "const", "$ref", "not", *MANY}:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return schema | {"type": list(dict.fromkeys([*types, "null"]))}
    rules = {key: value for key, value in schema.items() if key not in NOTES}
    notes = {key: value for key, value in schema.items() if key in NOTES}
    return notes | {"anyOf": [rules, {"type": "null"}]} if rules else notes


def both(first: Json, second: Json) -> Json:
    if all(key in NOTES or first.get(key, value) == value for key, value in second.items()):
        return first | second
    notes = {key: value for key, value in (first | second).items() if key in NOTES}
    return notes | {"allOf": [first, second]}


def mapped(schema: Json, change: Callable[[Json], Json]) -> Json:
    copy = dict(schema)
    for key, value in schema.items():
        if key in NAMED:
            copy[key] = {name: change(child) for name, child in value.items()}
        elif key in MANY:
            copy[key] = [change(child) for child in value]
        elif key in ONE and value is not False:
            copy[key] = change(value)
    return copy


def _walk(schema: Json) -> Iterator[Json]:
    pending = deque([schema])

    def visit(child: Json) -> Json:
        pending.append(child)
        return child

    while pending:
        yield pending[0]
        mapped(pending.popleft(), visit)


def uses(schema: Json) -> list[str]:
    return [part["$ref"].removeprefix(DEFS) for part in _walk(schema) if "$ref" in part]


def is_conditional(schema: Json) -> bool:
    """Under `not` or `if`, a definition that accepts anything makes the whole stricter."""
    return any(part.keys() & {"not", "if"} for part in _walk(schema))


def is_circular(definitions: dict[str, Json]) -> bool:
    """Whether checking one value could come back to the same definition, and so never end."""
    try:
        TopologicalSorter({name: list(_applied(schema)) for name, schema in definitions.items()}).prepare()
    except CycleError:
        return True
    return False


def _applied(schema: Json) -> Iterator[str]:
    if "$ref" in schema:
        yield schema["$ref"].removeprefix(DEFS)
    conditions = [schema[key] for key in ("not", "if", "then", "else") if key in schema]
    for part in (*schema.get("allOf", ()), *schema.get("anyOf", ()), *conditions):
        yield from _applied(part)
