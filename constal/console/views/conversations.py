from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from approvals import actions
from approvals import queries as work
from approvals.sight import Sight
from constal.console import pages
from constal.lib import ids
from constal.lib.errors import Invalid
from constal.sdk.values import Json
from constal.tenants.models import Member
from runs import queries, sessions

_MAX_EVENT_ID = 100


@pages.staff("GET")
def show(request: HttpRequest, member: Member, section: str, session_id: str | None = None) -> HttpResponse:
    """The inbox or the list of all conversations, with one of them open beside it."""
    opened = _opened(request, member, session_id) if session_id else {}
    return pages.page(request, member, "conversations", section, **_listed(request, member, section), **opened)


def _listed(request: HttpRequest, member: Member, section: str) -> dict[str, Any]:
    tenant, after, queue = member.tenant_id, pages.identifier(request, "after"), pages.label(request, "queue")
    if section != "inbox":
        return {"listed": Sight(member).previews(queries.conversations(tenant, after))}
    queues = ({queue: 0} if queue else {}) | work.handoff_queues(tenant)
    listed = Sight(member).inbox(work.inbox(tenant, after, queue))
    return {"listed": listed, "queue": queue, "queues": sorted(queues.items())}


def _opened(request: HttpRequest, member: Member, session_id: str) -> dict[str, Any]:
    session = sessions.load(member.tenant_id, session_id)
    thread = queries.thread(session, pages.position(request, "from"))
    handoff = work.latest_handoff(session)
    facts, waits = queries.facts(session), work.waits_in(session)
    runs = queries.runs(member.tenant_id, session=session.id)
    view = Sight(member).view(session)
    thread = view.thread(thread)
    return {
        "session": view.session,
        "thread": thread,
        "handoff": handoff and view.handoff(handoff),
        "held": handoff is not None and handoff.row.returned_at is None,
        "facts": [view.entry(fact) for fact in facts],
        "sources": _sources(thread),
        "waits": [view.wait(wait) for wait in waits],
        "runs": runs.map(view.run),
        "event_id": ids.new("event"),
    }


def _sources(thread: queries.Thread) -> list[Json]:
    cited = [item for line in thread.lines for item in line.citations]
    return list({str(item.get("source") or item.get("title")): item for item in cited}.values())


def _done(request: HttpRequest, session_id: str) -> HttpResponse:
    return pages.done(request, reverse("console:inbox", args=[session_id]))


@pages.staff("POST")
def claim(request: HttpRequest, member: Member, session_id: str) -> HttpResponse:
    actions.claim(member, session_id)
    return _done(request, session_id)


@pages.staff("POST")
def reply(request: HttpRequest, member: Member, session_id: str) -> HttpResponse:
    event_id = request.POST.get("event_id", "")
    if not 0 < len(event_id) <= _MAX_EVENT_ID:
        raise Invalid(f"A reply needs an event id of at most {_MAX_EVENT_ID} characters.")
    actions.reply(member, session_id, event_id, request.POST.get("text", "").replace("\r\n", "\n"))
    return _done(request, session_id)


@pages.staff("POST")
def hand_back(request: HttpRequest, member: Member, session_id: str) -> HttpResponse:
    actions.hand_back(member, session_id)
    return _done(request, session_id)


@pages.staff("POST")
def resolve(request: HttpRequest, member: Member, session_id: str) -> HttpResponse:
    actions.resolve(member, session_id)
    return _done(request, session_id)
