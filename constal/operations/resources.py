"""Connecting an outside system: testing it, and reading its operations from an OpenAPI document or an MCP server."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from approvals import changes
from approvals.actions import require
from constal.adapters import openapi
from constal.catalog import credentials, pinned
from constal.catalog.files import place
from constal.catalog.manifest import Manifest, Operation, ResourceSpec
from constal.lib.errors import Conflict, Forbidden, Invalid, NotFound
from constal.sdk.adapter import Done
from constal.sdk.values import Json
from constal.tenants.actions import audit
from constal.tenants.models import Member, Role
from runs import deploying

Imported = tuple[changes.Proposed, dict[str, str]]
"""The change, and why each operation that was left out was."""
_SECONDS = 60
_ROUTE_CHOICES = ("idempotency_header", "conflict_is_refusal", "headers")
_WORDING = ("title", "description", "example", "examples")


def test_connection(by: Member, name: str) -> tuple[bool, str]:
    """On the live revision, with its own credential. It makes no write."""
    require(by, Role.ADMIN)
    spec = deploying.current(by.tenant_id).resources.get(name)
    if spec is None:
        raise NotFound("There is no such resource. One that is waiting for review cannot be tested yet.")
    audit(by.tenant_id, by, "resource.tested", name)
    try:
        access = _access(by.tenant_id, spec.credential)
        outcome = _using(by.tenant_id, name, spec, lambda adapter: adapter.probe(access.secret, access.auth))
    except (Conflict, Invalid) as refusal:
        return False, str(refusal)
    return (True, str(outcome.value)) if isinstance(outcome, Done) else (False, outcome.reason)


def described(document: bytes, url: str | None = None, *, allow_private: bool = False) -> tuple[ResourceSpec, Json]:
    """The resource that an OpenAPI document describes, and what was skipped."""
    with place("The OpenAPI document"):
        found = openapi.read(document)
        skipped = found.pop("skipped")
        return _addressed(ResourceSpec.model_validate(found), url, None, allow_private), skipped


def import_openapi(
    by: Member,
    name: str,
    document: bytes,
    *,
    url: str | None = None,
    credential: str | None = None,
    allow_private: bool = False,
) -> Imported:
    """A resource that exists keeps its address and credential, unless others are given."""
    require(by, Role.ADMIN)
    fresh, skipped = described(document)
    return _merge(by, name, fresh, lambda spec: _addressed(spec, url, credential, allow_private)), skipped


def discover_mcp(
    by: Member, name: str, *, url: str | None = None, credential: str | None = None, allow_private: bool = False
) -> Imported:
    """Pin the tools that an MCP server lists now. A listing is taken whole, so none is skipped."""
    require(by, Role.ADMIN)
    known = _known(changes.working(by.tenant_id, by), name, "mcp") or ResourceSpec(kind="mcp")
    spec = _addressed(known, url, credential, allow_private)
    _require_reviewed_address(by.tenant_id, spec)
    access = _access(by.tenant_id, spec.credential)
    audit(by.tenant_id, by, "resource.discovered", name[:50])
    found = _using(by.tenant_id, name, spec, lambda adapter: adapter.discover(access.secret, access.auth))
    with place(f"resources.{name}"):
        fresh = ResourceSpec(kind="mcp", operations=found)
    return _merge(by, name, fresh, lambda _: spec), {}


def _known(manifest: Manifest, name: str, kind: str) -> ResourceSpec | None:
    spec = manifest.resources.get(name)
    if spec and spec.kind != kind:
        raise Conflict(f'The resource "{name}" is of kind {spec.kind}. Choose another name.')
    return spec


def _addressed(spec: ResourceSpec, url: str | None, credential: str | None, allow_private: bool) -> ResourceSpec:
    given = {key: value for key, value in {"url": url, "allow_private": allow_private}.items() if value}
    return spec.model_copy(update={"settings": spec.settings | given, "credential": credential or spec.credential})


def _require_reviewed_address(tenant: str, spec: ResourceSpec) -> None:
    """Otherwise one admin alone could have any secret sent to a server of their own."""
    live = deploying.current(tenant)
    reviewed = [(each.settings.get("url"), each.credential) for each in live.resources.values()]
    if live.second_admin and spec.credential and (spec.settings.get("url"), spec.credential) not in reviewed:
        raise Forbidden(
            "A credential goes only to an address that a second admin has approved. "
            "Add the resource with its address and credential, and discover its tools once that is approved."
        )


def _access(tenant: str, credential: str | None) -> credentials.Access:
    if credential is None:
        return credentials.Access()
    access = credentials.access(tenant, credential)
    if access.secret is None:
        raise Conflict(f'The credential "{credential}" has no secret: it is unset, revoked or waiting for review.')
    return access


def _using(tenant: str, name: str, spec: ResourceSpec, use: Callable[[Any], Awaitable[Any]]) -> Any:
    async def once() -> Any:
        async with asyncio.timeout(_SECONDS), aclosing(kind(tenant, spec.settings)) as adapter:
            return await use(adapter)

    with place(f"resources.{name}"):
        kind = pinned.adapter_class(spec)
        try:
            return asyncio.run(once())
        except TimeoutError:
            raise ValueError(f"the service did not answer within {_SECONDS} seconds") from None


def _merge(
    by: Member, name: str, fresh: ResourceSpec, address: Callable[[ResourceSpec], ResourceSpec]
) -> changes.Proposed:
    notes: list[str] = []

    def revise(now: Manifest) -> Manifest:
        known = _known(now, name, fresh.kind)
        operations = _operations(known.operations if known else {}, fresh.operations, notes)
        spec = address(known or fresh).model_copy(update={"operations": operations})
        return changes.edited(now, ["resources", name], spec.model_dump(mode="json"))

    proposed = changes.propose(by.tenant_id, by, revise, note="Import the operations of a resource.")
    return replace(proposed, warnings=[*notes, *proposed.warnings])


def _operations(known: dict[str, Operation], fresh: dict[str, Operation], notes: list[str]) -> dict[str, Operation]:
    changed = {name for name in known.keys() & fresh.keys() if _contract(known[name]) != _contract(fresh[name])}
    merged = known | {name: operation for name, operation in fresh.items() if name not in known}
    for name, old in known.items():
        if name not in fresh:
            notes.append(f'The service no longer lists "{name}". It was kept; remove it if it is gone.')
        elif name in changed:
            merged[name] = _revised(old, fresh[name])
            advice = "Check it." if merged[name].effect else "Check it, and classify it again."
            notes.append(f'The route or schema of "{name}" has changed. {advice}')
        if name not in changed and old.reconcile and old.reconcile.operation in changed:
            merged[name] = old.model_copy(update={"effect": None, "reconcile": None})
            notes.append(f'The read that reconciles "{name}" has changed. Check it, and classify it again.')
    return merged


def _revised(old: Operation, new: Operation) -> Operation:
    """It stays a read only if it was one and a first import would make it one."""
    route = new.route | {key: old.route[key] for key in _ROUTE_CHOICES if key in old.route}
    described = {"route": route, "input": new.input, "output": new.output, "description": new.description}
    return old.model_copy(update=described | {"effect": None if old.writes else new.effect, "reconcile": None})


def _contract(operation: Operation) -> object:
    """What the service decides, without what an admin chooses or words."""
    if "pin" in operation.route:
        return operation.route["tool"], operation.route["pin"]
    route = {key: value for key, value in operation.route.items() if key not in _ROUTE_CHOICES}
    return route, _unworded(operation.input), _unworded(operation.output)


def _unworded(schema: Any, *, names: bool = False) -> Any:
    """With `names`, the keys are the names of properties, and one may well be "title"."""
    if isinstance(schema, list):
        return [_unworded(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _unworded(value, names=not names and key in ("properties", "$defs"))
        for key, value in schema.items()
        if names or not (key in _WORDING or key.startswith("x-"))
    }
