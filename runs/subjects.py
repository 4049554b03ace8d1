"""A binding's entries name customers. In stored configuration those names are sealed under each customer's key."""

from collections.abc import Callable

from constal.catalog.manifest import BindingEntry, BindingSpec, Manifest
from constal.catalog.pinned import Pinned
from constal.privacy import keys
from constal.sdk.values import Principal


def conceal(manifest: Manifest) -> Manifest:
    def sealed(entry: BindingEntry) -> BindingEntry:
        subject = keys.subject(keys.ensure_customer(manifest.tenant, entry.customer), entry.customer, entry.principal)
        return entry.model_copy(update={"customer": subject, "principal": entry.principal and "*"})

    return _with_entries(manifest, sealed)


def reveal(manifest: Manifest) -> Manifest:
    """The entries of a customer who has been erased are left out."""
    bindings = [binding for deployment in manifest.deployments.values() for binding in deployment.bindings.values()]
    names = keys.open_subjects(manifest.tenant, [entry.customer for binding in bindings for entry in binding.entries])

    def opened(entry: BindingEntry) -> BindingEntry | None:
        found = names.get(entry.customer)
        return found and entry.model_copy(update={"customer": found[0], "principal": found[1]})

    return _with_entries(manifest, opened)


def _with_entries(manifest: Manifest, change: Callable[[BindingEntry], BindingEntry | None]) -> Manifest:
    def changed(binding: BindingSpec) -> BindingSpec:
        return binding.model_copy(update={"entries": tuple(filter(None, map(change, binding.entries)))})

    deployments = {
        name: spec.model_copy(update={"bindings": {key: changed(binding) for key, binding in spec.bindings.items()}})
        for name, spec in manifest.deployments.items()
    }
    return manifest.model_copy(update={"deployments": deployments})


def resolve(deployment: Pinned, principal: Principal, customer: keys.CustomerKey | None) -> Pinned:
    """The deployment with its bindings as this caller has them."""
    if not deployment.varies:
        return deployment
    names = []
    if customer and principal.customer:
        names = [
            keys.subject(customer, principal.customer, name) for name in (principal.id or principal.customer, None)
        ]
    return deployment.for_caller(principal, names)
