from functools import cache, cached_property
from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from constal.lib import clock
from constal.lib.errors import Forbidden
from constal.lib.sealing import Key, root_key
from constal.tenants.append_only import AppendOnly


class RootKey(models.Model):
    """One row, wrapped by the installation key. It also ties a database to that key."""

    wrapped = models.BinaryField()


class Tenant(models.Model):
    """An organisation. Its id is the name that stands in its CRNs."""

    id = models.SlugField(primary_key=True)
    name = models.CharField(max_length=200)
    wrapped_key = models.BinaryField()


@cache
def tenant_key(tenant: str) -> Key:
    """The key behind a tenant's credentials, digests and sessions that have no customer."""
    return root_key().unwrap(Tenant.objects.get(id=tenant).wrapped_key, tenant)


class TenantOwned(models.Model):
    """There is no `objects`: a query names its tenant with `of`, or says `unscoped` where a reader can see it."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+", db_index=False)

    unscoped: ClassVar[models.Manager[Self]] = models.Manager()  # type: ignore[no-redef, unused-ignore]

    class Meta:
        abstract = True

    @classmethod
    def of(cls, tenant: str) -> models.QuerySet[Self]:
        return cls.unscoped.filter(tenant_id=tenant)


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    name = models.CharField(max_length=200)
    is_active = models.BooleanField(default=True)

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"


class Role(models.TextChoices):
    ADMIN = "admin"
    APPROVER = "approver"
    SUPPORT = "support"
    AUDITOR = "auditor"


_RANKS: list[str] = [Role.AUDITOR, Role.SUPPORT, Role.APPROVER, Role.ADMIN]


class Member(TenantOwned):
    """A user's place on one tenant's staff. A removed member's row stays, so that what they did keeps their name."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    role = models.CharField(max_length=20, choices=Role)
    active = models.BooleanField(default=True)
    may_reveal = models.BooleanField(default=False)
    """Whether they may see personal data that is not theirs to handle, by giving a reason. An admin always may."""
    behind = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    """For the member that an API key acts as, the person who made the key."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_role_per_tenant")]

    @property
    def person_id(self) -> int:
        """A person and their API keys count as one, so that nobody approves their own work through a key."""
        return self.behind_id or self.pk

    def acts_as(self, role: str) -> bool:
        """An admin can do an approver's work, and both can do support's. An auditor only reads."""
        own = self.active and _RANKS.index(self.role) >= _RANKS.index(role)
        return own and (self.behind is None or self.behind.acts_as(role))

    @property
    def reveals(self) -> bool:
        """Whether they have the permission to reveal. An API key needs its maker's, and the scope personal:read."""
        person = self.behind or self
        return self.active and person.active and (person.may_reveal or person.role == Role.ADMIN)

    @property
    def oversees(self) -> bool:
        """Whether they may see the staff, the keys and the audit log."""
        own = self.active and self.role in (Role.ADMIN, Role.AUDITOR)
        return own and (self.behind is None or self.behind.oversees)


class Invitation(TenantOwned):
    """Its row stays once it is accepted or revoked, for the audit log."""

    email = models.EmailField()
    role = models.CharField(max_length=20, choices=Role)
    by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "email"], name="invitation_by_email")]

    @property
    def usable(self) -> bool:
        """An admin cannot keep a link in their pocket against their own removal."""
        return self.closed_at is None and clock.now() < self.expires_at and self.by.acts_as(Role.ADMIN)


class ApiKey(TenantOwned):
    """It acts as `member`, whose user can never sign in. Revoking it removes that member."""

    member = models.OneToOneField(Member, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField()
    sealed_customers = models.BinaryField()
    created_at = models.DateTimeField(default=clock.now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    @cached_property
    def customers(self) -> list[str]:
        return list(tenant_key(self.tenant_id).open(self.sealed_customers, self.digest))

    @property
    def role(self) -> str:
        """The role it was given, or its maker's if that is now lower."""
        return next((role for role in reversed(_RANKS) if self.member.acts_as(role)), self.member.role)

    @property
    def status(self) -> str:
        if not self.member.acts_as(Role.AUDITOR):
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= clock.now() else "active"

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Forbidden(f"This API key lacks the scope {scope}.")

    def sees(self, customer: str | None) -> bool:
        """What belongs to no customer is open to any key with the scope."""
        return customer is None or self.may_name(customer)

    def may_name(self, customer: str) -> bool:
        """Only an admin can let a key speak for customers, so this ends with its maker's demotion."""
        return (self.member.behind or self.member).acts_as(Role.ADMIN) and any(
            customer.startswith(allowed[:-1]) if allowed.endswith("*") else customer == allowed
            for allowed in self.customers
        )


class AuditEntry(TenantOwned):
    """Who did what to which record. It holds ids and fixed words only, because nothing can be taken out of it."""

    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=60)
    subject = models.CharField(max_length=200)
    detail = models.CharField(max_length=200, default="")
    at = models.DateTimeField(default=clock.now)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "-id"], name="audit_by_tenant"),
            models.Index(fields=["tenant", "action", "-id"], name="audit_by_action"),
        ]
        constraints = [AppendOnly(name="audit_is_append_only")]


class CacheEntry(models.Model):
    """The table behind Django's database cache, through which every process shares the counts of failed sign-ins."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)
