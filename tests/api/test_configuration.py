import pytest

from constal.catalog import credentials
from runs import deploying
from tests.api.conftest import ok
from tests.operations.store import refund, rule
from tests.operations.test_resources import document

DEPLOYMENT = "/configuration/deployments/test"
ENTRIES = f"{DEPLOYMENT}/bindings/store/entries"


def test_an_export_applies_again_with_no_change(api):
    ok(api.post("/configuration/resources/shop/openapi", content=document()))
    assert (
        ok(api.post("/configuration.toml?prune=true", content=api.get("/configuration.toml").content))["change"] is None
    )
    manifest = ok(api.get("/configuration"))
    assert ok(api.post("/configuration", json={"manifest": manifest, "prune": True}))["change"] is None


def test_apply_merges_unless_it_prunes(api):
    ok(api.post("/configuration", json={"manifest": {"queues": {"slow": {}}}}))
    assert ok(api.get("/configuration"))["deployments"]
    ok(api.post("/configuration", json={"manifest": {"queues": {"slow": {}}}, "prune": True}))
    assert not ok(api.get("/configuration"))["deployments"]


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        ({"queues": {"slow": {"rate": 0}}}, "manifest.queues.slow.rate: Input should be greater than 0"),
        ({"channels": {"web": {"deployment": "absent"}}}, 'channels.web: there is no deployment named "absent"'),
        ({"tenant": "other"}, 'The manifest is for tenant "other"'),
    ],
)
def test_a_bad_manifest_is_refused_naming_the_place(api, manifest, said):
    response = api.post("/configuration", json={"manifest": manifest})
    assert response.status_code == 422 and said in response.json()["detail"]


@pytest.mark.parametrize(
    ("place", "part"),
    [
        ("credentials/crm", {"kind": "basic", "username": "me"}),
        ("queues/slow", {"rate": 3}),
        ("channels/{tenant}-web", {"deployment": "test"}),
        ("resources/crm", {"kind": "http", "settings": {"url": "https://crm.example"}}),
        ("resources/store/operations/order.list", {"effect": "read-only"}),
        ("deployments/second", {"instructions": "Be brief."}),
        ("deployments/test/tools/opening", {"operation": "store.hours", "description": "Hours."}),
        ("deployments/test/bindings/spare", {"resource": "store"}),
    ],
)
def test_a_part_is_put_read_and_deleted(api, h, place, part):
    address = "/configuration/" + place.format(tenant=h.tenant)
    assert ok(api.put(address, json=part, params={"note": "Why."}))["change"]["note"] == "Why."
    assert ok(api.get(address)).items() >= part.items()
    ok(api.delete(address))
    assert api.get(address).status_code == api.delete(address).status_code == 404


def test_a_policy_is_previewed_then_put_and_rolled_back(api, h):
    run, policy = refund(h, 5).runs[0], {"rules": [rule("deny")]}
    manifest = {"deployments": {"test": ok(api.get(DEPLOYMENT)) | {"policy": policy}}}
    [change] = ok(api.post("/configuration/preview", json={"manifest": manifest}))["changes"]
    assert (change["run"], change["after"]["then"]) == (run.id, "deny")
    assert ok(api.post("/configuration/preview.toml?days=2", content=b""))["unchanged"] == 1
    assert ok(api.put(f"{DEPLOYMENT}/policy", json=policy))["change"]["revision"] == 2
    assert '"deny"' in ok(api.get("/revisions/2"))["diff"]
    ok(api.post("/revisions/1/rollback"))
    assert [item["revision"] for item in ok(api.get("/revisions?after=3"))["items"]] == [2, 1]
    assert ok(api.get(f"{DEPLOYMENT}/policy"))["rules"][0]["then"] == "allow"


def test_a_secret_is_write_only_and_never_taken_from_the_environment(api, h, monkeypatch):
    monkeypatch.setenv("SERVER_SECRET", "the-servers-own")
    secret = "/configuration/credentials/crm/secret"
    assert api.put(secret, json={"secret": "x"}).status_code == 404
    ok(api.post("/configuration.toml", content=b'credentials.crm.env = "SERVER_SECRET"'))
    assert ok(api.get(secret)) == {"set": False}
    answers = [api.put(secret, json={"secret": value}) for value in ("hunter-1", "hunter-2", "hunter\n3", ["hunter"])]
    assert [answer.status_code for answer in answers] == [200, 200, 422, 422]
    assert credentials.read(h.tenant, "crm") == "hunter-2"
    answers += [api.get(path) for path in ("/configuration", "/configuration.toml", "/revisions/4", "/audit", secret)]
    assert not any("hunter" in answer.text for answer in answers)
    ok(api.delete(secret))
    assert ok(api.get(secret)) == {"set": False}


