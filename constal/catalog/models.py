"""Specs are stored as JSON text, because PostgreSQL's jsonb would reorder a form's fields."""

from functools import cached_property

from django.db import models

from constal.catalog.manifest import ChannelSpec
from constal.lib import clock
from constal.tenants.models import Member, TenantOwned


class Credential(TenantOwned):
    name = models.CharField(max_length=50)
    auth = models.JSONField()
    sealed = models.BinaryField(null=True)
    revoked = models.JSONField(default=list)
    """Keyed digests of the secrets that were revoked."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_credential_per_name")]


class Revision(TenantOwned):
    """One immutable revision of something with a name."""

    name = models.CharField(max_length=50)
    revision = models.PositiveIntegerField()
    spec_json = models.TextField()
    active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name", "revision"], name="%(class)s_revision"),
            models.UniqueConstraint(
                fields=["tenant", "name"], condition=models.Q(active=True), name="%(class)s_active"
            ),
        ]


class Resource(Revision):
    pass


class Deployment(Revision):
    pins = models.JSONField()
    """The ids of the resource revisions that its bindings can resolve to."""


class Queue(TenantOwned):
    """A null limit is no limit."""

    name = models.CharField(max_length=50)
    concurrency = models.PositiveIntegerField(null=True)
    rate = models.PositiveIntegerField(null=True)
    period = models.FloatField()
    backlog = models.PositiveIntegerField()
    recent = models.JSONField(default=list)
    """[time, count] for the claims made in the last period."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_queue_per_name")]


class Channel(TenantOwned):
    """Its id stands in public addresses, so it is unique across tenants."""

    id = models.CharField(primary_key=True, max_length=50)
    spec_json = models.TextField()
    active = models.BooleanField(default=True)

    @cached_property
    def spec(self) -> ChannelSpec:
        return ChannelSpec.model_validate_json(self.spec_json)


class Change(TenantOwned):
    """A tenant's whole configuration. Once applied, it is a numbered revision."""

    class Status(models.TextChoices):
        PENDING = "pending"
        APPLIED = "applied"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"

    number = models.PositiveIntegerField(null=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    base = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    manifest_json = models.TextField()
    secret_names = models.JSONField(default=list)
    sealed_secrets = models.BinaryField(null=True)
    """Kept only while it waits for review."""
    note = models.CharField(max_length=500, blank=True)
    author = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    """None for the command line."""
    reviewer = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=clock.now)
    decided_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "number"], name="one_revision_per_number")]


class Stop(TenantOwned):
    deployment = models.CharField(max_length=50)
    tool = models.CharField(max_length=50)
    """A tool's name, or "*" for the whole agent."""
    operation = models.CharField(max_length=400, blank=True)
    by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "deployment", "tool"], name="one_stop_per_tool")]


class Retention(TenantOwned):
    """A tenant has a row only if it has a period."""

    days = models.FloatField(null=True)
    visitor_days = models.FloatField(null=True)
