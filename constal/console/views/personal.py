"""Revealing a session, and exporting or erasing a customer. Ids are posted, to keep them out of addresses."""

import json

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from approvals import reveals
from constal.console import pages
from constal.lib.errors import Invalid
from constal.operations import customers
from constal.tenants.models import Member
from runs import queries, sessions


@pages.staff("POST")
def reveal(request: HttpRequest, member: Member, session_id: str) -> HttpResponse:
    reveals.reveal(member, session_id, request.POST.get("reason", ""))
    return pages.done(request, reverse("console:conversations", args=[session_id]))


def _subject(request: HttpRequest, member: Member) -> customers.Subject:
    """A typed id, a conversation, or the customer of a conversation, whose id the page was never given."""
    tenant, session_id = member.tenant_id, request.POST.get("session")
    if session_id is None:
        return customers.customer(tenant, member, request.POST.get("customer", "").strip())
    one = customers.conversation(tenant, member, session_id)
    if request.POST.get("extent") != "customer":
        return one
    return customers.customer(tenant, member, sessions.load(tenant, session_id).principal.customer or "")


def _choices(request: HttpRequest, member: Member, whole: customers.Subject | None, **named: str) -> HttpResponse:
    held = len(whole.sessions()) if whole else 0
    return pages.page(request, member, "personal", "settings", named=named, whole=whole is not None, held=held)


@pages.staff("POST")
def find(request: HttpRequest, member: Member) -> HttpResponse:
    name = request.POST.get("customer", "").strip()
    return _choices(request, member, customers.customer(member.tenant_id, member, name), customer=name)


@pages.staff("GET")
def of_conversation(request: HttpRequest, member: Member, session_id: str) -> HttpResponse:
    tenant = member.tenant_id
    customers.conversation(tenant, member, session_id)
    opened = queries.open_sessions(tenant, [session_id]).get(session_id)
    name = opened and opened.principal.customer
    return _choices(request, member, customers.customer(tenant, member, name) if name else None, session=session_id)


@pages.staff("POST")
def export(request: HttpRequest, member: Member) -> HttpResponse:
    subject = _subject(request, member)
    exported = customers.export(subject, request.POST.get("reason", "") if "reveal" in request.POST else None)
    headers = {"Content-Disposition": f'attachment; filename="{subject.id}.json"'}
    return HttpResponse(json.dumps(exported, indent=2), "application/json", headers=headers)


@pages.staff("POST")
def erase(request: HttpRequest, member: Member) -> HttpResponse:
    subject = _subject(request, member)
    if "confirmed" not in request.POST:
        raise Invalid("Nothing was erased. Tick the box to confirm.")
    erased = customers.erase(subject)
    (messages.warning if erased.writes_unknown else messages.success)(request, customers.outcome(erased))
    return pages.done(request, reverse("console:settings:privacy"), leave=True)
