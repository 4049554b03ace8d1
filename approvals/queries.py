"""What is waiting for staff. Each function makes a fixed number of queries."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from constal.lib.errors import NotFound
from constal.sdk.values import Json
from constal.tenants.models import Role
from runs import effects, queries, sessions, waits
from runs.models import Handoff, Wait
from runs.queries import Page, Preview
from runs.sessions import OpenSession

_SETTLEMENTS = Q(kind=Wait.Kind.SETTLEMENT)


def _open_waits(tenant: str) -> QuerySet[Wait]:
    return Wait.of(tenant).filter(status="open", audience__in=Role.values)


def counts(tenant: str) -> dict[str, int]:
    waiting = _open_waits(tenant).aggregate(
        approvals=Count("id", filter=~_SETTLEMENTS), unknown=Count("id", filter=_SETTLEMENTS)
    )
    return {"inbox": Handoff.of(tenant).filter(returned_at=None).count(), **waiting}


@dataclass(frozen=True)
class OpenHandoff:
    row: Handoff
    reason: str
    summary: str

    @classmethod
    def unseal(cls, session: OpenSession, row: Handoff) -> "OpenHandoff":
        content = session.key.open(row.sealed, row.id)
        return cls(row, content["reason"], content["summary"])


def handoff_queues(tenant: str) -> dict[str, int]:
    """How many open handoffs each named queue has."""
    rows = Handoff.of(tenant).filter(returned_at=None).exclude(queue="")
    return dict(rows.values_list("queue").annotate(Count("id")).order_by("queue"))


def _escalated_first(tenant: str, rows: QuerySet[Handoff], after: str) -> Page[Handoff]:
    others = rows.filter(escalated_at=None)
    if after and Handoff.of(tenant).filter(id=after, escalated_at=None).exists():
        return queries.page_of(others, after, oldest_first=True)
    escalated = queries.page_of(rows.exclude(escalated_at=None), after, oldest_first=True)
    rest = queries.page_of(others, oldest_first=True)
    items = [*escalated.items, *rest.items]
    more = escalated.next or rest.next or len(items) > queries.PAGE
    return Page(items[: queries.PAGE], items[queries.PAGE - 1].id if more else None)


def inbox(tenant: str, after: str = "", queue: str = "") -> Page[tuple[Preview, OpenHandoff]]:
    """Open handoffs, of one queue or of all: the escalated ones, then the rest, each by longest wait."""
    rows = Handoff.of(tenant).filter(returned_at=None).select_related("assignee__user")
    page = _escalated_first(tenant, rows.filter(queue=queue) if queue else rows, after)
    found = queries.previews(tenant, [row.session_id for row in page.items])
    return page.join("session_id", found, lambda row, preview: (preview, OpenHandoff.unseal(preview.session, row)))


def latest_handoff(session: OpenSession) -> OpenHandoff | None:
    rows = Handoff.of(session.tenant).filter(session_id=session.id).select_related("assignee__user")
    row = rows.order_by("-created_at").first()
    return OpenHandoff.unseal(session, row) if row else None


@dataclass(frozen=True)
class OpenWait:
    row: Wait
    session: OpenSession
    content: Json

    @property
    def answer(self) -> Any:
        return queries.answer_to(self.session, self.row)


def _queue(tenant: str, which: Q, after: str) -> Page[OpenWait]:
    page = queries.page_of(_open_waits(tenant).filter(which), after, oldest_first=True)
    opened = queries.open_sessions(tenant, (row.session_id for row in page.items))
    return page.join("session_id", opened, lambda row, session: OpenWait(row, session, waits.content(session, row)))


def approvals(tenant: str, after: str = "") -> Page[OpenWait]:
    """Calls to approve and agents' questions, oldest first. Those that have been escalated head the first page."""
    # The mark is sealed, but only a call whose first approval expired can carry it.
    expired = Wait.of(tenant).filter(session=OuterRef("session"), subject=OuterRef("subject"), status="expired")
    again = _queue(tenant, Q(Exists(expired), kind=Wait.Kind.APPROVAL), "").items
    escalated = [wait for wait in again if wait.content.get("escalated")]
    rest = _queue(tenant, ~_SETTLEMENTS & ~Q(id__in=[wait.row.id for wait in escalated]), after)
    return rest if after else Page([*escalated, *rest.items], rest.next)


def unknown_outcomes(tenant: str, after: str = "") -> Page[OpenWait]:
    return _queue(tenant, _SETTLEMENTS, after)


def waits_in(session: OpenSession) -> list[OpenWait]:
    return _queue(session.tenant, Q(session_id=session.id), "").items


def wait(tenant: str, wait_id: str) -> OpenWait:
    """A wait for staff, open or closed."""
    row = Wait.of(tenant).filter(id=wait_id, audience__in=Role.values).select_related("answered_by__user").first()
    if row is None:
        raise NotFound("There is no such request.")
    session = sessions.load(tenant, row.session_id)
    return OpenWait(row, session, waits.content(session, row))


def attempts(settlement: OpenWait) -> list[Json]:
    """How each attempt at the write ended. One with no "outcome" never reported, and may still be in flight."""
    record = effects.load(settlement.session, settlement.row.subject)
    reports = {report["attempt"]: report for report in record.reports}
    return [reports.get(number, {"attempt": number}) for number in range(1, record.attempts + 1)]
