"""The staff, their invitations and API keys. A secret is drawn once, in the answer to the form that made it."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from approvals import people
from constal.console import pages
from constal.lib import clock
from constal.lib.errors import Invalid
from constal.tenants import actions, keys, mail, queries
from constal.tenants.models import Member, Role

_LIFETIMES = {"30": "In 30 days", "90": "In 90 days", "365": "In a year", "": "Never"}


def _people(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    context |= {"members": queries.members(member), "invitations": queries.invitations(member), "roles": Role.choices}
    return pages.page(request, member, "access/people", "settings", mails=bool(settings.CONSTAL_MAIL), **context)


@pages.staff("GET")
def show(request: HttpRequest, member: Member) -> HttpResponse:
    return _people(request, member)


@pages.staff("POST")
def invite(request: HttpRequest, member: Member) -> HttpResponse:
    invitation, token = actions.invite(member, request.POST.get("email", ""), request.POST.get("role", ""))
    link = mail.link(request.build_absolute_uri("/"), token)
    return _people(request, member, made=invitation, link=link, mailed=mail.send_invitation(invitation, link))


@pages.staff("POST")
def revoke_invitation(request: HttpRequest, member: Member, invitation_id: int) -> HttpResponse:
    actions.revoke_invitation(member, invitation_id)
    return pages.done(request, reverse("console:people"))


@pages.staff("POST")
def change_role(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    people.change_role(member, member_id, request.POST.get("role", ""))
    return _changed(request, member, member_id)


@pages.staff("POST")
def allow_reveal(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    people.allow_reveal(member, member_id, request.POST.get("allowed") == "yes")
    return pages.done(request, reverse("console:people"))


@pages.staff("POST")
def remove(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    people.remove_member(member, member_id)
    return _changed(request, member, member_id)


def _changed(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    own = member_id == member.pk
    return pages.done(request, reverse("console:inbox" if own else "console:people"), leave=own)


def _keys(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    context |= {"scopes": keys.SCOPES, "roles": Role.choices, "lifetimes": _LIFETIMES.items()}
    return pages.page(request, member, "access/keys", "settings", keys=queries.keys(member), **context)


@pages.staff("GET")
def show_keys(request: HttpRequest, member: Member) -> HttpResponse:
    return _keys(request, member)


@pages.staff("POST")
def create_key(request: HttpRequest, member: Member) -> HttpResponse:
    name, role, customers, days = (request.POST.get(field, "") for field in ("name", "role", "customers", "days"))
    if days not in _LIFETIMES:
        raise Invalid("Choose when the key expires.")
    listed = [line.strip() for line in customers.splitlines() if line.strip()]
    expires = clock.after(int(days) * 86400) if days else None
    key, secret = keys.create(member, name, request.POST.getlist("scope"), role, listed, expires)
    return _keys(request, member, made=key, secret=secret)


@pages.staff("POST")
def revoke_key(request: HttpRequest, member: Member, key_id: int) -> HttpResponse:
    keys.revoke(member, key_id)
    return pages.done(request, reverse("console:keys"))
