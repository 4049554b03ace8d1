"""A wait's JSON Schema as a form. This only reads what was typed; the wait checks it against the schema."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pydantic_core

from constal.lib import display, schemas
from constal.lib.errors import Invalid
from constal.sdk.values import Json

_DECISION = "approved"
_LONG_TEXT = 200


@dataclass(frozen=True)
class Field:
    key: str
    spec: Json
    required: bool
    nullable: bool = False

    @property
    def name(self) -> str:
        return f"answer.{self.key}"

    @property
    def label(self) -> str:
        return str(self.spec.get("title") or self.key.replace("_", " ").capitalize())

    @property
    def optional(self) -> bool:
        return self.nullable or not self.required

    @property
    def control(self) -> str:
        kind = self.spec.get("type")
        if "enum" in self.spec:
            return "select"
        if kind == "string":
            return "textarea" if self.key == "note" or self.spec.get("maxLength", 0) > _LONG_TEXT else "text"
        return kind if kind in ("boolean", "integer", "number") else "json"

    @property
    def options(self) -> list[tuple[str, str]]:
        """Each value as JSON, which keeps its type, and its label."""
        values = self.spec.get("enum", [True, False])
        labels = self.spec.get("x-labels") or [display.shown(value) for value in values]
        return list(zip(map(json.dumps, values), labels, strict=False))

    def read(self, text: str) -> Any:
        if not text:
            if self.nullable:
                return None
            raise Invalid(f"“{self.label}” needs an answer.")
        if self.control in ("text", "textarea"):
            return text.replace("\r\n", "\n")
        try:
            return _number(text) if self.control in ("integer", "number") else _json(text)
        except ValueError:
            expected = {"json": "valid JSON", "integer": "a whole number", "number": "a number"}
            raise Invalid(f"“{self.label}” must be {expected.get(self.control, 'one of the choices')}.") from None


def _json(text: str) -> Any:
    return pydantic_core.from_json(text, allow_inf_nan=False)


def _number(text: str) -> float:
    """A browser also sends forms that JSON lacks, such as ".5" and "007"."""
    return int(text) if text.lstrip("-").isdigit() else float(text)


@dataclass(frozen=True)
class AnswerForm:
    fields: list[Field]
    whole: bool = False
    """Whether the answer is its one field's value, and not an object of fields."""

    @classmethod
    def of(cls, schema: Json) -> "AnswerForm":
        if not schema.get("properties"):
            return cls([Field("value", schema | {"title": "Answer"}, required=True)], whole=True)
        fields = [
            Field(key, spec, key in schema.get("required", ()), _nullable(schema["properties"][key]))
            for key, spec in schemas.flattened(schema)["properties"].items()
        ]
        return cls(fields)

    @property
    def decision(self) -> Field | None:
        """The field that is drawn as Approve and Reject buttons."""
        return next((field for field in self.fields if field.key == _DECISION and field.control == "boolean"), None)

    @property
    def inputs(self) -> list[Field]:
        return [field for field in self.fields if field is not self.decision]

    def read(self, posted: Mapping[str, Any]) -> Any:
        typed = [(field, posted.get(field.name, "").strip()) for field in self.fields]
        answer = {field.key: field.read(text) for field, text in typed if text or field.required}
        return answer["value"] if self.whole else answer


def _nullable(spec: Json) -> bool:
    return any(option.get("type") == "null" for option in spec.get("anyOf", ()))
