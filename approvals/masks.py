"""One session's personal values, and the placeholders that stand for them."""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from constal.catalog import pinned
from constal.catalog.manifest import Operation
from constal.lib.sealing import Key
from constal.privacy.known import normalise
from constal.privacy.redaction import Redactor
from constal.sdk.values import Json
from runs.sessions import OpenSession

EVERYTHING: Json = {"x-personal": True}
_DETAIL = "personal"
"""The redactor's kind for a value that is personal, and of which nothing more is known."""
_STATES = {"status", "state", "type", "kind", "currency", "aud", "iss", "exp", "iat", "nbf"}
"""Such values are everyday words, so they are hidden in their own field and not looked for in text."""
_ORDERS = re.compile("order|reservation|booking|invoice|shipment|purchase|refund", re.IGNORECASE)
_AMOUNT = re.compile(r"[$€£]?(\d[\d,]{0,12}\.\d\d?|[1-9]\d\d)")
_PAYLOADS = ("value", "result", "output")


class Mask(Redactor):
    """Placeholders are numbered as the session's history is read, so every process gives the same numbers.

    A value that is met only while a page is drawn gets a number from its digest, which disturbs no other.
    """

    def __init__(self, session: OpenSession, patterns: Mapping[str, str]) -> None:
        super().__init__(patterns)
        self.lock = threading.RLock()
        self._salt = Key(bytes.fromhex(session.key.digest("placeholders")))
        self._numbered: dict[str, str] = {}
        self._last: Counter[str] = Counter()
        self._reading = False
        principal = session.principal
        with self.reading():
            self.learn(principal.claims)
            self.learn({"customer_id": principal.customer, "user_id": principal.id})
            self._learn_all(principal.claims)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self.lock:
            self._reading = True
            try:
                yield
            finally:
                self._reading = False

    def learn_as(self, value: str, kind: str) -> None:
        if self._reading:
            placeholder = self._placeholder(value, kind)
            for word in value.split() if kind == "name" else ():
                self._numbered.setdefault(normalise(word), placeholder)
        if self._reading or kind != _DETAIL:
            super().learn_as(value, kind)
            super().learn_as(_as_written(value), kind)

    def hide(self, value: str, kind: str = _DETAIL) -> str:
        return value and self._placeholder(value, kind)

    def _placeholder(self, value: str, kind: str) -> str:
        key = normalise(_as_written(value)) or value
        if key in self._numbered:
            return self._numbered[key]
        label = "DETAIL" if kind == _DETAIL else re.sub(r"\W+", "_", kind).upper()
        if not self._reading:
            return f"[{label}_{10_000 + int(self._salt.digest(key), 16) % 90_000}]"
        self._last[label] += 1
        return self._numbered.setdefault(key, f"[{label}_{self._last[label]}]")

    def read_input(self, value: Any) -> None:
        self._read_text(value) if isinstance(value, str) else self.learn(value)

    def read_step(self, deployment: int, kind: str, data: Json) -> None:
        """A journal entry."""
        for name, value, schema in payloads(deployment, kind, data).values():
            self.learn({name: value}, {key: part for key, part in schema.items() if key not in EVERYTHING})
            if "x-personal" in schema:
                self.learn(_without_states({name: value}), schema)
        self.learn(data.get("state"))

    def read_line(self, kind: str, data: Json) -> None:
        """A ledger entry."""
        if kind == "fact":
            self.learn(data)
        elif kind in ("confirmation", "form", "receipt"):
            self._learn_all(data.get("arguments"))
            self._learn_all([row["value"] for row in data.get("fields", ())])
        if kind in ("message", "fact", "receipt") and isinstance(data.get("text"), str):
            self._read_text(data["text"])

    def _learn_all(self, value: Any) -> None:
        self.learn(_without_states(value), EVERYTHING)

    def _read_text(self, text: str) -> None:
        """What its context gives away here is then found where it stands alone."""
        for start, end, kind in self.spans(text):
            self.learn_as(text[start:end], kind)


def _as_written(value: str) -> str:
    """A tool's 642 or 642.0 is a reply's $642.00."""
    amount = _AMOUNT.fullmatch(value)
    return f"{float(amount[1].replace(',', '')):.2f}" if amount else value


def _without_states(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_states(item) for name, item in value.items() if name not in _STATES}
    return [_without_states(item) for item in value] if isinstance(value, list) else value


Payload = tuple[str, Any, Json]
"""What a value is about, the value, and the schema of `{about: value}`."""


def payloads(deployment: int, kind: str, data: Json) -> dict[tuple[str, ...], Payload]:
    """What a journal entry holds from a service, an agent's code or a form, by its path in the entry."""
    name = str(data.get("operation") or data.get("name") or "")
    operation = _operation(deployment, name, data.get("crn")) if "operation" in data else None
    form = kind == "answer" and data.get("audience") == "customer"
    whole = form or kind in ("outcome", "reconciliation", "settlement", "tool")
    found: dict[tuple[str, ...], Payload] = {
        (key,): _result(name, data[key], operation, whole=whole) for key in _PAYLOADS if key in data
    }
    if "arguments" in data:
        written = operation is None or operation.writes
        found["arguments",] = _about("", data["arguments"], operation.arguments if operation else {}, whole=written)
    for key, value in (data.get("lookups") or {}).items():
        lookup = pinned.load(deployment).spec.policy.lookups.get(key)
        read = _operation(deployment, lookup.operation, None) if lookup else None
        found["lookups", key] = _result(lookup.operation if lookup else key, value, read, whole=read is None)
    return found


def _operation(deployment: int, qualified: str, crn: str | None) -> Operation | None:
    revision, (binding, _, name) = pinned.load(deployment), qualified.partition(".")
    spec = revision.spec.bindings.get(binding)
    bound = [revision.resources[target.resource] for target in (spec.targets if spec else ())]
    found = (each.spec.operations.get(name) for each in bound if crn in (None, each.crn))
    return next(filter(None, found), None)


def _result(name: str, value: Any, operation: Operation | None, *, whole: bool) -> Payload:
    """All that is read under the customer's identity, or about an order, is theirs."""
    theirs = bool(_ORDERS.search(name)) or (operation is not None and (operation.personal or operation.writes))
    words = name.split(".")
    noun = words[-2] if len(words) > 2 else words[-1]
    return _about(noun, value, operation.output if operation else {}, whole=whole or theirs)


def _about(noun: str, value: Any, schema: Json, *, whole: bool) -> Payload:
    definitions = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return noun, value, definitions | {"properties": {noun: schema}} | (EVERYTHING if whole else {})
