from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from approvals import actions, queries
from approvals.sight import Sight
from constal.console import pages
from constal.console.answers import AnswerForm
from constal.tenants.models import Member
from runs.models import Wait
from runs.queries import Page


@pages.staff("GET")
def show(request: HttpRequest, member: Member, section: str, wait_id: str | None = None) -> HttpResponse:
    """The queue of approvals or of unknown outcomes, with one of them open beside it."""
    opened = _opened(member, wait_id) if wait_id else {}
    listing = queries.unknown_outcomes if section == "unknown" else queries.approvals
    page = listing(member.tenant_id, pages.identifier(request, "after"))
    listed = Page(Sight(member).waits(page.items), page.next)
    return pages.page(request, member, "waits", section, listed=listed, **opened)


def _opened(member: Member, wait_id: str) -> dict[str, Any]:
    wait = queries.wait(member.tenant_id, wait_id)
    sight = Sight(member)
    seen = sight.wait(wait)
    return {
        "wait": seen,
        "own": actions.is_own(member, wait.session.principal),
        "session": seen.session,
        "form": AnswerForm.of(wait.content["schema"]) if sight.may_decide(wait) else None,
        "attempts": seen.attempts,
    }


@pages.staff("POST")
def answer(request: HttpRequest, member: Member, wait_id: str) -> HttpResponse:
    wait = queries.wait(member.tenant_id, wait_id)
    actions.require(member, wait.row.audience)
    actions.answer(member, wait_id, AnswerForm.of(wait.content["schema"]).read(request.POST))
    section = "unknown" if wait.row.kind == Wait.Kind.SETTLEMENT else "approvals"
    return pages.done(request, reverse(f"console:{section}", args=[wait_id]))
