"""A deployment revision with the resource revisions that it binds. Both are immutable, so they are cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from constal.catalog.manifest import DeploymentSpec, Operation, ResourceSpec
from constal.catalog.models import Deployment, Resource
from constal.lib.errors import NotFound
from constal.sdk.errors import Denied


@dataclass(frozen=True, eq=False)
class Bound:
    """A resource revision under its logical name."""

    binding: str
    tenant: str
    name: str
    revision: int
    spec: ResourceSpec

    @property
    def crn(self) -> str:
        return f"crn:constal:{self.tenant}:{self.spec.kind}/{self.name}"

    def operation(self, name: str) -> Operation:
        if name not in self.spec.operations:
            known = ", ".join(self.spec.operations) or "none"
            raise Denied(f'"{self.binding}" has no operation named "{name}" (operations: {known}).')
        return self.spec.operations[name]


@dataclass(frozen=True, eq=False)
class Pinned:
    id: int
    tenant: str
    name: str
    revision: int
    spec: DeploymentSpec
    bindings: dict[str, Bound]

    def bound(self, binding: str) -> Bound:
        if binding not in self.bindings:
            raise Denied(f'Deployment "{self.name}" has no binding named "{binding}". Add it to the deployment.')
        return self.bindings[binding]

    def resolve(self, qualified: str) -> tuple[Bound, str]:
        """Split a name such as "shop.order.get" into its binding and an operation that exists."""
        binding, _, operation = qualified.partition(".")
        bound = self.bound(binding)
        bound.operation(operation)
        return bound, operation

    def operations(self, needs: Sequence[str]) -> dict[str, Operation]:
        """The operations that names such as "shop" and "shop.order.get" stand for."""
        return {
            f"{binding}.{name}": operation
            for binding, bound in self.bindings.items()
            for name, operation in bound.spec.operations.items()
            if binding in needs or f"{binding}.{name}" in needs
        }


@lru_cache(maxsize=1024)
def load(deployment: int) -> Pinned:
    return pin(Deployment.unscoped.get(id=deployment))


def pin(row: Deployment) -> Pinned:
    resources = Resource.of(row.tenant_id).in_bulk(row.pins.values())
    bindings = {}
    for binding, resource_id in row.pins.items():
        resource = resources[resource_id]
        spec = ResourceSpec.model_validate_json(resource.spec_json)
        bindings[binding] = Bound(binding, row.tenant_id, resource.name, resource.revision, spec)
    deployment = DeploymentSpec.model_validate_json(row.spec_json)
    return Pinned(row.id, row.tenant_id, row.name, row.revision, deployment, bindings)


def active(tenant: str, name: str) -> Pinned:
    found = Deployment.of(tenant).filter(name=name, active=True).values_list("id", flat=True).first()
    if found is None:
        raise NotFound(f'Tenant "{tenant}" has no deployment named "{name}". Create it with `constal apply`.')
    return load(found)


def adapter_class(spec: ResourceSpec) -> Any:
    name = spec.adapter or spec.kind
    if name not in settings.CONSTAL_ADAPTERS:
        raise ValueError(f'there is no adapter named "{name}"')
    return import_string(settings.CONSTAL_ADAPTERS[name])
