"""Testing and importing resources, and resolving bindings."""

from typing import Annotated, Any

from ninja import Query, Router
from pydantic import BaseModel

from constal.api.access import KeyRequest, require_customer
from constal.api.configuration import READ, WRITE, taking
from constal.api.shapes import Changed, Customer, Given, Named
from constal.catalog.manifest import Name
from constal.operations import bindings, resources

router = Router(tags=["configuration"])


class Tested(BaseModel):
    ok: bool
    detail: str


class Address(Given):
    url: str | None = None
    credential: Name | None = None
    allow_private: bool = False


class Imported(Changed):
    skipped: dict[str, str]


class Caller(Given):
    customer: Customer | None = None
    principal: str | None = None
    claims: dict[str, Any] = {}


def _imported(done: resources.Imported) -> Imported:
    return Imported(**dict(Changed.of(done[0])), skipped=done[1])


@router.post("/configuration/resources/{name}/test", response=Tested, **WRITE)
def test_connection(request: KeyRequest, name: Named) -> Tested:
    ok, detail = resources.test_connection(request.auth.member, name)
    return Tested(ok=ok, detail=detail)


@router.post("/configuration/resources/{name}/openapi", response=Imported, **taking("application/json", "text/yaml"))
def import_openapi(request: KeyRequest, name: Named, address: Annotated[Address, Query()]) -> Imported:
    return _imported(resources.import_openapi(request.auth.member, name, request.body, **dict(address)))


@router.post("/configuration/resources/{name}/mcp", response=Imported, **WRITE)
def discover_mcp(request: KeyRequest, name: Named, address: Address) -> Imported:
    return _imported(resources.discover_mcp(request.auth.member, name, **dict(address)))


@router.post("/configuration/deployments/{name}/resolve", response=bindings.Resolution, **READ)
def resolve_bindings(request: KeyRequest, name: Named, caller: Caller) -> bindings.Resolution:
    require_customer(request.auth, caller.customer)
    return bindings.resolve_for(request.auth.member, name, caller.customer, caller.principal, caller.claims)
