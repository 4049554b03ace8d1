"""Binding entries name customers. A key sees and changes only those in its own scope, and the rest stay as they are."""

from collections.abc import Callable

from approvals import changes
from constal.api.access import require_customer
from constal.api.shapes import Changed
from constal.catalog.files import place
from constal.catalog.manifest import BindingEntry, BindingSpec, Manifest
from constal.lib.errors import Forbidden
from constal.tenants.models import ApiKey
from runs import deploying

Where = tuple[str, str]
"""A deployment and one of its bindings."""


def caller(entry: BindingEntry) -> tuple[str, str | None]:
    return entry.customer, entry.principal


def _bindings(manifest: Manifest) -> dict[Where, BindingSpec]:
    return {(name, key): each for name, spec in manifest.deployments.items() for key, each in spec.bindings.items()}


def _with_bindings(manifest: Manifest, bindings: dict[Where, BindingSpec]) -> Manifest:
    deployments = {
        name: spec.model_copy(update={"bindings": {key: bindings[name, key] for key in spec.bindings}})
        for name, spec in manifest.deployments.items()
    }
    return manifest.model_copy(update={"deployments": deployments})


def visible(key: ApiKey, manifest: Manifest) -> Manifest:
    bindings = {
        where: binding.model_copy(update={"entries": tuple(e for e in binding.entries if key.may_name(e.customer))})
        for where, binding in _bindings(manifest).items()
    }
    return _with_bindings(manifest, bindings)


def configuration(key: ApiKey, *, working: bool) -> Manifest:
    """What is live or, if `working`, that with the key's own pending change."""
    return visible(key, changes.working(key.tenant_id, key.member) if working else deploying.current(key.tenant_id))


def _hidden(key: ApiKey, manifest: Manifest) -> set[tuple[Where, BindingEntry]]:
    every = ((where, entry) for where, binding in _bindings(manifest).items() for entry in binding.entries)
    return {(where, entry) for where, entry in every if not key.may_name(entry.customer)}


def require_others_untouched(key: ApiKey, before: Manifest, after: Manifest) -> None:
    if touched := _hidden(key, before) ^ _hidden(key, after):
        deployment, binding = min(where for where, _ in touched)
        raise Forbidden(
            f"This would change entries of deployments.{deployment}.bindings.{binding} "
            "for customers outside this API key's scope."
        )


def completed(key: ApiKey, now: Manifest, wanted: Manifest) -> Manifest:
    """What a key wants, with the entries that it cannot see put back in their places."""
    bindings, earlier = _bindings(wanted), _bindings(now)
    for entry in (entry for binding in bindings.values() for entry in binding.entries):
        require_customer(key, entry.customer)
    for where in {where for where, _ in _hidden(key, now)} & bindings.keys():
        own = {caller(entry): entry for entry in bindings[where].entries}
        kept = {caller(e): e for e in earlier[where].entries if caller(e) in own or not key.may_name(e.customer)}
        with place(f"deployments.{where[0]}.bindings.{where[1]}"):
            bindings[where] = BindingSpec.model_validate(dict(bindings[where], entries=[*(kept | own).values()]))
    whole = _with_bindings(wanted, bindings)
    require_others_untouched(key, now, whole)
    return whole


def propose(
    key: ApiKey, revise: Callable[[Manifest], Manifest], secrets: changes.Secrets | None = None, note: str = ""
) -> Changed:
    """As `changes.propose`, where `revise` gets only what the key sees."""

    def scoped(now: Manifest) -> Manifest:
        return completed(key, now, revise(visible(key, now)))

    return Changed.of(changes.propose(key.tenant_id, key.member, scoped, secrets, note))
