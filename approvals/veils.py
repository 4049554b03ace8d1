"""Redacted copies of a session's records. Only fields that are known to be the runtime's own pass unread."""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from approvals import masks
from approvals.learning import CHARACTERS, Learnt
from approvals.masks import EVERYTHING, Mask
from constal.sdk.values import Json, Principal
from constal.tenants.models import Role
from runs import journal

logger = logging.getLogger(__name__)
WITHHELD = "[WITHHELD]"
_COPIES = 4_000_000
_OWN = {
    *("kind", "role", "status", "then", "outcome", "finding", "audience", "error", "rule", "policy", "escalate_to"),
    *("crn", "credential", "effect", "wait", "child", "agent", "version", "key", "after", "deadline", "at"),
    *("model", "usage", "spent", "tools", "locked", "disposition", "trigger"),
}
_RECORDS = {"approval", "reply", "view", "ending", "tool_calls"}
"""The runtime's own records within a record."""
_DATA = {"value", "result", "output", "state"}
_CUT_WORD = re.compile(r"(?<!\S)[^\s…]++…")
_TICKET = re.compile("C-[0-9A-F]{8}")
_MENTIONED = "Mentioned: "


@dataclass
class Allowance:
    """The characters that may still be redacted for one look."""

    left: float = 2 * CHARACTERS


class Veil:
    """This one hides nothing."""

    hides = False

    def principal(self, principal: Principal) -> Principal:
        return principal

    def value(self, value: Any) -> Any:
        """Text, or JSON whose fields' names say what is personal."""
        return value

    def everything(self, value: Any) -> Any:
        return value

    def summary(self, text: str) -> str:
        return text

    def record(self, data: Json) -> Json:
        """One of the runtime's own, such as a wait's question or a run's result."""
        return data

    def line(self, kind: str, data: Json) -> Json:
        return data

    def step(self, deployment: int, entry: journal.Entry) -> journal.Entry:
        return entry


class Redacting(Veil):
    """Without what has been learnt of the whole session, or past the allowance, it withholds each value whole."""

    hides = True

    def __init__(self, learnt: Learnt | None, allowance: Allowance) -> None:
        self._learnt, self._allowance = learnt, allowance

    def _drawn(self, how: object, value: Any, draw: Callable[[Mask], Any]) -> Any:
        if value is None or isinstance(value, bool) or value in ("", [], {}):
            return value
        if learnt := self._learnt:
            key = json.dumps([how, value])
            with learnt.mask.lock:
                if key not in learnt.drawn and self._allowance.left > 0:
                    self._allowance.left -= len(key)
                    _draw(learnt, key, draw)
                if key in learnt.drawn:
                    return learnt.drawn[key]
        return {"withheld": WITHHELD} if isinstance(value, dict) else [] if isinstance(value, list) else WITHHELD

    def _hidden(self, text: str, kind: str = "personal") -> str:
        return str(self._drawn(kind, text, lambda mask: mask.hide(text, kind)))

    def principal(self, principal: Principal) -> Principal:
        customer, own = (name and self._hidden(name, "user_id") for name in (principal.customer, principal.id))
        return replace(principal, customer=customer, id=own, claims=self.everything(principal.claims))

    def value(self, value: Any) -> Any:
        return self._drawn(None, value, lambda mask: mask.text(value) if isinstance(value, str) else mask.json(value))

    def everything(self, value: Any) -> Any:
        return self._drawn(True, value, lambda mask: mask.json(value, EVERYTHING))

    def summary(self, text: str) -> str:
        """It cuts quotations short and lists numbers out of their context, where no detector would know them."""

        def redacted(line: str) -> str:
            if line.startswith(_MENTIONED):
                return _MENTIONED + " · ".join(map(self._hidden, line.removeprefix(_MENTIONED).split(" · ")))
            return str(self.value(_CUT_WORD.sub("…", line)))

        return "\n".join(map(redacted, text.splitlines()))

    def record(self, data: Json) -> Json:
        return {name: self._field(name, value, data) for name, value in data.items()}

    def _field(self, name: str, value: Any, record: Json) -> Any:
        if name in _DATA:
            return self.everything(value) if "outcome" in record else self.value(value)
        if name in _OWN or isinstance(value, int | float) or _is_ours(name, record):
            return value
        if name == "fields":
            return [{"label": self.value(row["label"]), "value": self._hidden(row["value"])} for row in value]
        if name == "references":
            return [each if _TICKET.fullmatch(each) else self.value(each) for each in value]
        if name == "arguments":
            return self.everything(value)
        if name == "evidence" and isinstance(value, dict):
            shown = self.everything if "arguments" in record else self.value
            return {key: WITHHELD if key == "screenshot" else shown(item) for key, item in value.items()}
        if name in _RECORDS and isinstance(value, dict | list):
            return self.record(value) if isinstance(value, dict) else [self.record(item) for item in value]
        return self.value(value)

    def line(self, kind: str, data: Json) -> Json:
        if kind == "handoff":
            return data
        if kind == "fact":
            return dict(self.value(data))
        if kind == "summary":
            shown = {"mentioned": self._hidden}
            return {name: list(map(shown.get(name, self.summary), items)) for name, items in data.items()}
        return self.record(data)

    def step(self, deployment: int, entry: journal.Entry) -> journal.Entry:
        found = masks.payloads(deployment, entry.kind, entry.data)
        apart = {path[0] for path in found}
        data: Json = {
            name: {} if name in apart else self._field(name, value, entry.data) for name, value in entry.data.items()
        }
        for path, payload in found.items():
            (data[path[0]] if path[1:] else data)[path[-1]] = self._payload(*payload)
        return replace(entry, step=self.value(entry.step), digest="", data=data)

    def _payload(self, noun: str, value: Any, schema: Json) -> Any:
        how = hash(json.dumps(schema))
        return self._drawn(how, value, lambda mask: next(iter(mask.json({noun: value}, schema).values())))


def _is_ours(name: str, record: Json) -> bool:
    """The names of staff, of runs, and of operations that exist."""
    if name == "operation":
        return "crn" in record or "fields" in record
    if name == "to":
        return bool(re.fullmatch("run_[0-9a-f]+", str(record[name])))
    if name == "by":
        return record.get("role") in Role.values or "happened" in record
    return name == "name" and record.get("role") == "staff"


def _draw(learnt: Learnt, key: str, draw: Callable[[Mask], Any]) -> None:
    if learnt.drawn_size > _COPIES:
        learnt.drop_copies()
    try:
        learnt.drawn[key] = draw(learnt.mask)
        learnt.drawn_size += 2 * len(key)
    except Exception:
        logger.exception("A value cannot be redacted, so it is withheld.")
