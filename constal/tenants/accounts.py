"""A person's own account: their password and second step. The caller has made them prove who they are."""

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from allauth.socialaccount.models import SocialAccount
from django.db import transaction

from constal.lib.errors import Conflict, Invalid
from constal.tenants import queries
from constal.tenants.actions import audit, check_password
from constal.tenants.models import User


def record(user: User, action: str, detail: str = "", *, by_operator: bool = False) -> None:
    """An account opens each tenant that its owner is in, so each one's audit log hears of it."""
    for member in queries.memberships(user):
        audit(member.tenant_id, None if by_operator else member, f"account.{action}", str(member.pk), detail)


def change_password(user: User, password: str) -> None:
    """Every session that began with the old password ends."""
    check_password(password, user)
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        record(user, "password_changed")


def recovery_codes_left(user: User) -> int | None:
    """None if two-step sign-in is off."""
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    return len(codes.wrap().get_unused_codes()) if codes else None


def _lock_two_step(user: User, *, on: bool) -> None:
    User.objects.select_for_update(no_key=True).get(id=user.pk)
    if Authenticator.objects.filter(user=user).exists() != on:
        raise Conflict(f"Two-step sign-in is {'off' if on else 'already on'}. Reload the page.")


@transaction.atomic
def turn_on_two_step(user: User, secret: str, code: str) -> list[str]:
    """Returns the recovery codes, which are shown only now."""
    _lock_two_step(user, on=False)
    if not TOTP.activate(user, secret).validate_code(code):
        raise Invalid("That code is not right. Enter the one that your app shows now.")
    record(user, "two_step_on")
    return list(RecoveryCodes.activate(user).generate_codes())


@transaction.atomic
def replace_recovery_codes(user: User) -> list[str]:
    _lock_two_step(user, on=True)
    Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
    record(user, "recovery_codes_replaced")
    return list(RecoveryCodes.activate(user).generate_codes())


@transaction.atomic
def turn_off_two_step(user: User) -> None:
    _lock_two_step(user, on=True)
    Authenticator.objects.filter(user=user).delete()
    record(user, "two_step_off")


@transaction.atomic
def reset(user: User) -> None:
    """For the operator, when somebody has lost their second step or has a new identity at the provider."""
    Authenticator.objects.filter(user=user).delete()
    SocialAccount.objects.filter(user=user).delete()
    record(user, "reset", by_operator=True)
