import csv
import io
import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from datetime import date
from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from approvals.sight import Sight
from constal.console import audit_rows, pages
from constal.lib.errors import Invalid
from constal.tenants import actions, queries
from constal.tenants.models import Member

_COLUMNS = ("entry", "time", "who", "email", "action", "about", "subject", "detail")
_BATCH = 1000
# A spreadsheet set to split at semicolons starts a cell after each one, inside quotes too.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-+=@\uff0b\uff0d\uff1d\uff20])")


def _day(request: HttpRequest, name: str) -> date | None:
    try:
        return date.fromisoformat(text) if (text := request.GET.get(name)) else None
    except ValueError:
        raise Invalid("A date reads as in 2030-12-31.") from None


def _wanted(request: HttpRequest) -> queries.AuditFilter:
    member = pages.position(request, "member")
    return queries.AuditFilter(request.GET.get("action", ""), member, _day(request, "since"), _day(request, "until"))


@pages.staff("GET")
def show(request: HttpRequest, member: Member) -> HttpResponse:
    wanted = _wanted(request)
    listed = queries.audit_log(member, wanted, pages.position(request, "after"))
    reasons = Sight(member).reasons(listed.items)
    rows = audit_rows.describe(member.tenant_id, listed.items)
    return pages.page(
        request,
        member,
        "access/audit",
        "settings",
        wanted=wanted,
        listed=listed,
        rows=[replace(row, reason=reasons.get(row.entry.pk, "")) for row in rows],
        actors=queries.actors(member),
        actions=[(action.partition(".")[0], action) for action in queries.audited_actions(member)],
    )


@pages.staff("GET")
def export(request: HttpRequest, member: Member) -> Any:
    """Streamed a batch at a time. The first is read here, so that a refusal is still a page."""
    wanted = _wanted(request)

    def batch(after: int | None) -> tuple[str, int | None]:
        listed = queries.audit_log(member, wanted, after, _BATCH)
        return _csv(map(_cells, audit_rows.describe(member.tenant_id, listed.items))), listed.next

    async def lines(text: str, after: int | None) -> AsyncIterator[str]:
        yield "\ufeff" + _csv([_COLUMNS]) + text  # Without the mark, Excel does not read it as UTF-8.
        while after:
            text, after = await sync_to_async(batch)(after)
            yield text

    first = batch(None)
    actions.audit(member.tenant_id, member, "audit.exported", "")
    headers = {"Content-Disposition": f'attachment; filename="audit-{member.tenant_id}.csv"'}
    return StreamingHttpResponse(lines(*first), "text/csv; charset=utf-8", headers=headers)


def _cells(row: audit_rows.Row) -> Iterable[str]:
    entry = row.entry
    time = entry.at.isoformat(timespec="seconds")
    return str(entry.pk), time, row.who, row.email, entry.action, row.about, entry.subject, entry.detail


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_FORMULA.sub(r"\1'", cell) for cell in row] for row in rows)
    return text.getvalue()
