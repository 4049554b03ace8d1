"""Every management route, read from the API's own description."""

import re

import httpx2
import pytest

from constal.tenants import keys
from constal.urls import api as described
from tests.api.conftest import ok
from tests.operations.store import refund, rule

ROUTES = [
    (method, path.removeprefix("/api/v1"), operation.get("x-scope"))
    for path, methods in described.get_openapi_schema().get("paths").items()
    for method, operation in methods.items()
    if operation["tags"] != ["conversations"]
]
VALUES = {"name": "test", "deployment": "test", "part": "store", "binding": "store", "tool": "refund"}
VALUES |= {"control": "pause"}
BODIES = {
    "/runs": {"deployment": "test", "input": "Hi"},
    "/move": {"version": "1"},
    "/decision": {"answer": {"approved": True}},
    "/search": {"question": "Hi"},
    "/reveal": {"reason": "A check."},
    "/customers/export": {"customer": "ann"},
    "/review": {"approved": True},
}


def send(client, method, path, **values):
    address = re.sub(r"\{(\w+)\}", lambda slot: str((VALUES | values).get(slot[1], 1)), path)
    body = next((body for ending, body in BODIES.items() if path.endswith(ending)), {})
    return client.request(method, address, json=body, headers={"Idempotency-Key": "1"})


def test_every_route_needs_a_key_with_its_scope(url, client, tenant):
    assert len(ROUTES) > 60 and {scope for *_, scope in ROUTES} == set(keys.SCOPES)
    lacking = {scope: client(tenant, set(keys.SCOPES) - {scope}) for scope in keys.SCOPES}
    with httpx2.Client(base_url=url, trust_env=False) as stranger:
        for method, path, scope in ROUTES:
            assert send(stranger, method, path).status_code == 401, path
            assert send(lacking[scope], method, path).json() == {"detail": f"This API key lacks the scope {scope}."}


def test_an_auditors_key_writes_nothing_whatever_its_scopes(client, h, api):
    h.deploy(policy={"rules": [rule("ask_staff")]})
    chat, auditor = refund(h, 5), client(h.tenant, role="auditor")
    before = ok(api.get("/audit"))
    for method, path, scope in ROUTES:
        status = send(auditor, method, path, run=chat.runs[0].id, wait=chat.waits[0]["id"]).status_code
        for_admins = scope.endswith("write") or path == "/customers/export"
        assert status in ((403, 404, 422) if for_admins else (200, 404)), (method, path, status)
    assert ok(api.get("/audit")) == before


@pytest.mark.parametrize("outsider", ["another tenant", "other customers"])
def test_runs_and_approvals_are_hidden_from_a_key_for(client, h, tenant, outsider):
    h.deploy(policy={"rules": [rule("ask_staff")]})
    chat = refund(h, 5)
    other = client(tenant) if outsider == "another tenant" else client(h.tenant, customers=["bob", "anna*"])
    for method, path, _ in ROUTES:
        if "{run}" in path or "{wait}" in path:
            assert send(other, method, path, run=chat.runs[0].id, wait=chat.waits[0]["id"]).status_code == 404, path
    assert ok(other.get("/runs"))["items"] == ok(other.get("/approvals"))["items"] == []
    assert chat.runs[0].status == "suspended"


def test_only_the_routes_that_take_files_take_large_bodies(api):
    padding = b"#" + b"x" * 7_000_000
    assert ok(api.post("/configuration.toml", content=padding))["change"] is None
    assert api.post("/configuration.toml", content=padding * 2).status_code == 413
    assert api.post("/runs", content=padding[:300_000]).status_code == 413


@pytest.mark.parametrize(
    "path", ["/runs/a%00", "/runs?after=%00", "/runs?status=x", "/revisions/99999999999999999999", "/audit?action=%00"]
)
def test_a_bad_parameter_is_refused(api, path):
    assert api.get(path).status_code == 422
