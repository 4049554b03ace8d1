"""How django-allauth signs people in, and which tenant their session then works in."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.mfa.adapter import DefaultMFAAdapter
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.middleware.csrf import rotate_token

from constal.lib import clock
from constal.lib.errors import Busy, Invalid, NotFound
from constal.lib.sealing import root_key
from constal.tenants import accounts, queries
from constal.tenants.models import Member, User

INVITATION = "invitation"
"""The session's key for the digest of the invitation that it has opened."""
_TENANT, _SIGNED_IN_AT = "tenant", "signed_in_at"
_RECENT_MINUTES = 10
_METHODS = {"socialaccount": "single sign-on", "totp": "authenticator code", "recovery_codes": "recovery code"}


def current_member(request: HttpRequest, user: User) -> Member | None:
    """Read afresh for every request and socket frame, so that a removal or a new role holds at once."""
    theirs, tenant = queries.memberships(user), request.session.get(_TENANT)
    return (theirs.filter(tenant_id=tenant) if tenant else theirs).first()


def switch(request: HttpRequest, user: User, tenant: str | None = None) -> Member:
    """To that tenant, or their first. Forms still open in other tabs expire, as they were meant for the last one."""
    for member in queries.memberships(user):
        if tenant in (None, member.tenant_id):
            request.session[_TENANT] = member.tenant_id
            rotate_token(request)
            return member
    raise NotFound("You are not on that organisation's staff.")


def confirm(request: HttpRequest, user: User, password: str) -> None:
    """Before a change to an account. Wrong passwords count towards the same limit as at sign-in."""
    if not user.has_usable_password():
        if clock.now().timestamp() - request.session.get(_SIGNED_IN_AT, 0) > _RECENT_MINUTES * 60:
            raise Invalid(f"Sign out and in again, then make this change within {_RECENT_MINUTES} minutes.")
        return
    try:
        known = Accounts(request).authenticate(request, email=user.email, password=password)
    except ValidationError as error:
        raise Busy(error.messages[0]) from None
    if known is None:
        raise Invalid("That is not your current password.")


class Accounts(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": "That email and password do not match.",
        "too_many_login_attempts": "There have been too many failed attempts. Try again in five minutes.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *arguments: Any, **options: Any) -> None:
        """The console does not announce a sign-in."""

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        if user := User.objects.filter(email=credentials["email"]).first():
            accounts.record(user, "sign_in_failed", "password")

    def login(self, request: HttpRequest, user: User) -> None:
        """Reached once every step has been passed."""
        super().login(request, user)
        steps = [step.get("type", step["method"]) for step in get_authentication_records(request, user)]
        accounts.record(user, "signed_in", ", ".join(dict.fromkeys(_METHODS.get(step, step) for step in steps)))
        request.session[_SIGNED_IN_AT] = clock.now().timestamp()
        if member := current_member(request, user):
            request.session[_TENANT] = member.tenant_id


class TwoStep(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {"incorrect_code": "That code is not right, or has been used."}

    def encrypt(self, text: str) -> str:
        return root_key().seal(text, "two-step").hex()

    def decrypt(self, encrypted_text: str) -> str:
        return str(root_key().open(bytes.fromhex(encrypted_text), "two-step"))
