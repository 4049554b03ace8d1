"""Turning a whole configuration into the rows that runs read. Call these inside a transaction."""

from collections.abc import Mapping
from typing import Any, TypeVar

from constal.catalog import checks, credentials, pinned
from constal.catalog.files import place
from constal.catalog.manifest import DeploymentSpec, Manifest, QueueSpec
from constal.catalog.models import Channel, Credential, Deployment, Queue, Resource, Retention, Revision
from constal.tenants.actions import ensure_tenant
from constal.tenants.models import Member, Tenant

DIRECT_QUEUE = "(direct)"
"""Holds runs that only the process which started them executes, because only it has their code."""

R = TypeVar("R", bound=Revision)


def lock_tenant(tenant: str) -> None:
    """Configuration changes one at a time."""
    ensure_tenant(tenant)
    Tenant.objects.select_for_update(no_key=True).get(id=tenant)
    for name in ("default", DIRECT_QUEUE):
        Queue.unscoped.get_or_create(tenant_id=tenant, name=name, defaults=QueueSpec().model_dump())


def store(manifest: Manifest, secrets: Mapping[str, str], by: Member | None = None) -> list[pinned.Pinned]:
    """Give a revision to whatever differs. A deployment whose resource changed gets a new one too."""
    tenant = manifest.tenant
    checks.references(manifest)
    for name, credential in manifest.credentials.items():
        with place(f"credentials.{name}"):
            credentials.store(tenant, name, credential, secrets.get(name), by)
    for name, queue in manifest.queues.items():
        Queue.unscoped.update_or_create(tenant_id=tenant, name=name, defaults=queue.model_dump())
    resources = {
        name: _revise(Resource, tenant, name, spec_json=checks.completed_resource(tenant, name, spec).model_dump_json())
        for name, spec in manifest.resources.items()
    }
    deployments = [_store_deployment(tenant, name, spec, resources) for name, spec in manifest.deployments.items()]
    for name, channel in manifest.channels.items():
        with place(f"channels.{name}"):
            if Channel.unscoped.filter(id=name).exclude(tenant_id=tenant).exists():
                raise ValueError("this name is taken; a channel's name is part of a public address")
        fields = {"spec_json": channel.model_dump_json(), "active": True}
        Channel.unscoped.update_or_create(tenant_id=tenant, id=name, defaults=fields)
    return deployments


def retire(earlier: Manifest, manifest: Manifest) -> None:
    """What a configuration no longer names takes no new work. Its rows stay, because runs refer to them."""
    tenant = manifest.tenant

    def gone(section: str) -> set[str]:
        return set(getattr(earlier, section)) - set(getattr(manifest, section))

    Retention.of(tenant).delete()
    days, visitor_days = manifest.privacy.retention_days, manifest.privacy.visitor_retention_days
    if days or visitor_days:
        Retention.unscoped.create(tenant_id=tenant, days=days, visitor_days=visitor_days)
    Credential.of(tenant).filter(name__in=gone("credentials")).update(sealed=None)
    Queue.of(tenant).filter(name__in=gone("queues")).update(**QueueSpec().model_dump())
    Resource.of(tenant).filter(name__in=gone("resources")).update(active=False)
    Deployment.of(tenant).filter(name__in=gone("deployments")).update(active=False)
    Channel.of(tenant).filter(id__in=gone("channels")).update(active=False)


def _revise(model: type[R], tenant: str, name: str, **fields: Any) -> R:
    latest = model.of(tenant).filter(name=name).order_by("-revision").first()
    if latest and latest.active and all(getattr(latest, field) == value for field, value in fields.items()):
        return latest
    model.of(tenant).filter(name=name, active=True).update(active=False)
    return model.unscoped.create(tenant_id=tenant, name=name, revision=latest.revision + 1 if latest else 1, **fields)


def _store_deployment(tenant: str, name: str, spec: DeploymentSpec, resources: dict[str, Resource]) -> pinned.Pinned:
    pins = sorted({resources[target.resource].pk for binding in spec.bindings.values() for target in binding.targets})
    revision = pinned.pin(_revise(Deployment, tenant, name, spec_json=spec.model_dump_json(), pins=pins))
    checks.deployment(revision)
    return revision
