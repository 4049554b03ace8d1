"""API keys. A request needs both the key's scope, which the route checks, and its role, which the action checks."""

import secrets
from collections.abc import Collection
from datetime import datetime, timedelta

from django.utils import timezone

from constal.lib import clock
from constal.lib.errors import Forbidden, Invalid, NotFound, Unauthenticated
from constal.tenants import tokens
from constal.tenants.actions import as_admin, audit, checked_name, checked_role
from constal.tenants.models import ApiKey, Member, User, tenant_key

__all__ = ["SCOPES", "ApiKey", "authenticate", "create", "forget_customer", "naming", "revoke"]

SCOPES = (
    "configuration:read",
    "configuration:write",
    "approvals:read",
    "approvals:write",
    "runs:read",
    "runs:write",
    "people:read",
    "people:write",
    "audit:read",
    "personal:read",
    "personal:write",
)
_MAX_CUSTOMERS, _MAX_CUSTOMER = 100, 200
_LAST_USE_PRECISION = timedelta(minutes=1)


def create(
    by: Member,
    name: str,
    scopes: Collection[str],
    role: str,
    customers: Collection[str] = (),
    expires: datetime | None = None,
) -> tuple[ApiKey, str]:
    """Returns the secret, which is not stored. `customers` are ids, prefixes such as "acme-*", or "*" for all."""
    if by.behind_id:
        raise Forbidden("An API key cannot make another. Make it in the console.")
    tenant, secret = by.tenant_id, tokens.new("constal")
    with as_admin(by):
        name, digest = checked_name(name), tokens.digest(secret)
        _check(scopes, customers, expires)
        user = User(email=f"key-{secrets.token_hex(8)}@constal.invalid", name=f"{name} (API key)", is_active=False)
        user.set_unusable_password()
        user.save()
        key = ApiKey.unscoped.create(
            tenant_id=tenant,
            member=Member.unscoped.create(tenant_id=tenant, user=user, role=checked_role(role), behind=by),
            name=name,
            digest=digest,
            scopes=[scope for scope in SCOPES if scope in scopes],
            sealed_customers=tenant_key(tenant).seal(sorted(set(customers)), digest),
            expires_at=expires,
        )
        audit(tenant, by, "key.created", str(key.pk), f"{role}: {', '.join(key.scopes)}")
    return key, secret


def _check(scopes: Collection[str], customers: Collection[str], expires: datetime | None) -> None:
    if not scopes or not set(scopes) <= set(SCOPES):
        raise Invalid(f"A key needs one or more of these scopes: {', '.join(SCOPES)}.")
    if len(customers) > _MAX_CUSTOMERS:
        raise Invalid(f"A key can list up to {_MAX_CUSTOMERS} customers. Use a prefix, such as acme-*, for more.")
    if any(not 0 < len(each) <= _MAX_CUSTOMER or "*" in each[:-1] or not each.isprintable() for each in customers):
        raise Invalid(f"A customer is an id of up to {_MAX_CUSTOMER} characters, or the start of one and then *.")
    if expires and (timezone.is_naive(expires) or expires <= clock.now()):
        raise Invalid("A key's expiry must be in the future, and name its time zone.")


def revoke(by: Member, key_id: int) -> None:
    """A key can revoke only itself."""
    with as_admin(by):
        key = ApiKey.of(by.tenant_id).filter(id=key_id).first()
        if key is None:
            raise NotFound("There is no such API key.")
        if by.behind_id and key.member_id != by.pk:
            raise Forbidden("An API key cannot revoke another. Revoke it in the console.")
        if Member.of(by.tenant_id).filter(id=key.member_id, active=True).update(active=False):
            audit(by.tenant_id, by, "key.revoked", str(key.pk))


def naming(tenant: str, customer: str) -> list[ApiKey]:
    """The keys, revoked ones too, that list exactly this id."""
    return [key for key in ApiKey.of(tenant) if customer in key.customers]


def forget_customer(tenant: str, customer: str) -> None:
    """Call it in a transaction. The lock keeps two erasures from undoing each other's change to one list."""
    for key in ApiKey.of(tenant).select_for_update(no_key=True).order_by("id"):
        if customer in key.customers:
            others = [each for each in key.customers if each != customer]
            key.sealed_customers = tenant_key(tenant).seal(others, key.digest)
            key.save(update_fields=["sealed_customers"])


def authenticate(secret: str) -> ApiKey:
    """Pass the key's `member` to actions."""
    rows = ApiKey.unscoped.filter(digest=tokens.digest(secret))
    key = rows.select_related("member__user", "member__tenant", "member__behind__user").first()
    if key is None or key.status != "active":
        raise Unauthenticated(f"This API key is {key.status if key else 'not known'}.")
    key.member.role, now = key.role, clock.now()
    if key.last_used_at is None or now - key.last_used_at > _LAST_USE_PRECISION:
        key.last_used_at = now
        rows.update(last_used_at=now)
    return key
