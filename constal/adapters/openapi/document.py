"""A JSON or YAML file as plain JSON values of bounded size."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_BYTES = 20 * 1024 * 1024
_MAX_VALUES = 1_000_000
_MAX_DEPTH = 100
_TOO_DEEP = f"The document is nested more than {_MAX_DEPTH} deep."
_TOO_MANY = f"The document holds more than {_MAX_VALUES:,} values"

# OpenAPI asks for YAML 1.2, in which dates, `no` and 12:30 are text. PyYAML's own loader reads 1.1.
_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelled: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelled in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|0|[1-9][0-9]*)([eE][-+]?[0-9]+)?")


def parse(document: bytes) -> Any:
    if len(document) > MAX_BYTES:
        raise ValueError(f"The document is larger than {MAX_BYTES // 2**20} MB.")
    try:
        text = document.decode(json.detect_encoding(document))
        value = json.loads(text, object_pairs_hook=_object) if text.lstrip()[:1] == "{" else _Yaml(text).document()
    except UnicodeDecodeError as error:
        line = document.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"Line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}).") from None
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"{_at(error.problem_mark)}: this is not YAML ({error.problem}).") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"Character {error.position + 1}: this is not YAML ({error.reason}).") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    _measure(value)
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'The key "{key}" appears twice in one object.')
        found[key] = value
    return found


def _measure(value: Any) -> None:
    level, count = [value], 0
    for _ in range(_MAX_DEPTH):
        if (count := count + len(level)) > _MAX_VALUES:
            raise ValueError(f"{_TOO_MANY}.")
        lists = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [child for children in lists for child in children]
    if level:
        raise ValueError(_TOO_DEEP)


def _at(mark: Any) -> str:
    return f"Line {mark.line + 1}, column {mark.column + 1}"


class _Yaml:
    """Builds values from the parser's events, counting each alias at its expanded size."""

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._characters = 0

    def document(self) -> Any:
        found = [self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        documents = [value for value in found if value is not None]
        if len(documents) > 1:
            raise ValueError('The file holds more than one YAML document. Keep one, without a later "---".')
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int, *, key: bool = False) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError(f"{_at(event.start_mark)}: {_TOO_DEEP}")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ValueError(f"{_at(event.start_mark)}: *{event.anchor} names no anchor that ends before it.")
            value, values, characters = self._anchors[event.anchor]
            self._count(event, values, characters)
            return value
        values, characters = self._values, self._characters
        self._count(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if key or event.style or (event.tag or "").endswith(":str") else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values, self._characters - characters
        return value

    def _count(self, event: Any, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > _MAX_VALUES or self._characters > MAX_BYTES:
            raise ValueError(f"{_at(event.start_mark)}: the document is too large once its aliases are expanded.")

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._members():
            key, value = self._value(event, depth, key=True), self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise ValueError(f"{_at(event.start_mark)}: a key must be text. Put quotes around it.")
            if key in own:
                raise ValueError(f'{_at(event.start_mark)}: the key "{key}" appears twice.')
            if key != "<<":
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise ValueError(f"{_at(event.start_mark)}: only mappings can be merged with <<.")
                merged.update({name: item for name, item in source.items() if name not in merged})
        return merged | own


def _scalar(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return _WORDS.get(text, text)
