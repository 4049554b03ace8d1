"""A conversation's rolling summary. It is quoted from the ledger, so it costs no model call and invents nothing."""

import re

from constal.sdk.values import Json
from runs import store
from runs.sessions import OpenSession

EVERY = 24
"""Ledger positions between summaries. Each folds what came since into the last, and keeps a bounded part."""
_KEPT = {"opened_with": 1, "asked": 6, "done": 6, "mentioned": 16}
_LABELS = {"opened_with": "It began with", "asked": "The customer wrote", "done": "Done", "mentioned": "Mentioned"}
_IDENTIFIER = re.compile(r"(?<![\w$€£.-])#?(?=[\w-]{0,30}\d)[A-Za-z0-9][\w-]{3,30}(?![\w-]|\.\d)")


def place(seq: int) -> str:
    return f"ledger:{seq}"


def clipped(text: str, length: int = 160) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def fold(session: OpenSession, position: int) -> Json:
    summary: Json = {name: [] for name in _KEPT}
    since = []
    for seq, kind, sealed in store.latest_entries(session.id, ("message", "receipt", "summary"), position, EVERY + 1):
        data = session.key.open(sealed, place(seq))
        if kind == "summary":
            summary = data
            break
        since.append((kind, data))
    for kind, data in reversed(since):
        if kind == "receipt":
            summary["done"].append(clipped(data["text"]))
        elif data["role"] == "customer":
            summary["asked" if summary["opened_with"] else "opened_with"].append(f"“{clipped(data['text'], 120)}”")
            found = _IDENTIFIER.findall(data["text"])
            summary["mentioned"] = [
                *(name for name in summary["mentioned"] if name not in found),
                *dict.fromkeys(found),
            ]
    return {name: summary[name][-count:] for name, count in _KEPT.items()}


def as_text(summary: Json) -> str:
    return "\n".join(f"{label}: {' · '.join(summary[name])}" for name, label in _LABELS.items() if summary[name])


def latest(session: OpenSession, position: int) -> str:
    rows = store.latest_entries(session.id, ("summary",), position, 1)
    return as_text(session.key.open(rows[0][2], place(rows[0][0]))) if rows else ""
