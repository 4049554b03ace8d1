import json
import tomllib

import pytest
from fastapi import FastAPI, Request, Response
from mcp.server import MCPServer

from approvals import changes
from constal.catalog import files
from constal.catalog.manifest import Manifest
from constal.lib.errors import Conflict, Forbidden, Invalid
from constal.operations import resources
from constal.tenants.actions import add_member
from constal.tenants.models import AuditEntry
from runs import deploying
from tests.servers import serving


def document(amount="integer", *, paths=None):
    body = {"type": "object", "properties": {"amount": {"type": amount}, "title": {"type": "string"}}}
    answers = {"responses": {"200": {"description": "OK"}}}
    refund = {"operationId": "refund", "requestBody": {"content": {"application/json": {"schema": body}}}, **answers}
    paths = paths or {"/refunds": {"post": refund, "get": {"operationId": "list", **answers}, "trace": answers}}
    return json.dumps({"openapi": "3.1.0", "servers": [{"url": "https://shop.example"}], "paths": paths}).encode()


@pytest.fixture
def admin(tenant):
    return add_member(tenant, f"ada@{tenant}.example", "Ada", "admin", None)


def live(admin, name="shop"):
    return deploying.current(admin.tenant_id).resources[name]


def classify(admin, resource, name, **fields):
    operation = live(admin, resource).operations[name].model_dump()
    changes.edit(admin, ["resources", resource, "operations", name], operation | fields)


def test_importing_again_keeps_what_the_admin_set(admin):
    _, skipped = resources.import_openapi(admin, "shop", document(), url="https://eu.shop.example")
    refund = live(admin).operations["refund"]
    assert list(skipped) == ["TRACE /refunds"] and refund.effect is None
    worded = json.loads(json.dumps(refund.input))
    worded["properties"]["amount"] |= {"title": "Amount", "x-currency": "USD"}
    route = refund.route | {"idempotency_header": "X-Once"}
    classify(admin, "shop", "refund", effect="idempotent", receipt="Done.", input=worded, route=route)
    proposed, _ = resources.import_openapi(admin, "shop", document())
    assert (proposed.change, proposed.warnings) == (None, [])

    proposed, _ = resources.import_openapi(admin, "shop", document("number"))
    refund = live(admin).operations["refund"]
    assert (refund.effect, refund.receipt, refund.route["idempotency_header"]) == (None, "Done.", "X-Once")
    assert refund.input["properties"]["amount"]["type"] == "number"
    assert proposed.warnings == ['The route or schema of "refund" has changed. Check it, and classify it again.']
    assert live(admin).settings["url"] == "https://eu.shop.example"


@pytest.mark.parametrize(("effect", "afterwards"), [("read-only", "read-only"), ("idempotent", None)])
def test_a_changed_get_stays_a_read_only_if_it_was_one(admin, effect, afterwards):
    resources.import_openapi(admin, "shop", document())
    classify(admin, "shop", "list", effect=effect)
    moved = {"/v2/refunds": {"get": {"operationId": "list", "responses": {}}}}
    proposed, _ = resources.import_openapi(admin, "shop", document(paths=moved))
    assert live(admin).operations["list"].effect == afterwards and "refund" in live(admin).operations
    assert len(proposed.warnings) == 2


def test_a_bad_import_changes_nothing(admin):
    with pytest.raises(Invalid, match="Swagger 2"):
        resources.import_openapi(admin, "shop", b'{"swagger": "2.0"}')
    with pytest.raises(Invalid, match='no credential named "absent"'):
        resources.import_openapi(admin, "shop", document(), credential="absent")
    with pytest.raises(Forbidden):
        resources.import_openapi(add_member(admin.tenant_id, "s@x.example", "S", "support", None), "shop", document())
    assert deploying.latest(admin.tenant_id) is None


def test_a_connection_is_tested_with_its_credential_and_no_write(admin):
    app, seen = FastAPI(), []

    @app.middleware("http")
    async def answer(request: Request, _):
        seen.append(request.method)
        return Response(status_code=200 if request.headers.get("authorization") == "Bearer right" else 401)

    with serving(app) as url:
        changes.apply(admin, Manifest(), {"shop": "wrong"})
        resources.import_openapi(admin, "shop", document(), url=url, credential="shop", allow_private=True)
        assert not resources.test_connection(admin, "shop")[0]
        changes.apply(admin, Manifest(), {"shop": "right"})
        assert resources.test_connection(admin, "shop")[0]
        changes.revoke_credential(admin, "shop")
        ok, sentence = resources.test_connection(admin, "shop")
    assert not ok and "revoked" in sentence and len(seen) == 2 and set(seen) <= {"GET", "HEAD"}
    assert AuditEntry.of(admin.tenant_id).filter(action="resource.tested").count() == 3


@pytest.fixture(scope="module")
def crm():
    server = MCPServer("crm")

    @server.tool()
    def find(name: str) -> str:
        return name

    with serving(server.streamable_http_app(), lifespan="on") as url:
        yield f"{url}/mcp"


def test_an_mcp_servers_tools_are_pinned_unclassified_and_keep_their_class(admin, crm):
    with pytest.raises(Invalid, match="private address"):
        resources.discover_mcp(admin, "crm", url=crm)
    resources.discover_mcp(admin, "crm", url=crm, allow_private=True)
    assert live(admin, "crm").operations["find"].effect is None
    classify(admin, "crm", "find", effect="read-only")
    assert resources.discover_mcp(admin, "crm")[0].change is None
    assert resources.test_connection(admin, "crm") == (True, "The server offers 1 tool.")
    with pytest.raises(Conflict, match="of kind mcp"):
        resources.import_openapi(admin, "crm", document())


def test_with_a_second_admin_a_credential_goes_only_to_an_approved_address(admin, crm):
    changes.apply(admin, Manifest(second_admin=True), {"token": "secret"})
    with pytest.raises(Forbidden, match="second admin"):
        resources.discover_mcp(admin, "crm", url=crm, credential="token", allow_private=True)
    spec = {"kind": "mcp", "credential": "token", "settings": {"url": crm, "allow_private": True}}
    change = changes.edit(admin, ["resources", "crm"], spec).change
    changes.review(add_member(admin.tenant_id, "bo@x.example", "Bo", "admin", None), change.pk, approved=True)
    assert resources.discover_mcp(admin, "crm")[0].change.status == "pending"


def test_the_command_prints_a_resource(tmp_path, command):
    (tmp_path / "api.json").write_bytes(document())
    printed = command("import-openapi", tmp_path / "api.json", "--name", "shop")
    assert "TRACE /refunds" in printed.err and list(tomllib.loads(printed.out)) == ["resources"]
    assert set(files.parse(printed.out.encode()).resources["shop"].operations) == {"refund", "list"}
