import time

import httpx2
import pytest

from constal import Context, Decision, agent
from constal.lib import clock
from tests.channels_app.conftest import identity
from tests.processes import Customer


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_message_is_stored_once_and_answered(url, site):
    customer = Customer(url, site.channel, identity())
    assert [customer.say("hello", "e1").json() for _ in range(2)] == [{"seq": 1}] * 2
    reply = customer.next("message", role="assistant")
    assert (reply["text"], reply["citations"]) == ("One. Two. Three.", [])
    assert (len(customer.events()), customer.events(after=reply["seq"])) == (2, [])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not valid JSON"),
        (b"\xff\xfe", 400, "not valid JSON"),
        (b"[" * 100_000, 400, "not valid JSON"),
        (b'{"event_id": "e", "text": "\\ud800"}', 400, "not valid JSON"),
        (b"[]", 422, "required"),
        (b"", 422, "required"),
        (b'{"text": "hello"}', 422, "event_id: Field required"),
        (b'{"event_id": "e", "text": 5}', 422, "text: Input should be a valid string"),
        (b'{"event_id": "e", "text": "  "}', 422, "empty"),
        (b'{"event_id": "e", "text": "a\\u0000"}', 422, "NUL"),
        (b'{"event_id": "e", "text": "%s"}' % (b"x" * 4001), 422, "4,000 characters"),
        (b'{"event_id": "e", "text": "%s"}' % (b"x" * 5_000_000), 413, "larger than 256 KB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_clear_error_and_loses_nothing(url, site, body, status, cause):
    customer = Customer(url, site.channel)
    customer.ask("hello")
    before = customer.events()
    response = customer.http.post("/messages", content=body)
    assert response.status_code == status and cause in response.json()["detail"]
    assert customer.events() == before


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (lambda: identity(exp=time.time() - 1), "has expired"),
        (lambda: identity(exp=None), '"exp" claim'),
        (lambda: identity(exp="never"), "not valid"),
        (lambda: identity(None), '"sub" claim'),
        (lambda: identity(""), "not valid"),
        (lambda: identity(secret="w" * 40), "not valid"),
        (lambda: identity(secret=None, algorithm="none"), "not valid"),
        (lambda: identity(aud="elsewhere"), "another channel"),
        (lambda: "nonsense", "not valid"),
    ],
)
def test_an_identity_that_does_not_verify_is_refused(url, site, token, cause):
    response = httpx2.post(f"{url}/api/v1/channels/{site.channel}/conversations", headers=bearer(token()))
    assert response.status_code == 401 and cause in response.json()["detail"]


def test_a_token_opens_only_its_own_conversation(url, site):
    ann, bob = (Customer(url, site.channel, identity(name)) for name in ("ann", "bob"))
    address = f"{url}/api/v1/conversations/{ann.id}"
    assert httpx2.get(f"{address}/events").status_code == 401
    assert httpx2.get(f"{address}/events", headers=bearer(identity())).status_code == 401
    assert httpx2.get(f"{address}/events", headers=bearer(bob.token)).status_code == 404
    assert httpx2.post(f"{address}/token", headers=bearer(identity("bob"))).status_code == 404
    visitor = f"{url}/api/v1/conversations/{Customer(url, site.channel).id}/token"
    assert httpx2.post(visitor, headers=bearer(identity())).status_code == 404


def test_a_conversation_closes_with_its_identity_and_opens_with_a_fresh_one(url, site):
    customer = Customer(url, site.channel, identity())
    customer.ask("hello")
    clock.advance(601)
    assert customer.say("again").json() == {"detail": "The conversation token has expired."}
    token = customer.http.post("/token", headers=bearer(identity(exp=time.time() + 5000))).json()["token"]
    assert len(customer.http.get("/events", headers=bearer(token)).json()["events"]) == 2


@pytest.mark.parametrize("path", ["/waits/absent", "/waits/a%00b", "/nowhere"])
def test_an_address_that_names_nothing_is_a_json_error(url, site, path):
    response = Customer(url, site.channel).http.post(path, json={})
    assert response.status_code in (404, 422) and response.json()["detail"]


def test_an_outside_system_answers_a_token_over_http(url, site):
    @agent(id="shipper", version="1")
    async def shipper(_, ctx: Context):
        token = await ctx.token("Shipped?", schema=Decision)
        await ctx.commit({"token": token.value})
        return (await ctx.wait(token)).note

    run = site.start(shipper)
    headers = bearer(run.facts[0]["token"])
    answers = [httpx2.post(f"{url}/api/v1/waits", json={"approved": True, "note": n}, headers=headers) for n in "aab"]
    site.settle()
    assert ([answer.status_code for answer in answers], run.output) == ([200, 200, 409], "a")


def test_the_widget_can_be_framed_only_by_its_channels_origins(url, site):
    policy = httpx2.get(f"{url}/widget/{site.channel}/").headers["Content-Security-Policy"]
    assert "frame-ancestors 'self' https://shop.example;" in policy
    assert [httpx2.get(f"{url}/{path}").status_code for path in ("widget.js", "healthz", "readyz")] == [200] * 3
