"""Somebody else's schema, in OpenAPI's dialects or JSON Schema's, as a self-contained JSON Schema 2020-12.

Each referenced schema is translated once. Translations hold no null, which a TOML manifest could not store.
"""

import json
from collections import deque
from dataclasses import dataclass
from typing import Literal

from constal.adapters.foreign import keywords, shapes
from constal.adapters.foreign.nodes import Node, Unsupported, safe_name
from constal.sdk.values import Json

_MAX_BYTES = {"input": 256 * 1024, "output": 32 * 1024}
_MAX_INLINE_BYTES = 32 * 1024
_MAX_NESTING = 24
_MAX_PARTS = 200


@dataclass(frozen=True)
class _Definition:
    schema: Json
    size: int
    uses: list[str]


class Schemas:
    """The schemas of one document, as arguments or as results."""

    def __init__(self, use: Literal["input", "output"]) -> None:
        self._use = use
        self._hidden = "readOnly" if use == "input" else "writeOnly"
        self._names: dict[tuple[str, ...], str] = {}
        self._nodes: dict[str, Node] = {}
        self._definitions: dict[str, _Definition] = {}
        self._hidden_names: dict[tuple[str, ...], set[str]] = {}

    def translate(self, node: Node) -> Json:
        """The result may refer to definitions, which `complete` adds."""
        if isinstance(node.value, bool):
            return {} if node.value else {"not": {}}
        given = node.mapping()
        schema = keywords.plain(node) | self._nested(node)
        if self._use == "output":
            schema = {key: value for key, value in schema.items() if key not in ("description", "default")}
        if node.is_reference:
            node.followed()
            schema["$ref"] = shapes.DEFS + self._name(node.target())
        if isinstance(given.get("required"), list):
            hidden = self._hidden_in(node)
            names = dict.fromkeys(name.text() for name in node["required"].elements())
            schema["required"] = [name for name in names if name not in hidden]
        if len(schema.get("allOf", ())) == 1 and schema.keys() <= {"allOf", *shapes.NOTES}:
            schema = schema.pop("allOf")[0] | schema
        listed = given.get("enum")
        if given.get("nullable") is True or (isinstance(listed, list) and None in listed):
            return shapes.or_null(schema)
        return schema

    def fields(self, node: Node) -> tuple[dict[str, Json], list[str]] | None:
        """An object's properties and the required ones, through $ref and allOf. None if they do not describe it."""
        parts = _parts(node)
        for part in parts:
            given = part.mapping()
            if "object" not in (keywords.types_of(part["type"]) or ["object"]) or given.keys() & {"anyOf", "oneOf"}:
                return None
            if given.get("additionalProperties") or given.get("patternProperties"):
                return None
        hidden = self._hidden_in(node)
        found: dict[str, Json] = {}
        for part in parts:
            for name, field in part["properties"].entries().items():
                if name not in hidden:
                    schema = self.translate(field)
                    found[name] = shapes.both(found[name], schema) if name in found else schema
        required = [name for part in parts for name in _required(part) if name not in hidden]
        found |= {name: {} for name in required if name not in found}
        return (found, list(dict.fromkeys(required))) if found or hidden else None

    def complete(self, schema: Json) -> Json:
        """Write references out in place where that stays small, and otherwise add them as $defs.

        A result's schema is cut off at the size limit, past which it accepts anything.
        """
        room = _MAX_BYTES[self._use] - len(json.dumps(schema))
        used: dict[str, Json] = {}
        queue, cut = deque(shapes.uses(schema)), False
        while queue:
            if (name := queue.popleft()) not in used:
                definition = self._definition(name)
                fits = definition.size <= room
                used[name] = definition.schema if fits else {}
                room -= definition.size if fits else 0
                queue += definition.uses if fits else ()
                cut |= not fits
        if self._use == "input" and (cut or room < 0):
            raise Unsupported(f"The schema of its arguments is larger than {_MAX_BYTES['input'] // 1024} KB.")
        if (circular := shapes.is_circular(used)) and self._use == "input":
            raise Unsupported("The schema of its arguments is defined as itself.")
        if circular or room < 0 or (cut and any(map(shapes.is_conditional, (schema, *used.values())))):
            return {}
        try:
            return self._inlined(schema, used, [_MAX_INLINE_BYTES], 0)
        except OverflowError:
            if schema.keys() == {"$ref"}:
                schema = used[schema["$ref"].removeprefix(shapes.DEFS)]
            return dict(json.loads(json.dumps(schema | ({"$defs": used} if used else {}))))

    def _inlined(self, schema: Json, used: dict[str, Json], room: list[int], depth: int) -> Json:
        if depth > _MAX_NESTING or room[0] < 0:
            raise OverflowError
        own = shapes.mapped(schema, lambda child: self._inlined(child, used, room, depth + 1))
        if "$ref" not in own:
            return own
        name = own.pop("$ref").removeprefix(shapes.DEFS)
        room[0] -= self._definitions[name].size if used[name] else 0
        return shapes.both(self._inlined(used[name], used, room, depth + 1), own)

    def _member(self, key: str, member: Node) -> Json:
        """A base often lists its subtypes as choices. Each of them extends the base without that list."""
        if key == "allOf" and member.is_reference and isinstance((base := member.followed()).value, dict):
            choices = base["oneOf"].elements() + base["anyOf"].elements()
            if any(part.path == base.path for choice in choices for part in _parts(choice)):
                common = {name: value for name, value in base.value.items() if name not in ("oneOf", "anyOf")}
                return {"$ref": shapes.DEFS + self._name(Node(base.root, common, (*base.path, "base")))}
        return self.translate(member)

    def _name(self, target: Node) -> str:
        if target.path not in self._names:
            name = "".join(target.path[-1:])
            name = safe_name(f"{len(self._nodes)}_{name}" if name in self._nodes else name, self._nodes, "schema")
            self._names[target.path], self._nodes[name] = name, target
        return self._names[target.path]

    def _definition(self, name: str) -> _Definition:
        if name not in self._definitions:
            schema = self.translate(self._nodes[name])
            self._definitions[name] = _Definition(
                schema, len(json.dumps(schema)), list(dict.fromkeys(shapes.uses(schema)))
            )
        return self._definitions[name]

    def _hidden_in(self, node: Node) -> set[str]:
        """The properties that only the other direction has."""
        return {name for part in _parts(node) for name in self._own_hidden(part)}

    def _own_hidden(self, part: Node) -> set[str]:
        if part.path not in self._hidden_names:
            self._hidden_names[part.path] = {
                name
                for name, field in part["properties"].entries().items()
                if any(each.mapping().get(self._hidden) is True for each in _parts(field))
            }
        return self._hidden_names[part.path]

    def _nested(self, node: Node) -> Json:
        given, schema = node.mapping(), Json()
        for key in given.keys() & shapes.ONE:
            if isinstance(given[key], list) and key == "items":
                schema["prefixItems"] = [self.translate(item) for item in node[key].elements()] or [{}]
            elif given[key] is not False or key != "additionalProperties":
                schema[key] = self.translate(node[key])
            elif self._use == "input":  # A service may add fields to a result without breaking its promise.
                schema[key] = False
        hidden = self._hidden_in(node) if "allOf" in given or "properties" in given else set()
        for key in shapes.MANY:
            if members := [self._member(key, member) for member in node[key].elements()]:
                schema[key] = [shapes.without(member, hidden) for member in members] if key == "allOf" else members
        if "oneOf" in schema:
            # Most are told apart by a discriminator and overlap as schemas, so "exactly one" would refuse sound values.
            choice = {"anyOf": schema.pop("oneOf")}
            schema |= {"allOf": [*schema.get("allOf", ()), choice]} if "anyOf" in schema else choice
        for key in given.keys() & shapes.NAMED:
            wanted = keywords.compiles if key == "patternProperties" else lambda name: name not in hidden
            schema[key] = {name: self.translate(each) for name, each in node[key].entries().items() if wanted(name)}
        return dict(sorted(schema.items()))


def _required(node: Node) -> list[str]:
    return [name.text() for name in node["required"].elements()] if isinstance(node["required"].value, list) else []


def _parts(node: Node) -> list[Node]:
    """The schemas that all apply to one value, bases first."""
    found: dict[tuple[str, ...], Node] = {}
    seen: set[tuple[str, ...]] = set()

    def visit(part: Node) -> None:
        if isinstance(part.value, dict) and part.path not in seen:
            seen.add(part.path)
            if len(seen) > _MAX_PARTS:
                raise node.fault(f"it combines more than {_MAX_PARTS} schemas")
            for base in ([part.target()] if part.is_reference else []) + part["allOf"].elements():
                visit(base)
            found[part.path] = part
        elif isinstance(part.value, dict) and part.path not in found:
            raise part.fault("it includes itself through $ref or allOf")

    visit(node)
    return list(found.values())
