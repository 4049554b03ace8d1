"""A deployment revision with the resource revisions that it can bind. Both are immutable, so they are cached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from constal.catalog import expressions
from constal.catalog.manifest import BindingSpec, DeploymentSpec, Operation, ResourceSpec, Target
from constal.catalog.models import Deployment, Resource
from constal.lib.errors import NotFound
from constal.sdk.errors import Denied
from constal.sdk.values import Principal


@dataclass(frozen=True, eq=False)
class Bound:
    """A resource revision and a credential, under a logical name."""

    binding: str
    tenant: str
    name: str
    revision: int
    spec: ResourceSpec
    credential: str | None
    match: str = "deployment"
    """What chose it: "deployment", "customer", "principal" or "rule N"."""

    @property
    def crn(self) -> str:
        return f"crn:constal:{self.tenant}:{self.spec.kind}/{self.name}"

    def operation(self, name: str) -> Operation:
        if name not in self.spec.operations:
            known = ", ".join(self.spec.operations) or "none"
            raise Denied(f'"{self.binding}" has no operation named "{name}" (operations: {known}).')
        return self.spec.operations[name]

    def personal(self, operation: str) -> bool:
        """Whether the operation rests on the caller's identity, and so ends with it."""
        return self.match != "deployment" or self.operation(operation).personal


@dataclass(frozen=True, eq=False)
class Pinned:
    id: int
    tenant: str
    name: str
    revision: int
    spec: DeploymentSpec
    resources: dict[str, Bound]
    """Every resource that a binding could resolve to, by its own name."""
    bindings: dict[str, Bound]
    """As one caller has them. Until `for_caller`, only those that are the same for everyone."""

    def bound(self, binding: str) -> Bound:
        if binding in self.bindings:
            return self.bindings[binding]
        if binding in self.spec.bindings:
            raise Denied("That is not available for your account.", rule="binding")
        raise Denied(f'Deployment "{self.name}" has no binding named "{binding}". Add it to the deployment.')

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

    @cached_property
    def varies(self) -> bool:
        return any(binding.entries or binding.rules for binding in self.spec.bindings.values())

    @cached_property
    def _entries(self) -> dict[tuple[str, str], Target]:
        return {(name, entry.customer): entry for name, spec in self.spec.bindings.items() for entry in spec.entries}

    def for_caller(self, principal: Principal, subjects: Sequence[str]) -> "Pinned":
        """`subjects` are the caller's names in stored entries: as a principal, then as a customer."""
        matches = {name: self._match(name, spec, principal, subjects) for name, spec in self.spec.bindings.items()}
        return replace(self, bindings={name: self._bind(name, *found) for name, found in matches.items() if found})

    def variants(self) -> list["Pinned"]:
        """Views in which every binding resolves, and which together use each resource that it could resolve to."""
        options = {
            name: list({target.resource: target for target in spec.targets}.values())
            for name, spec in self.spec.bindings.items()
            if spec.targets
        }
        return [
            replace(self, bindings={name: self._bind(name, each[n % len(each)]) for name, each in options.items()})
            for n in range(max(map(len, options.values()), default=1))
        ]

    def _bind(self, binding: str, target: Target, match: str = "deployment") -> Bound:
        resource = self.resources[target.resource]
        return replace(resource, binding=binding, credential=target.credential or resource.credential, match=match)

    def _match(
        self, name: str, spec: BindingSpec, principal: Principal, subjects: Sequence[str]
    ) -> tuple[Target, str] | None:
        for subject, level in zip(subjects, ("principal", "customer"), strict=False):
            if entry := self._entries.get((name, subject)):
                return entry, level
        for number, rule in enumerate(spec.rules if principal.verified else (), 1):
            holds = expressions.holds(rule.when, {"principal": expressions.principal(principal)})
            if holds is not False:
                # A rule that cannot be checked might have matched, so nothing wider may stand in for it.
                return (rule, f"rule {number}") if holds else None
        return (spec.targets[0], "deployment") if spec.resource else None


@lru_cache(maxsize=1024)
def load(deployment: int) -> Pinned:
    return pin(Deployment.unscoped.get(id=deployment))


def pin(row: Deployment) -> Pinned:
    resources = {}
    for resource in Resource.of(row.tenant_id).filter(id__in=row.pins):
        spec = ResourceSpec.model_validate_json(resource.spec_json)
        resources[resource.name] = Bound("", row.tenant_id, resource.name, resource.revision, spec, spec.credential)
    deployment = DeploymentSpec.model_validate_json(row.spec_json)
    unresolved = Pinned(row.id, row.tenant_id, row.name, row.revision, deployment, resources, {})
    return unresolved.for_caller(Principal(row.tenant_id), ())


def find_active(tenant: str, name: str) -> Pinned | None:
    found = Deployment.of(tenant).filter(name=name, active=True).values_list("id", flat=True).first()
    return None if found is None else load(found)


def active(tenant: str, name: str) -> Pinned:
    if found := find_active(tenant, name):
        return found
    raise NotFound(f'Tenant "{tenant}" has no deployment named "{name}".')


def adapter_class(spec: ResourceSpec) -> Any:
    name = spec.adapter or spec.kind
    if name not in settings.CONSTAL_ADAPTERS:
        raise ValueError(f'there is no adapter named "{name}"')
    return import_string(settings.CONSTAL_ADAPTERS[name])
