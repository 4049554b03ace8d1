import json

import pytest

from constal.testing import Unknown
from runs import queries
from tests.api.conftest import ok
from tests.operations.store import open_store, refund, rule

REQUEST = json.dumps(["refund", {"order": "ann-1", "amount": 5}])


def start(api, key="one", **given):
    body = {"deployment": "test", "input": REQUEST, "customer": "ann"} | given
    return api.post("/runs", json=body, headers={"Idempotency-Key": key})


def test_a_run_starts_once_for_its_key(api, h):
    h.deploy(policy={"rules": [rule("allow", "principal.claims.gold && principal.id.startsWith('key:')")]})
    first, again = start(api, claims={"gold": True}), start(api, claims={"gold": True})
    assert (first.status_code, again.status_code) == (201, 200) and ok(first)["id"] == ok(again)["id"]
    assert start(api).status_code == start(api, claims={"gold": True}, input="Other").status_code == 409
    h.settle()
    run = ok(api.get(f"/runs/{ok(first)['id']}"))
    assert (run["status"], run["customer"], run["output"]["text"]) == ("completed", "[USER_ID_1]", "Done.")
    assert len(h.store.calls) == 1
    assert "intent" in [line["kind"] for line in ok(api.get(f"/runs/{run['id']}/journal"))["items"]]


@pytest.mark.parametrize(
    "given", [{"input": 5}, {"claims": {"sub": "bob"}}, {"customer": None, "claims": {"gold": True}}, {"custmer": "a"}]
)
def test_a_bad_start_makes_no_run(api, given):
    assert start(api, **given).status_code == 422 and ok(api.get("/runs"))["items"] == []


def test_nobody_approves_a_call_that_their_own_key_started(api, client, h):
    h.deploy(policy={"rules": [rule("ask_staff", reason="Always.")]})
    start(api)
    h.settle()
    [wait] = ok(api.get("/approvals"))["items"]
    assert (wait["question"]["arguments"]["amount"], wait["question"]["reason"]) == ("[DETAIL_1]", "Always.")
    address, yes = f"/approvals/{wait['id']}/decision", {"answer": {"approved": True, "note": "Fine."}}
    assert client(h.tenant).post(address, json=yes).status_code == 403
    assert client(h.tenant, role="support", maker="bo").post(address, json=yes).status_code == 403
    assert ok(client(h.tenant, role="approver", maker="bo").post(address, json=yes))["answer"] == yes["answer"]
    h.settle()
    assert len(h.store.calls) == 1


def test_an_unknown_outcome_is_read_and_settled(client, harness):
    h = open_store(harness, refund=lambda call: Unknown("It timed out."))
    api, chat = client(h.tenant), refund(h, 5)
    [wait] = ok(api.get("/unknown-outcomes"))["items"]
    address = f"/unknown-outcomes/{wait['id']}"
    assert len(ok(api.get(address))["attempts"]) == 1 and api.get(f"/approvals/{wait['id']}").status_code == 404
    assert api.post(f"{address}/decision", json={"answer": {"approved": True}}).status_code == 422
    ok(api.post(f"{address}/decision", json={"answer": {"happened": False, "evidence": "Not in the books."}}))
    h.settle()
    assert chat.runs[0].status == "completed"


def test_runs_are_controlled_and_paged(api, h, monkeypatch):
    h.deploy(policy={"rules": [rule("ask_staff")]})
    run = ok(start(api))["id"]
    h.settle()
    assert ok(api.post(f"/runs/{run}/pause"))["status"] == "paused"
    assert api.post(f"/runs/{run}/move", json={"version": "1\0"}).status_code == 422
    ok(api.post(f"/runs/{run}/move", json={"version": "1.0.0"}))
    assert ok(api.post(f"/runs/{run}/cancel"))["status"] == "cancelled"
    assert api.post(f"/runs/{run}/resume").status_code == 409
    linked = ok(api.post(f"/runs/{run}/retry"))["id"]
    assert [item["id"] for item in ok(api.get("/runs?status=cancelled"))["items"]] == [run]
    monkeypatch.setattr(queries, "PAGE", 1)
    first = ok(api.get("/runs"))
    second = ok(api.get("/runs", params={"after": first["next"]}))
    assert (first["items"][0]["id"], second["items"][0]["id"], second["next"]) == (linked, run, None)


def test_people_are_invited_and_managed_on_the_record(api, h):
    invitation = ok(api.post("/invitations", json={"email": "cy@shop.example", "role": "support"}))
    assert "/console/join/#" in invitation["link"] and "link" not in ok(api.get("/invitations"))["items"][0]
    ok(api.delete(f"/invitations/{invitation['id']}"))
    member = h.member("support").pk
    assert ok(api.patch(f"/people/{member}", json={"role": "approver"}))["role"] == "approver"
    ok(api.delete(f"/people/{member}"))
    assert [person["name"] for person in ok(api.get("/people"))["items"]] == ["Ada"]
    latest = ok(api.get("/audit?action=member"))["items"][0]
    assert (latest["action"], latest["by"]["name"]) == ("member.removed", "test (API key)")
