"""Replaces personal data with typed placeholders. It blocks, so async code calls it on a thread."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from constal.language import recogniser
from constal.privacy import patterns as forms
from constal.privacy.fields import PUBLIC, Field
from constal.privacy.known import Known, normalise
from constal.privacy.spans import Span, merge
from constal.sdk.values import Json

__all__ = ["Redactor", "Span"]

_IDENTIFIER = re.compile(r"[a-z_][a-zA-Z\d_.-]*")
_TRIMMED = re.compile(r"\w(.*[\w\u0300-\u036f])?", re.S)


class Redactor:
    """For one conversation. Let it learn all that is known before it redacts anything."""

    def __init__(self, patterns: Mapping[str, str] = MappingProxyType({})) -> None:
        self._custom = forms.Custom(patterns)
        self._known = Known()
        self._placeholders: dict[str, str] = {}
        self._recognised: dict[str, list[tuple[int, int, str]]] = {}
        self._counts: Counter[str] = Counter()

    def learn(self, value: Any, schema: Json | None = None) -> None:
        """Remembers the personal fields of a JSON value, to find them wherever they reappear."""
        for text, kind in _personal(value, Field.top(schema)):
            self.learn_as(text, kind)

    def learn_as(self, value: str, kind: str) -> None:
        self._known.add(value, kind)

    def spans(self, text: str) -> list[Span]:
        """In order, and never overlapping."""
        return self._spans(text, recognise=True)

    def text(self, text: str) -> str:
        return self.replace(text, self.spans(text))

    def json(self, value: Any, schema: Json | None = None) -> Any:
        """A redacted copy. The value's own personal fields are learnt first."""
        self.learn(value, schema)
        return self._redacted(value, Field.top(schema))

    def replace(self, text: str, spans: list[Span]) -> str:
        pieces, position = [], 0
        for start, end, kind in spans:
            pieces += [text[position:start], self._placeholder(text[start:end], kind)]
            position = end
        return "".join(pieces) + text[position:]

    def _spans(self, text: str, recognise: bool) -> list[Span]:
        found = merge([*self._known.find(text), *self._custom.find(text), *forms.find(text)])
        guessed = self._guessed(text, found) if recognise else []
        return _join_names(text, merge([*found, *guessed]))

    def _guessed(self, text: str, found: list[Span]) -> Iterator[Span]:
        """The recogniser's spans, less whatever is certainly of another kind, such as the name in an email address."""
        if text not in self._recognised:
            self._recognised[text] = list(recogniser.find(text))
        free = bytearray(b"\1" * len(text))
        for start, end, kind in found:
            if kind not in recogniser.KINDS:
                free[start:end] = bytes(end - start)
        for start, end, kind in self._recognised[text]:
            for part in re.finditer(rb"\x01+", free[start:end]):
                if words := _TRIMMED.search(text, start + part.start(), start + part.end()):
                    yield Span(*words.span(), kind)

    def _placeholder(self, value: str, kind: str) -> str:
        key = normalise(value) or value
        if key not in self._placeholders:
            label = re.sub(r"\W+", "_", kind).upper()
            self._counts[label] += 1
            self._placeholders[key] = f"[{label}_{self._counts[label]}]"
        return self._placeholders[key]

    def _redacted(self, value: Any, field: Field) -> Any:
        if isinstance(value, dict):
            return self._redacted_record(value, field)
        if isinstance(value, list | tuple):
            element = field.element()
            return [self._redacted(item, element) for item in value]
        if value is None or isinstance(value, bool) or value == "":
            return value
        text = str(value)
        if inner := _parsed(text):
            return json.dumps(self._redacted(inner, field), ensure_ascii=False)
        kind = _kind(text, field)
        if kind:
            return self._placeholder(text, kind)
        spans = merge(self._known.find(text)) if kind == PUBLIC else self._spans(text, recognise=isinstance(value, str))
        return self.replace(text, spans) if spans else value

    def _redacted_record(self, value: Json, field: Field) -> Json:
        record: Json = {}
        seen: Counter[str] = Counter()
        for key, item, member in field.members(value):
            name = self.replace(str(key), self._spans(str(key), recognise=not _IDENTIFIER.fullmatch(str(key))))
            seen[name] += 1  # Two spellings of one value get the same placeholder.
            record[name if seen[name] == 1 else f"{name} ({seen[name]})"] = self._redacted(item, member)
        return record


def _kind(text: str, field: Field) -> str | None:
    kind = field.kind()
    return field.reference() if kind is None and re.fullmatch(r"(?=\D*\d)\S+", text) else kind


def _personal(value: Any, field: Field) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for _, item, member in field.members(value):
            yield from _personal(item, member)
    elif isinstance(value, list | tuple):
        element = field.element()
        for item in value:
            yield from _personal(item, element)
    elif isinstance(value, str) and (inner := _parsed(value)):
        yield from _personal(inner, field)
    elif value is not None and not isinstance(value, bool) and (kind := _kind(str(value), field)):
        yield str(value), kind


def _parsed(text: str) -> Any:
    """Many tools return their JSON as text."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _join_names(text: str, spans: list[Span]) -> list[Span]:
    """A first and a last name that stand together are one name."""
    joined: list[Span] = []
    for span in spans:
        if joined and span.kind == joined[-1].kind == "name" and text[joined[-1].end : span.start] in (" ", "-"):
            joined[-1] = joined[-1]._replace(end=span.end)
        else:
            joined.append(span)
    return joined
