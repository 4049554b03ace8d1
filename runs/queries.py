"""Reading sessions and runs for people. Each function makes a fixed number of queries."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from cryptography.exceptions import InvalidTag
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from constal.lib.errors import NotFound
from constal.sdk.values import Json
from runs import endings, journal, ledger, sessions, store
from runs.models import LedgerEntry, Run, Session, Wait
from runs.sessions import OpenSession

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
PAGE = 50
ENTRIES = 200
_NOT_LINES = ("wait_closed", "approval_closed", "summary")
"""Closings only tell a client to change a card that it has drawn, and a summary repeats what is above it."""


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None = None
    """The `after` that gives the following page."""

    def map(self, change: Callable[[T], U]) -> "Page[U]":
        return Page([change(item) for item in self.items], self.next)

    def join(self, column: str, found: Mapping[str, V], make: Callable[[T, V], U]) -> "Page[U]":
        """Pair each row with what was found for one of its columns. A row with nothing is left out."""
        keys = [getattr(row, column) for row in self.items]
        return Page(
            [make(row, found[key]) for row, key in zip(self.items, keys, strict=True) if key in found], self.next
        )


def page_of(rows: QuerySet[Any], after: str = "", *, oldest_first: bool = False) -> Page[Any]:
    """Pages follow the id of a row, not an offset, so a late one costs no more than the first and skips nothing."""
    beyond, sign = ("gt", "") if oldest_first else ("lt", "-")
    if after:
        moment = Subquery(rows.model.unscoped.filter(id=after).values("created_at"))
        rows = rows.filter(Q(**{f"created_at__{beyond}": moment}) | Q(**{f"id__{beyond}": after}))
        rows = rows.filter(**{f"created_at__{beyond}e": moment})
    found = list(rows.order_by(f"{sign}created_at", f"{sign}id")[: PAGE + 1])
    return Page(found[:PAGE], found[PAGE - 1].id if len(found) > PAGE else None)


def open_sessions(tenant: str, ids: Iterable[str]) -> dict[str, OpenSession]:
    """One that is erased, or whose key is damaged, is left out, so that it does not take a whole list with it."""
    wanted, opened = list(set(ids)), {}
    for row in store.read_sessions(wanted) if wanted else []:
        with suppress(InvalidTag, sessions.SessionErased):
            if row.tenant == tenant:
                opened[row.id] = sessions.unseal(row)
    return opened


@dataclass(frozen=True)
class Preview:
    session: OpenSession
    started_at: datetime
    last_message: Json | None


def previews(tenant: str, ids: Collection[str]) -> dict[str, Preview]:
    opened = open_sessions(tenant, ids)
    last = LedgerEntry.of(tenant).filter(session_id=OuterRef("id"), kind="message").order_by("-seq")[:1]
    rows = Session.of(tenant).filter(id__in=opened)
    rows = rows.annotate(seq=Subquery(last.values("seq")), sealed=Subquery(last.values("sealed")))
    return {
        name: Preview(opened[name], started_at, opened[name].key.open(sealed, ledger.place(seq)) if seq else None)
        for name, started_at, seq, sealed in rows.values_list("id", "created_at", "seq", "sealed")
    }


def conversations(tenant: str, after: str = "") -> Page[Preview]:
    page = page_of(Session.of(tenant).filter(channel__isnull=False, erased_at=None).only("id"), after)
    found = previews(tenant, [row.id for row in page.items])
    return page.join("id", found, lambda row, preview: preview)


@dataclass(frozen=True)
class Line:
    """A ledger entry. A card also has the status of its wait, and the answer."""

    entry: ledger.Entry
    status: str = ""
    answer: Any = None

    @property
    def citations(self) -> list[Json]:
        return self.entry.data.get("citations", []) if self.entry.kind == "message" else []


@dataclass(frozen=True)
class Thread:
    lines: list[Line]
    after: int
    earlier: int | None
    later: int | None


def thread(session: OpenSession, after: int | None = None) -> Thread:
    """The ledger past a position, or its latest entries. It has room to grow while somebody is reading it."""
    last = Session.of(session.tenant).values_list("position", flat=True).get(id=session.id)
    after = max(last - ENTRIES, 0) if after is None else min(after, last)
    entries = ledger.read(session, ledger.Audience.STAFF, after, 2 * ENTRIES)
    cards = {entry.seq: entry.data["wait"] for entry in entries if entry.kind in ("confirmation", "form")}
    waits = Wait.of(session.tenant).defer("sealed_question").in_bulk(cards.values())
    ends = {seq: (waits[wait].status, answer_to(session, waits[wait])) for seq, wait in cards.items() if wait in waits}
    lines = [Line(entry, *ends.get(entry.seq, ())) for entry in entries if entry.kind not in _NOT_LINES]
    later = entries[-1].seq if entries and entries[-1].seq < last else None
    return Thread(lines, after, max(after - ENTRIES, 0) if after else None, later)


def answer_to(session: OpenSession, wait: Wait) -> Any:
    return session.key.open(wait.sealed_answer, f"{wait.id}:answer") if wait.sealed_answer else None


def _latest_entries(session: OpenSession, which: Q, limit: int) -> list[ledger.Entry]:
    rows = LedgerEntry.of(session.tenant).filter(which, session_id=session.id).order_by("-seq")[:limit]
    return [
        ledger.Entry(row.seq, row.kind, row.at, session.key.open(row.sealed, ledger.place(row.seq))) for row in rows
    ]


def facts(session: OpenSession) -> list[ledger.Entry]:
    """The latest facts and receipts, newest first."""
    return _latest_entries(session, Q(kind__in=["fact", "receipt"]), PAGE)


@dataclass(frozen=True)
class OpenRun:
    row: Run
    session: OpenSession

    @property
    def input(self) -> Any:
        return self.session.key.open(self.row.sealed_input, f"{self.row.id}:input")["input"]

    @property
    def result(self) -> Json:
        return endings.result_of(self.session, self.row)


def runs(tenant: str, after: str = "", *, status: str = "", session: str = "") -> Page[OpenRun]:
    wanted = {name: value for name, value in {"status": status, "session_id": session}.items() if value}
    page = page_of(Run.of(tenant).filter(**wanted, session__erased_at=None), after)
    opened = open_sessions(tenant, (row.session_id for row in page.items))
    return page.join("session_id", opened, OpenRun)


def troubled_runs(tenant: str) -> dict[str, int]:
    """How many runs are parked, and how many have failed."""
    rows = Run.of(tenant).filter(status__in=[Run.Status.PARKED, Run.Status.FAILED], session__erased_at=None)
    return dict(rows.values_list("status").annotate(Count("id")))


def run(tenant: str, run_id: str) -> OpenRun:
    row = Run.of(tenant).filter(id=run_id).select_related("deployment", "queue").first()
    if row is None:
        raise NotFound("There is no such run.")
    return OpenRun(row, sessions.load(tenant, row.session_id))


def retry_of(found: OpenRun) -> str | None:
    """The id of the run that retries this one."""
    return Run.of(found.session.tenant).filter(retry_of=found.row).values_list("id", flat=True).first()


@dataclass(frozen=True)
class Recorded:
    """A journal entry, with the ledger entry that it appended, if any."""

    entry: journal.Entry
    at: datetime
    appended: Json | None


def journal_of(found: OpenRun, after: int = 0) -> Page[Recorded]:
    read = journal.read(found.session, found.row.id, after, ENTRIES + 1)
    positions = {entry.seq: entry.data["position"] for entry, _ in read if entry.data.get("position")}
    appended = {e.seq: e.data for e in _latest_entries(found.session, Q(seq__in=positions.values()), len(read))}
    items = [Recorded(entry, at, appended.get(positions.get(entry.seq, 0))) for entry, at in read[:ENTRIES]]
    return Page(items, str(items[-1].entry.seq) if len(read) > ENTRIES else None)
