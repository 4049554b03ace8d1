"""Keeping each session's mask up with its history, in a fixed number of queries and a bounded amount of work."""

import heapq
import json
import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import OuterRef, Q, Subquery

from approvals.masks import Mask
from constal.catalog.manifest import Manifest
from constal.catalog.models import Change
from constal.sdk.values import Json
from runs import journal, ledger
from runs.models import JournalEntry, LedgerEntry, Run, Session
from runs.sessions import OpenSession

logger = logging.getLogger(__name__)
ENTRIES, CHARACTERS = 3000, 500_000
"""The most that one look reads. The next look goes on from there."""
_SESSIONS, _KEPT = 256, 32_000_000
"""The most sessions, and characters of them, that a process remembers."""
_STEPS = ("call", "decision", "tool", "step", "answer", "outcome", "reconciliation", "settlement", "child", "state")
_LEDGER, _NOT_BEGUN = "", -1


@dataclass
class Learnt:
    mask: Mask
    basis: object
    """The identity and the patterns that it began from."""
    read: dict[str, int] = field(default_factory=dict)
    """The last position read in the ledger, and in each run. A run's input is its position 0."""
    size: int = 0
    broken: bool = False
    drawn: dict[str, Any] = field(default_factory=dict)
    """Redacted copies, for live refreshes. Anything newly learnt empties it."""
    drawn_size: int = 0

    def position(self, stream: str) -> int:
        return self.read.get(stream, _NOT_BEGUN if stream else 0)

    def drop_copies(self) -> None:
        self.drawn, self.drawn_size = {}, 0


_cache: OrderedDict[str, Learnt] = OrderedDict()
_lock = threading.Lock()


def forget_erased() -> None:
    """Another process may have erased them, so every look begins with this."""
    with _lock:
        held = list(_cache)
    erased = list(Session.unscoped.filter(id__in=held or [""], erased_at__isnull=False).values_list("id", flat=True))
    with _lock:
        for session in erased:
            _cache.pop(session, None)


def remembered() -> list[str]:
    with _lock:
        return list(_cache)


@lru_cache(maxsize=256)
def _patterns_in(tenant: str, change: int | None) -> Mapping[str, str]:
    stored = Change.of(tenant).filter(id=change or 0).values_list("manifest_json", flat=True).first()
    return Manifest.model_validate_json(stored).privacy.patterns if stored else {}


def _recall(session: OpenSession, patterns: Mapping[str, str]) -> Learnt:
    basis = (session.principal.claims, patterns)
    with _lock:
        if session.id not in _cache or _cache[session.id].basis != basis:
            _cache[session.id] = Learnt(Mask(session, patterns), basis)
        _cache.move_to_end(session.id)
        return _cache[session.id]


def _trim() -> None:
    with _lock:
        size = sum(each.size + each.drawn_size for each in _cache.values())
        while len(_cache) > _SESSIONS or size > _KEPT:
            _, oldest = _cache.popitem(last=False)
            size -= oldest.size + oldest.drawn_size


def catch_up(tenant: str, sessions: Iterable[OpenSession], *, wholly: bool = False) -> dict[str, Learnt]:
    """Those whose history has all been read. Call it after reading what is to be shown, which it then covers."""
    opened = {session.id: session for session in sessions}
    if not opened:
        return {}
    forget_erased()
    live = Change.of(tenant).exclude(number=None).order_by("-number").values_list("id", flat=True).first()
    learnt = {name: _recall(session, _patterns_in(tenant, live)) for name, session in opened.items()}
    ends = _ends(tenant, list(opened))

    def behind() -> list[tuple[str, str, int]]:
        positions = ((name, stream, learnt[name].position(stream), end) for name, stream, end in ends)
        return [(name, stream, at) for name, stream, at, end in positions if at < end and not learnt[name].broken]

    _read(tenant, behind(), opened, learnt)
    while wholly and _read(tenant, behind(), opened, learnt):
        pass
    _trim()
    unread = {name for name, _, _ in behind()}
    return {name: each for name, each in learnt.items() if name not in unread and not each.broken}