def test_a_change_waits_for_another_person_but_a_switch_does_not(api, client, h):
    ok(api.post("/configuration", json={"manifest": {"second_admin": True}}))
    change = ok(api.put("/configuration/queues/slow", json={"rate": 1}))["change"]
    assert ok(api.get("/changes"))["items"] == [change] and "slow" in ok(api.get(f"/changes/{change['id']}"))["diff"]
    assert api.get("/configuration/queues/slow").status_code == 404
    assert ok(api.get("/configuration/queues/slow?working=true"))["rate"] == 1
    review = f"/changes/{change['id']}/review"
    assert client(h.tenant).post(review, json={"approved": True}).status_code == 403
    assert ok(client(h.tenant, maker="bo").post(review, json={"approved": True}))["status"] == "applied"

    ok(api.put("/switches/test/refund"))
    refund(h, 5)
    assert not h.store.calls and ok(api.get("/switches"))["items"][0]["tool"] == "refund"
    ok(api.delete("/switches/test/refund"))
    assert ok(api.get("/switches"))["items"] == []


def test_a_resource_is_imported_and_tested(api):
    imported = ok(api.post("/configuration/resources/shop/openapi?url=https://eu.shop.example", content=document()))
    assert list(imported["skipped"]) == ["TRACE /refunds"]
    assert ok(api.get("/configuration/resources/shop"))["settings"] == {"url": "https://eu.shop.example"}
    assert ok(api.post("/configuration/resources/store/test"))["ok"]
    assert "url" in api.post("/configuration/resources/crm/mcp", json={}).json()["detail"]


def entry(customer):
    return {"customer": customer, "resource": "store"}


def customers(h):
    return [each.customer for each in deploying.current(h.tenant).deployments["test"].bindings["store"].entries]


@pytest.fixture
def acme(api, client, h):
    """A key for some of the customers who have entries."""
    for customer in ("acme-1", "zenith"):
        ok(api.put(ENTRIES, json=entry(customer)))
    return client(h.tenant, customers=["acme-*"])


def test_a_key_sees_only_its_own_customers(acme, h):
    paths = [
        "/configuration",
        "/configuration.toml",
        DEPLOYMENT,
        f"{DEPLOYMENT}/bindings/store",
        ENTRIES,
        "/revisions/3",
    ]
    for path in paths:
        assert "acme-1" in acme.get(path).text and "zenith" not in acme.get(path).text
    assert ok(acme.post(f"{DEPLOYMENT}/resolve", json={"customer": "acme-1"}))["rows"][0]["matched"] == "customer"
    own, _ = refund(h, 5, "acme-1"), refund(h, 5, "zenith")
    manifest = {"deployments": {"test": ok(acme.get(DEPLOYMENT)) | {"policy": {}}}}
    report = ok(acme.post("/configuration/preview", json={"manifest": manifest}))
    assert [change["run"] for change in report["changes"]] == [own.runs[0].id]


def test_a_key_changes_its_own_entries_and_keeps_the_others(acme, h):
    exported = acme.get("/configuration.toml").content
    assert ok(acme.post("/configuration.toml?prune=true", content=exported))["change"] is None
    ok(acme.put(f"{DEPLOYMENT}/bindings/store", json={"resource": "store", "entries": [entry("acme-2")]}))
    assert customers(h) == ["zenith", "acme-2"]
    ok(acme.post(f"{ENTRIES}/delete", json={"customer": "acme-2"}))
    ok(acme.post("/revisions/3/rollback"))
    assert customers(h) == ["acme-1", "zenith"]


def test_a_key_neither_names_nor_removes_another_customer(acme, api, client, h):
    binding = {"resource": "store", "entries": [entry("zenith")]}
    manifest = {"manifest": {"deployments": {"test": ok(acme.get(DEPLOYMENT)) | {"bindings": {"store": binding}}}}}
    ok(api.post("/configuration", json={"manifest": {"second_admin": True}}))
    pending = ok(client(h.tenant, maker="bo").put(ENTRIES, json=entry("yonder")))["change"]["id"]
    answers = [
        acme.put(ENTRIES, json=entry("other")),
        acme.post(f"{ENTRIES}/delete", json={"customer": "zenith"}),
        acme.put(f"{DEPLOYMENT}/bindings/store", json=binding),
        acme.post("/configuration", json=manifest),
        acme.post("/configuration/preview", json=manifest),
        acme.post(f"{DEPLOYMENT}/resolve", json={"customer": "zenith"}),
        acme.post("/runs", json={"deployment": "test", "customer": "zenith"}, headers={"Idempotency-Key": "1"}),
    ]
    unnamed = [
        acme.delete(f"{DEPLOYMENT}/bindings/store"),
        acme.delete(DEPLOYMENT),
        acme.post("/configuration", json={"manifest": {}, "prune": True}),
        acme.post("/revisions/2/rollback"),
        acme.post(f"/changes/{pending}/review", json={"approved": True}),
    ]
    assert [answer.status_code for answer in answers + unnamed] == [403] * 12
    assert not any("zenith" in answer.text or "yonder" in answer.text for answer in unnamed)
    assert customers(h) == ["acme-1", "zenith"]
