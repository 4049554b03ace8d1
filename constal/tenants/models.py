from functools import lru_cache
from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from constal.lib import clock
from constal.lib.sealing import Key, installation_key


class Tenant(models.Model):
    """An organisation. Its id is the name that stands in its CRNs."""

    id = models.SlugField(primary_key=True)
    name = models.CharField(max_length=200)
    wrapped_key = models.BinaryField()


@lru_cache(maxsize=1024)
def tenant_key(tenant: str) -> Key:
    """The key behind a tenant's credentials, digests and sessions that have no customer."""
    return installation_key().unwrap(Tenant.objects.get(id=tenant).wrapped_key, tenant)


class TenantOwned(models.Model):
    """There is no `objects`: a query names its tenant with `of`, or says `unscoped` where a reader can see it."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+", db_index=False)

    unscoped: ClassVar[models.Manager[Self]] = models.Manager()  # type: ignore[no-redef]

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


class Member(TenantOwned):
    """A user's place on one tenant's staff."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    role = models.CharField(max_length=20, choices=Role)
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
        ranks: list[str] = [Role.AUDITOR, Role.SUPPORT, Role.APPROVER, Role.ADMIN]
        return ranks.index(self.role) >= ranks.index(role)


class AuditEntry(TenantOwned):
    """Who did what to which record. It holds ids only."""

    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=60)
    subject = models.CharField(max_length=200)
    at = models.DateTimeField(default=clock.now)

    class Meta:
        indexes = [models.Index(fields=["tenant", "-id"], name="audit_by_tenant")]
