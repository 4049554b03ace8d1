"""One part of the configuration at a time. A part's address is its place in the manifest."""

from typing import Annotated, Any

from ninja import Router
from ninja.params.functions import Path
from pydantic import BaseModel, Field

from approvals import changes
from constal.api import entries
from constal.api.access import KeyRequest, require_customer
from constal.api.configuration import READ, WRITE
from constal.api.shapes import Acknowledged, Changed, Customer, Given, Named, Page
from constal.catalog import credentials
from constal.catalog import manifest as specs
from constal.catalog.manifest import BindingEntry, Manifest, Name
from constal.lib.errors import NotFound

router = Router(tags=["configuration"])


class Outer(BaseModel):
    name: Name


class Inner(Outer):
    part: str = Field(min_length=1, max_length=300)


_OUTER, _INNER = Annotated[Outer, Path()], Annotated[Inner, Path()]


def _find(manifest: Manifest, path: list[str]) -> Any:
    found: Any = manifest
    for name in path:
        if (found := found.get(name) if isinstance(found, dict) else getattr(found, name)) is None:
            raise NotFound(f"The configuration has no {'.'.join(path)}.")
    return found


def _add(noun: str, address: str, spec: type[BaseModel]) -> None:
    def path(where: Outer) -> list[str]:
        return [segment.format_map(dict(where)) for segment in address.split("/")]

    def get(request: KeyRequest, where: Outer, working: bool = False) -> Any:
        return _find(entries.configuration(request.auth, working=working), path(where))

    def put(request: KeyRequest, where: Outer, given: BaseModel, note: str = "") -> Changed:
        value = given.model_dump(mode="json")
        return entries.propose(request.auth, lambda now: changes.edited(now, path(where), value), note=note)

    def delete(request: KeyRequest, where: Outer, note: str = "") -> Changed:
        return entries.propose(request.auth, lambda now: changes.edited(now, path(where), None), note=note)

    put.__annotations__["given"] = spec
    for view, response, options in ((get, spec, READ), (put, Changed, WRITE), (delete, Changed, WRITE)):
        method, view.__name__ = view.__name__.upper(), f"{view.__name__}_{noun}"
        view.__annotations__["where"] = _INNER if "{part}" in address else _OUTER
        router.add_api_operation(f"/configuration/{address}", [method], view, response=response, **options)


_add("credential", "credentials/{name}", specs.CredentialSpec)
_add("queue", "queues/{name}", specs.QueueSpec)
_add("channel", "channels/{name}", specs.ChannelSpec)
_add("resource", "resources/{name}", specs.ResourceSpec)
_add("operation", "resources/{name}/operations/{part}", specs.Operation)
_add("deployment", "deployments/{name}", specs.DeploymentSpec)
_add("tool", "deployments/{name}/tools/{part}", specs.ToolConfig)
_add("binding", "deployments/{name}/bindings/{part}", specs.BindingSpec)
_add("policy", "deployments/{name}/policy", specs.Policy)

_ENTRIES = "/configuration/deployments/{name}/bindings/{binding}/entries"
_SECRET = "/configuration/credentials/{name}/secret"


class EntryCaller(Given):
    customer: Customer
    principal: str | None = None


class Secret(Given):
    secret: str = Field(repr=False, json_schema_extra={"writeOnly": True})


class SecretState(BaseModel):
    set: bool


def _with_entry(
    request: KeyRequest, name: str, binding: str, caller: tuple[str, str | None], entry: BindingEntry | None
) -> Changed:
    path = ["deployments", name, "bindings", binding, "entries"]

    def revise(now: Manifest) -> Manifest:
        listed = {entries.caller(each): each for each in _find(now, path)}
        if entry is None and caller not in listed:
            raise NotFound("There is no such entry.")
        return changes.edited(now, path, [each.model_dump() for each in (listed | {caller: entry}).values() if each])

    require_customer(request.auth, caller[0])
    return entries.propose(request.auth, revise)


@router.get(_ENTRIES, response=Page[BindingEntry], **READ)
def list_entries(request: KeyRequest, name: Named, binding: Named, working: bool = False) -> Page[BindingEntry]:
    manifest = entries.configuration(request.auth, working=working)
    return Page[BindingEntry](items=_find(manifest, ["deployments", name, "bindings", binding, "entries"]))


@router.put(_ENTRIES, response=Changed, **WRITE)
def put_entry(request: KeyRequest, name: Named, binding: Named, given: BindingEntry) -> Changed:
    return _with_entry(request, name, binding, entries.caller(given), given)


@router.post(f"{_ENTRIES}/delete", response=Changed, **WRITE)
def delete_entry(request: KeyRequest, name: Named, binding: Named, given: EntryCaller) -> Changed:
    """The customer is in the body because addresses end up in logs."""
    return _with_entry(request, name, binding, (given.customer, given.principal), None)


@router.get(_SECRET, response=SecretState, **READ)
def has_secret(request: KeyRequest, name: Named) -> SecretState:
    _find(entries.configuration(request.auth, working=False), ["credentials", name])
    return SecretState(set=name in credentials.with_secrets(request.auth.tenant_id))


@router.put(_SECRET, response=Changed, **WRITE)
def set_secret(request: KeyRequest, name: Named, given: Secret, note: str = "") -> Changed:
    """Sets or rotates it."""

    def declared(now: Manifest) -> Manifest:
        _find(now, ["credentials", name])
        return now

    return entries.propose(request.auth, declared, {name: given.secret}, note)


@router.delete(_SECRET, response=Acknowledged, **WRITE)
def revoke_secret(request: KeyRequest, name: Named) -> Acknowledged:
    changes.revoke_credential(request.auth.member, name)
    return Acknowledged(status="revoked")
