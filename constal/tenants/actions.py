"""Changing who is on a tenant's staff. Each action checks, writes and audits in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction

from constal.lib import clock
from constal.lib.errors import Conflict, Forbidden, Invalid, NotFound
from constal.lib.sealing import Key, root_key
from constal.tenants import queries, tokens
from constal.tenants.models import ApiKey, AuditEntry, Invitation, Member, Role, Tenant, User

INVITATION_DAYS = 7
_MAX_NAME, _MAX_EMAIL, _MAX_PASSWORD = 100, 254, 256
_READS = ("configuration:read", "approvals:read", "runs:read")
_SCOPES_OF: dict[str, tuple[str, ...]] = {
    Role.AUDITOR: (*_READS, "people:read", "audit:read"),
    Role.SUPPORT: (*_READS, "approvals:write"),
    Role.APPROVER: (*_READS, "approvals:write"),
}
"""What each role can do in the console, as the scopes that a key would need for it."""


def audit(tenant: str, member: Member | None, action: str, subject: str, detail: str = "") -> None:
    AuditEntry.unscoped.create(tenant_id=tenant, member=member, action=action, subject=subject, detail=detail)


def require(member: Member, role: str) -> None:
    if not member.acts_as(role):
        raise Forbidden(f"This needs the {role} role.")


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= _MAX_NAME or any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in name):
        raise Invalid(f"A name has 1 to {_MAX_NAME} characters, and no control characters.")
    return name


def checked_role(role: str) -> str:
    if role not in Role.values:
        raise Invalid(f"A role is one of {', '.join(Role.values)}.")
    return role


def checked_email(email: str) -> str:
    email = email.strip()
    try:
        validate_email(email if len(email) <= _MAX_EMAIL and email.isprintable() else "")
    except ValidationError:
        raise Invalid("That is not an email address.") from None
    return email.lower()


def check_password(password: str, user: User) -> None:
    if len(password) > _MAX_PASSWORD or "\0" in password:
        raise Invalid(f"A password has up to {_MAX_PASSWORD} characters, and no NUL.")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None


def _lock(tenant: str) -> None:
    Tenant.objects.select_for_update(no_key=True).get(id=tenant)


@contextmanager
def as_admin(by: Member) -> Iterator[None]:
    """A transaction under the tenant's lock. The role is read again, or two admins could remove each other."""
    with transaction.atomic():
        _lock(by.tenant_id)
        require(Member.of(by.tenant_id).get(id=by.pk), Role.ADMIN)
        yield


def ensure_tenant(tenant: str, name: str = "") -> Tenant:
    defaults = {"name": name or tenant, "wrapped_key": root_key().wrap(Key(), tenant)}
    return Tenant.objects.get_or_create(id=tenant, defaults=defaults)[0]


def create_tenant(tenant: str, name: str) -> Tenant:
    with transaction.atomic():
        if Tenant.objects.filter(id=tenant).exists():
            raise Conflict(f'There is already a tenant "{tenant}".')
        created = ensure_tenant(tenant, checked_name(name))
        audit(tenant, None, "tenant.created", tenant)
    return created


def add_member(tenant: str, email: str, name: str, role: str, password: str | None) -> Member:
    """For the installation's operator. An existing user keeps their name and, unless one is given, their password."""
    user = User.objects.filter(email=email.lower()).first() or User(email=email.lower(), name=name)
    if password or not user.pk:
        user.set_password(password)
    with transaction.atomic():
        user.save()
        known = queries.memberships(user).filter(tenant_id=tenant, role=role).exists()
        member = _enrol(tenant, user, role)
        if not known:
            audit(tenant, None, "member.added", str(member.pk), role)
    return member


def _enrol(tenant: str, user: User, role: str) -> Member:
    return Member.unscoped.update_or_create(tenant_id=tenant, user=user, defaults={"role": role, "active": True})[0]


def _require_reach(by: Member, role: str) -> None:
    """Whoever holds a key could invite themselves, so a key deals only in roles that can do no more than it can."""
    if by.behind_id is None:
        return
    if role == Role.ADMIN:
        raise Forbidden("An API key cannot invite, appoint, demote or remove an admin.")
    key = ApiKey.of(by.tenant_id).get(member=by)
    if missing := [scope for scope in _SCOPES_OF[role] if scope not in key.scopes]:
        raise Forbidden(f"To manage the {role} role, an API key also needs {', '.join(missing)}.")