def _ends(tenant: str, sessions: list[str]) -> list[tuple[str, str, int]]:
    last = JournalEntry.unscoped.filter(run=OuterRef("id"), kind__in=_STEPS).order_by("-seq").values("seq")[:1]
    runs = Run.of(tenant).filter(session_id__in=sessions).annotate(last=Subquery(last))
    ledgers = Session.of(tenant).filter(id__in=sessions).values_list("id", "position")
    return [
        *((session, _LEDGER, end) for session, end in ledgers),
        *((session, run, end or 0) for session, run, end in runs.values_list("session_id", "id", "last")),
    ]


class _Row(NamedTuple):
    at: datetime
    session: str
    stream: str
    seq: int
    kind: str
    sealed: bytes
    deployment: int = 0


def _history(tenant: str, behind: list[tuple[str, str, int]]) -> Iterator[_Row]:
    """In order of time, so that what is added later cannot renumber what came before."""
    in_ledgers, in_runs = Q(session_id=""), Q(run_id="")
    begun: dict[int, list[str]] = {}
    for session, stream, position in behind:
        if stream == _LEDGER:
            in_ledgers |= Q(session_id=session, seq__gt=position)
        else:
            begun.setdefault(position, []).append(stream)
    for position, names in begun.items():
        in_runs |= Q(run_id__in=names, seq__gt=position)
    lines = LedgerEntry.of(tenant).filter(in_ledgers).order_by("at", "seq")
    runs = Run.of(tenant).filter(id__in=begun.get(_NOT_BEGUN, [""])).order_by("created_at", "id")
    steps = JournalEntry.of(tenant).filter(in_runs, kind__in=_STEPS).order_by("at", "run_id", "seq")

    def fetched(rows: Any, make: Callable[..., _Row], *columns: str) -> Iterator[_Row]:
        return (make(*row) for row in rows.values_list(*columns)[:ENTRIES].iterator(100))

    return heapq.merge(
        fetched(
            lines, lambda at, name, *rest: _Row(at, name, _LEDGER, *rest), "at", "session", "seq", "kind", "sealed"
        ),
        fetched(
            runs,
            lambda at, name, run, sealed: _Row(at, name, run, 0, "", sealed),
            "created_at",
            "session",
            "id",
            "sealed_input",
        ),
        fetched(steps, _Row, "at", "run__session", "run", "seq", "kind", "sealed", "run__deployment"),
        key=lambda row: row.at,
    )


def _read(
    tenant: str, behind: list[tuple[str, str, int]], opened: dict[str, OpenSession], learnt: dict[str, Learnt]
) -> bool:
    """Returns whether there was anything to read."""
    spent = 0
    for row in islice(_history(tenant, behind), ENTRIES) if behind else ():
        each = learnt[row.session]
        with each.mask.reading():
            size = _take(each, opened[row.session], row) if row.seq > each.position(row.stream) else 0
        if (spent := spent + size + 1) > CHARACTERS:
            break
    return spent > 0


def _take(learnt: Learnt, session: OpenSession, row: _Row) -> int:
    size = len(row.sealed)
    try:
        if row.stream == _LEDGER:
            learnt.mask.read_line(row.kind, session.key.open(row.sealed, ledger.place(row.seq)))
        elif row.seq == 0:
            learnt.mask.read_input(session.key.open(row.sealed, f"{row.stream}:input")["input"])
        else:
            [entry] = journal.unseal(session.key, row.stream, [(row.seq, row.kind, row.sealed)])
            data: Json = {name: value for name, value in entry.data.items() if name != "evidence"}
            learnt.mask.read_step(row.deployment, row.kind, data)
            size = len(json.dumps(data))
    except Exception:
        # What it held could stand anywhere else in the session.
        logger.exception("Session %s cannot be redacted, so it is withheld.", session.id)
        learnt.broken = True
    learnt.read[row.stream] = row.seq
    learnt.size += size
    learnt.drop_copies()
    return size
