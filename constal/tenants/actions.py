from django.db import transaction

from constal.lib.sealing import Key, installation_key
from constal.tenants.models import AuditEntry, Member, Tenant, User


def ensure_tenant(tenant: str, name: str = "") -> Tenant:
    defaults = {"name": name or tenant, "wrapped_key": installation_key().wrap(Key(), tenant)}
    return Tenant.objects.get_or_create(id=tenant, defaults=defaults)[0]


def add_member(tenant: str, email: str, name: str, role: str, password: str | None) -> Member:
    """Give a user a role. An existing user keeps their name and, unless one is given, their password."""
    user = User.objects.filter(email=email.lower()).first() or User(email=email.lower(), name=name)
    if password or not user.pk:
        user.set_password(password)
    with transaction.atomic():
        user.save()
        member, _ = Member.unscoped.update_or_create(tenant_id=tenant, user=user, defaults={"role": role})
        audit(tenant, None, f"member.{role}", str(member.pk))
    return member


def audit(tenant: str, member: Member | None, action: str, subject: str) -> None:
    AuditEntry.unscoped.create(tenant_id=tenant, member=member, action=action, subject=subject)
