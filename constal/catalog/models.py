"""Specs are stored as JSON text, because PostgreSQL's jsonb would reorder a form's fields."""

from functools import cached_property

from django.db import models

from constal.catalog.manifest import ChannelSpec
from constal.lib import clock
from constal.tenants.models import TenantOwned


class Credential(TenantOwned):
    name = models.CharField(max_length=50)
    sealed = models.BinaryField()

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
    """Binding name to the id of a resource revision."""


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

    @cached_property
    def spec(self) -> ChannelSpec:
        return ChannelSpec.model_validate_json(self.spec_json)
