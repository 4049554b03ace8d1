"""My account: the password, two-step sign-in, and the tenant to work in."""

from typing import Any

from allauth.mfa.totp.internal.auth import generate_totp_secret
from django.contrib.auth import update_session_auth_hash
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from constal.console import pages
from constal.lib.errors import Invalid
from constal.tenants import accounts, queries, sign_in
from constal.tenants.models import Member, User


def _page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    context |= {
        "memberships": queries.memberships(member.user),
        "codes_left": accounts.recovery_codes_left(member.user),
    }
    return pages.page(request, member, "account", "account", **context)


def _confirmed(request: HttpRequest, member: Member) -> User:
    sign_in.confirm(request, member.user, request.POST.get("password", ""))
    return member.user


@pages.staff("GET")
def show(request: HttpRequest, member: Member) -> HttpResponse:
    return _page(request, member)


@pages.staff("POST")
def switch(request: HttpRequest, member: Member) -> HttpResponse:
    sign_in.switch(request, member.user, request.POST.get("tenant", ""))
    return redirect("console:inbox")


@pages.staff("POST")
def change_password(request: HttpRequest, member: Member) -> HttpResponse:
    if request.POST.get("new") != request.POST.get("again"):
        raise Invalid("The two new passwords differ.")
    accounts.change_password(_confirmed(request, member), request.POST.get("new", ""))
    request.user = member.user
    update_session_auth_hash(request, member.user)
    return _page(request, member, changed=True)


@pages.staff("GET")
def set_up_two_step(request: HttpRequest, member: Member) -> HttpResponse:
    """The secret rides in the form, signed, so that nothing stores it before it is sealed."""
    secret, adapter = generate_totp_secret(), sign_in.TwoStep()
    picture = adapter.build_totp_svg(adapter.build_totp_url(member.user, secret))
    setup = {"secret": secret, "signed": _signer(member).sign(secret), "picture": picture[picture.index("<svg") :]}
    return _page(request, member, setup=setup)


def _signer(member: Member) -> signing.Signer:
    return signing.Signer(salt=f"two-step {member.user_id}")


@pages.staff("POST")
def turn_on_two_step(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        secret = _signer(member).unsign(request.POST.get("secret", ""))
    except signing.BadSignature:
        raise Invalid("This form is not valid. Reload the page and scan the new picture.") from None
    codes = accounts.turn_on_two_step(_confirmed(request, member), secret, request.POST.get("code", ""))
    return _page(request, member, codes=codes)


@pages.staff("POST")
def change_two_step(request: HttpRequest, member: Member) -> HttpResponse:
    user = _confirmed(request, member)
    if "off" not in request.POST:
        return _page(request, member, codes=accounts.replace_recovery_codes(user))
    accounts.turn_off_two_step(user)
    return _page(request, member)