def invite(by: Member, email: str, role: str) -> tuple[Invitation, str]:
    """Returns the token for the link, which is not stored. It replaces any earlier invitation to that address."""
    token = tokens.new("invitation")
    with as_admin(by):
        email = checked_email(email)
        _require_reach(by, checked_role(role))
        if Member.of(by.tenant_id).filter(user__email=email, active=True).exists():
            raise Conflict(f"{email} is already on the staff.")
        for earlier in Invitation.of(by.tenant_id).filter(email=email, closed_at=None):
            revoke_invitation(by, earlier.pk)
        expiry = clock.after(INVITATION_DAYS * 86400)
        invitation = Invitation.unscoped.create(
            tenant_id=by.tenant_id, email=email, role=role, by=by, digest=tokens.digest(token), expires_at=expiry
        )
        audit(by.tenant_id, by, "invitation.made", str(invitation.pk), role)
    return invitation, token


def revoke_invitation(by: Member, invitation_id: int) -> None:
    with as_admin(by):
        if not Invitation.of(by.tenant_id).filter(id=invitation_id, closed_at=None).update(closed_at=clock.now()):
            raise NotFound("There is no such open invitation.")
        audit(by.tenant_id, by, "invitation.revoked", str(invitation_id))


def accept(invitation: Invitation, user: User) -> Member:
    """`user` has proved who they are. An invitation never changes an account, so its maker cannot take one over."""
    if user.email != invitation.email:
        raise Forbidden(f"This invitation is for {invitation.email}. Sign in with that address to accept it.")
    tenant = invitation.tenant_id
    with transaction.atomic():
        _lock(tenant)
        queries.invitation(invitation.digest)
        Invitation.of(tenant).filter(id=invitation.pk).update(closed_at=clock.now())
        member = queries.memberships(user).filter(tenant_id=tenant).first() or _enrol(tenant, user, invitation.role)
        audit(tenant, member, "invitation.accepted", str(invitation.pk), member.role)
    return member


def sign_up(invitation: Invitation, name: str, password: str | None) -> Member:
    """Accept with a new account. One that signs in through a provider has no password."""
    user = User(email=invitation.email, name=checked_name(name))
    if password is not None:
        check_password(password, user)
    user.set_password(password)
    try:
        with transaction.atomic():
            user.save()
            return accept(invitation, user)
    except IntegrityError:
        raise Conflict(f"{invitation.email} already has an account. Sign in to accept the invitation.") from None


def _colleague(by: Member, member_id: int, *, stays_admin: bool = False) -> Member:
    staff = Member.of(by.tenant_id).filter(active=True, behind=None)
    member = staff.select_related("user").filter(id=member_id).first()
    if member is None:
        raise NotFound("There is no such member.")
    _require_reach(by, member.role)
    if not (stays_admin or staff.filter(role=Role.ADMIN).exclude(id=member_id).exists()):
        raise Conflict(f"{member.user.name} is the only admin. Make somebody else an admin first.")
    return member


def change_role(by: Member, member_id: int, role: str) -> Member:
    with as_admin(by):
        _require_reach(by, checked_role(role))
        member = _colleague(by, member_id, stays_admin=role == Role.ADMIN)
        if member.role != role:
            audit(by.tenant_id, by, "member.role_changed", str(member.pk), f"{member.role} to {role}")
            member.role = role
            member.save(update_fields=["role"])
    return member


def allow_reveal(by: Member, member_id: int, allowed: bool) -> Member:
    with as_admin(by):
        if by.behind_id:
            ApiKey.of(by.tenant_id).get(member=by).require("personal:read")
        member = _colleague(by, member_id, stays_admin=True)
        if member.may_reveal != allowed:
            audit(by.tenant_id, by, f"member.reveal_{'allowed' if allowed else 'withdrawn'}", str(member.pk))
            member.may_reveal = allowed
            member.save(update_fields=["may_reveal"])
    return member


def remove_member(by: Member, member_id: int) -> None:
    """Their keys and invitations end with them, and do not come back if they are invited again."""
    tenant = by.tenant_id
    with as_admin(by):
        member = _colleague(by, member_id)
        theirs = [member.pk, *Member.of(tenant).filter(behind=member).values_list("id", flat=True)]
        Member.of(tenant).filter(id__in=theirs).update(active=False, may_reveal=False)
        Invitation.of(tenant).filter(by__in=theirs, closed_at=None).update(closed_at=clock.now())
        audit(tenant, by, "member.removed", str(member.pk))
