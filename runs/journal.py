"""A run's journal as it is stored.

A step ends in one final entry, its result. Before that it may leave notes: a decision, a wait, an intent.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from constal.lib.sealing import Key, Sealed
from constal.sdk.values import Json
from runs.models import JournalEntry
from runs.sessions import OpenSession


@dataclass(frozen=True)
class Entry:
    seq: int
    kind: str
    step: str
    digest: str
    """Of the step's arguments. It is compared on replay, and is no part of the step's identity."""
    final: bool
    data: Json


def place(run: str, seq: int) -> str:
    return f"{run}:{seq}"


def unseal(key: Key, run: str, rows: Iterable[tuple[int, str, Sealed]]) -> list[Entry]:
    return [Entry(seq, kind, *key.open(sealed, place(run, seq))) for seq, kind, sealed in rows]


def read(session: OpenSession, run: str, after: int = 0, limit: int = 200) -> list[tuple[Entry, datetime]]:
    rows = list(JournalEntry.of(session.tenant).filter(run_id=run, seq__gt=after).order_by("seq")[:limit])
    entries = unseal(session.key, run, [(row.seq, row.kind, row.sealed) for row in rows])
    return [(entry, row.at) for entry, row in zip(entries, rows, strict=True)]
