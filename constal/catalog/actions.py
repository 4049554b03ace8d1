"""Storing a manifest as revisions. A manifest is taken whole or refused whole."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

from django.db import transaction
from pydantic import ValidationError

from constal.catalog import credentials, pinned, policy
from constal.catalog.manifest import ChannelSpec, DeploymentSpec, Manifest, Operation, QueueSpec, ResourceSpec
from constal.catalog.models import Channel, Deployment, Queue, Resource, Revision
from constal.lib import schemas
from constal.lib.errors import Invalid
from constal.sdk.errors import Denied
from constal.sdk.model import FORM_TOOL
from constal.tenants.actions import audit, ensure_tenant
from constal.tenants.models import Tenant

DIRECT_QUEUE = "(direct)"
"""Holds runs that only the process which started them executes, because only it has their code."""

R = TypeVar("R", bound=Revision)


@contextmanager
def place(name: str) -> Iterator[None]:
    """Name the part of the manifest in which a fault was found."""
    try:
        yield
    except ValidationError as error:
        raise Invalid(f"{name}: {schemas.explain(error)}") from None
    except (ValueError, Denied) as error:
        raise Invalid(f"{name}: {error}") from None


def read_manifest(file: Path) -> Manifest:
    try:
        with place(file.name):
            return Manifest.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise Invalid(f"{file}: {error.strerror}") from None


def store(manifest: Manifest, secrets: Mapping[str, str]) -> list[pinned.Pinned]:
    """Create or revise what the manifest names, and return the tenant's active deployments.

    What it does not name is kept. A deployment whose resource changed gets a new revision too.
    """
    tenant = manifest.tenant
    with transaction.atomic():
        ensure_tenant(tenant)
        Tenant.objects.select_for_update(no_key=True).get(id=tenant)
        _store_credentials(manifest, secrets)
        for name in ("default", DIRECT_QUEUE):
            Queue.unscoped.get_or_create(tenant_id=tenant, name=name, defaults=QueueSpec().model_dump())
        for name, queue in manifest.queues.items():
            Queue.unscoped.update_or_create(tenant_id=tenant, name=name, defaults=queue.model_dump())
        for name, resource in manifest.resources.items():
            _revise(Resource, tenant, name, spec_json=_checked_resource(tenant, name, resource).model_dump_json())
        kept = Deployment.of(tenant).filter(active=True)
        specs = {row.name: DeploymentSpec.model_validate_json(row.spec_json) for row in kept} | manifest.deployments
        deployments = [_store_deployment(tenant, name, spec) for name, spec in specs.items()]
        for name, channel in manifest.channels.items():
            with place(f"channels.{name}"):
                _store_channel(tenant, name, channel)
    return deployments


def _revise(model: type[R], tenant: str, name: str, **fields: Any) -> R:
    latest = model.of(tenant).filter(name=name).order_by("-revision").first()
    if latest and all(getattr(latest, field) == value for field, value in fields.items()):
        return latest
    model.of(tenant).filter(name=name, active=True).update(active=False)
    revision = latest.revision + 1 if latest else 1
    audit(tenant, None, f"{model.__name__.lower()}.revised", f"{name}@{revision}")
    return model.unscoped.create(tenant_id=tenant, name=name, revision=revision, **fields)


def _store_credentials(manifest: Manifest, secrets: Mapping[str, str]) -> None:
    for name, secret in secrets.items():
        credentials.store(manifest.tenant, name, secret)
    for name, spec in manifest.credentials.items():
        if given := os.environ.get(spec.env, "").strip():
            credentials.store(manifest.tenant, name, given)
        elif credentials.read(manifest.tenant, name) is None:
            raise Invalid(f"credentials.{name}: set the environment variable {spec.env} to the secret")


def _require_credential(tenant: str, name: str | None) -> None:
    if name and credentials.read(tenant, name) is None:
        raise ValueError(f'there is no credential named "{name}"')


def _checked_resource(tenant: str, name: str, spec: ResourceSpec) -> ResourceSpec:
    with place(f"resources.{name}"):
        _require_credential(tenant, spec.credential)
        adapter = pinned.adapter_class(spec)(tenant, spec.settings)
        if hasattr(adapter, "generate") != (spec.kind == "model"):
            raise ValueError(f"its adapter does not serve a resource of kind {spec.kind}")
    operations = spec.operations or {
        key: Operation(**value) for key, value in getattr(adapter, "operations", {}).items()
    }
    for key, operation in operations.items():
        with place(f"resources.{name}.operations.{key}"):
            _check_operation(operation, operations)
            adapter.check(operation.route, [*operation.input.get("properties", ()), *operation.identity])
    return spec.model_copy(update={"operations": operations})


def _check_operation(operation: Operation, siblings: dict[str, Operation]) -> None:
    schemas.check_schema(operation.input)
    schemas.check_schema(operation.output)
    if shared := operation.identity.keys() & operation.input.get("properties", {}).keys():
        raise ValueError(f"{min(shared)} is filled from the caller's identity, so leave it out of `input`")
    if (operation.effect == "reconcilable") != (operation.reconcile is not None):
        raise ValueError('effect = "reconcilable" and `reconcile` go together')
    if operation.reconcile and siblings.get(operation.reconcile.operation, operation).writes:
        raise ValueError("`reconcile` must name a read-only operation of this resource")


def _store_deployment(tenant: str, name: str, spec: DeploymentSpec) -> pinned.Pinned:
    resources = dict(Resource.of(tenant).filter(active=True).values_list("name", "id"))
    with place(f"deployments.{name}"):
        if missing := set(spec.bindings.values()) - resources.keys():
            raise ValueError(f'there is no resource named "{min(missing)}"')
        if not Queue.of(tenant).filter(name=spec.queue).exists():
            raise ValueError(f'there is no queue named "{spec.queue}"')
    pins = {binding: resources[resource] for binding, resource in spec.bindings.items()}
    deployment = pinned.pin(_revise(Deployment, tenant, name, spec_json=spec.model_dump_json(), pins=pins))
    _check_tools(deployment)
    _check_policy(deployment)
    return deployment


def _require_read(deployment: pinned.Pinned, qualified: str) -> None:
    bound, operation = deployment.resolve(qualified)
    if bound.operation(operation).writes:
        raise ValueError(f"{qualified} is not read-only")


def _check_tools(deployment: pinned.Pinned) -> None:
    for name, tool in deployment.spec.tools.items():
        with place(f"deployments.{deployment.name}.tools.{name}"):
            if name in ("handoff", FORM_TOOL):
                raise ValueError("a built-in tool has this name")
            deployment.resolve(tool.operation)
            for choices in tool.choices.values():
                _require_read(deployment, choices.operation)


def _check_policy(deployment: pinned.Pinned) -> None:
    spec = deployment.spec.policy
    for name, lookup in spec.lookups.items():
        with place(f"deployments.{deployment.name}.policy.lookups.{name}"):
            if name in policy.VARIABLES:
                raise ValueError("a built-in variable has this name")
            _require_read(deployment, lookup.operation)
            for expression in lookup.arguments.values():
                policy.compiled(expression)
    known = deployment.operations(list(deployment.bindings))
    for rule in spec.rules:
        with place(f"deployments.{deployment.name}.policy.rules.{rule.name}"):
            policy.compiled(rule.when)
            for pattern in rule.operations:
                if not any(fnmatchcase(operation, pattern) for operation in known):
                    raise ValueError(f'no operation matches "{pattern}"')


def _store_channel(tenant: str, name: str, spec: ChannelSpec) -> None:
    _require_credential(tenant, spec.identity_credential)
    if not Deployment.of(tenant).filter(name=spec.deployment).exists():
        raise ValueError(f'there is no deployment named "{spec.deployment}"')
    if Channel.unscoped.filter(id=name).exclude(tenant_id=tenant).exists():
        raise ValueError("this name is taken; a channel's name is part of a public address")
    Channel.unscoped.update_or_create(tenant_id=tenant, id=name, defaults={"spec_json": spec.model_dump_json()})
