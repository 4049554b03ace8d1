"""What several forms offer."""

from typing import Any

from constal.catalog import pinned
from constal.catalog.manifest import DeploymentSpec, Manifest, Operation, ResourceSpec
from constal.console.settings.controls import Choice, Flag

TEMPLATE = "Slots such as {id}, {address.city}, {total:USD} and {starts_at:date-time} are filled in."
_DEEPEST = 3


def credential(manifest: Manifest, help: str, *, label: str = "Credential", blank: str = "None") -> Choice:
    return Choice(label, manifest.credentials.keys(), help, blank=blank)


def allow_private() -> Flag:
    return Flag("Allow a private address", "Addresses on your own network or this machine are otherwise refused.")


def operations_of(resource: ResourceSpec) -> dict[str, Operation]:
    """A resource that lists none has its adapter's own."""
    own = {} if resource.operations else getattr(pinned.adapter_class(resource), "operations", {})
    return resource.operations or {name: Operation(**spec) for name, spec in own.items()}


def reachable(manifest: Manifest, deployment: DeploymentSpec) -> dict[str, Operation]:
    """The operations that a deployment's bindings lead to, by names such as "shop.order.get"."""
    return {
        f"{name}.{key}": operation
        for name, binding in deployment.bindings.items()
        for target in binding.targets[:1]
        for key, operation in operations_of(manifest.resources[target.resource]).items()
    }


def labelled(operations: dict[str, Operation]) -> dict[str, str]:
    return {name: f"{name} ({operation.effect or 'unclassified'})" for name, operation in operations.items()}


def reads(operations: dict[str, Operation]) -> list[str]:
    return [name for name, operation in operations.items() if not operation.writes]


def field_paths(schema: Any, depth: int = _DEEPEST) -> list[str]:
    """The fields that a JSON Schema names, such as "address.city". A list has those of its items."""
    if not isinstance(schema, dict) or not depth:
        return []
    schema = schema["items"] if isinstance(schema.get("items"), dict) else schema
    fields = dict.fromkeys(schema.get("required", ())) | schema.get("properties", {})
    inner = {name: [f"{name}.{path}" for path in field_paths(field, depth - 1)] for name, field in fields.items()}
    return [path for name in fields for path in (name, *inner[name])]
