import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx2
import jsonschema
import jwt
import pytest

from constal.catalog.manifest import Manifest
from constal.demo.shop.app import ARTICLES, CUSTOMERS, Config, create_app
from tests.servers import serving

MAYA, TOMAS, _ = CUSTOMERS
REFUND = {"customer": MAYA.id, "order_id": "A-1001", "amount": 20, "reason": "Scratched"}
TICKET = {"customer": MAYA.id, "subject": "Zipper", "details": "It sticks."}


@pytest.fixture
def config(tmp_path):
    return Config(tmp_path / "shop.sqlite3", "api-key", "s" * 32, "http://127.0.0.1:8000", "web", "A model answers.")


@contextmanager
def running(config):
    headers = {"Authorization": f"Bearer {config.key}"}
    with serving(create_app(config)) as url, httpx2.Client(base_url=url, headers=headers, trust_env=False) as client:
        yield client


@pytest.fixture
def shop(config):
    with running(config) as client:
        yield client


def refund(shop, key=None, **changes):
    return shop.post("/refunds", json=REFUND | changes, headers={"Idempotency-Key": key} if key else {})


def call_request(shop):
    return {"customer": MAYA.id, "starts_at": shop.get("/slots").json()[0]["starts_at"], "topic": "Tents"}


def identity_on(page):
    return re.search(r'data-identity="([^"]*)"', page.text)[1]


def test_every_documented_operation_needs_the_key(shop):
    paths = shop.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/orders", "/orders/{order_id}", "/refunds", "/tickets", "/slots", "/calls"}
    for path, methods in paths.items():
        for method in methods:
            for bearer in ("", "Bearer wrong"):
                assert shop.request(method, path, headers={"Authorization": bearer}).status_code == 401


def test_each_customer_starts_with_a_large_delivered_order(shop):
    for customer in CUSTOMERS:
        first, *others = shop.get("/orders", params={"customer": customer.id}).json()
        assert first["status"] == "delivered" and first["total"] >= 600
        assert {order["customer"] for order in [first, *others]} == {customer.id}
        assert others and all(order["status"] != "delivered" for order in others)


def test_another_customers_order_looks_like_a_missing_one(shop):
    for response in (
        shop.get("/orders/A-1001", params={"customer": TOMAS.id}),
        shop.get("/orders/A-1001", params={"customer": ""}),
        shop.get("/orders/A-9999"),
        refund(shop, customer=TOMAS.id),
    ):
        assert (response.status_code, response.json()) == (404, {"detail": "No such order on this account."})


def test_a_key_makes_one_write_however_many_requests_race(shop):
    for path, body in (("/refunds", REFUND), ("/tickets", TICKET), ("/calls", call_request(shop))):
        with ThreadPoolExecutor(8) as pool:
            sent = [pool.submit(shop.post, path, json=body, headers={"Idempotency-Key": "k"}) for _ in range(8)]
        [made] = shop.get(path).json()
        assert [request.result().json() for request in sent] == [made] * 8


def test_a_key_finds_its_refund_and_refuses_another_body(shop):
    made = refund(shop, "first").json()
    refund(shop, "second")
    assert refund(shop, "first", amount=21).status_code == 422
    assert shop.get("/refunds", params={"key": "first"}).json() == [made]
    assert shop.get("/refunds", params={"key": "unused"}).json() == []


def test_a_refusal_leaves_its_key_free(shop):
    assert refund(shop, "k", amount=5000).status_code == 422
    assert refund(shop, "k").status_code == 201


def test_racing_refunds_never_pass_the_total(shop):
    with ThreadPoolExecutor(10) as pool:
        statuses = pool.map(lambda n: refund(shop, f"k{n}", amount=200).status_code, range(10))
    assert sorted(statuses) == [201] * 3 + [422] * 7
    assert shop.get("/orders/A-1001").json()["refunded"] == 600


def test_an_order_can_be_refunded_to_the_last_cent(shop):
    for amount in (0.1, 0.2, 19.99, 621.71):
        assert refund(shop, amount=amount).json()["amount"] == amount
    assert refund(shop, amount=0.01).json() == {"detail": "Only $0.00 is left to refund on this order."}


def test_a_bad_refund_is_refused_in_a_sentence(shop):
    responses = [refund(shop, amount=amount) for amount in (0, -5, 1.005, "20", True, None, 1e300)]
    responses += [refund(shop, order_id="A-1002"), refund(shop, reason=" "), refund(shop, customer="nobody")]
    start = '{"customer": "maya", "order_id": "A-1001", '
    for body in ("{", "[]", start + '"amount": NaN, "reason": "x"}', start + r'"amount": 1, "reason": "\ud800"}'):
        responses.append(shop.post("/refunds", content=body, headers={"Content-Type": "application/json"}))
    for response in responses:
        assert response.status_code == 422 and response.json()["detail"].endswith(".")
    assert shop.get("/refunds").json() == []


def test_only_a_free_slot_can_be_booked(shop):
    call = call_request(shop)
    assert datetime.fromisoformat(call["starts_at"]) > datetime.now(UTC)
    assert shop.post("/calls", json=call).status_code == 201
    assert call["starts_at"] not in [slot["starts_at"] for slot in shop.get("/slots").json()]
    assert shop.post("/calls", json=call | {"customer": TOMAS.id}).status_code == 422
    assert shop.post("/calls", json=call | {"starts_at": "2020-01-06T10:00:00Z"}).status_code == 422


def test_a_restart_keeps_refunds_and_their_keys(config):
    with running(config) as shop:
        made = refund(shop, "k").json()
    with running(config) as shop:
        assert refund(shop, "k").json() == made
        assert shop.get("/refunds").json() == [made]


def test_signing_in_shows_the_account_and_identifies_it_to_the_widget(shop, config):
    refund(shop, reason="<b>Torn</b>")
    shop.post("/tickets", json=TICKET)
    shop.post("/calls", json=call_request(shop))
    page = shop.post("/sign-in", data={"customer": MAYA.id}, follow_redirects=True)
    assert all(text in page.text for text in ("A-1001", "&lt;b&gt;Torn", "Zipper", "Tents", config.model_note))
    assert "A-1004" not in page.text
    claims = jwt.decode(identity_on(page), config.identity_secret, ["HS256"], audience=config.channel)
    assert (claims["sub"], claims["name"], claims["email"]) == (MAYA.id, MAYA.name, MAYA.email)
    assert identity_on(shop.post("/sign-out", follow_redirects=True)) == ""


def test_an_edited_cookie_signs_nobody_in(shop):
    [(name, value)] = shop.post("/sign-in", data={"customer": MAYA.id}).cookies.items()
    shop.cookies.clear()
    assert identity_on(shop.get("/", headers={"Cookie": f"{name}={value.replace(MAYA.id, TOMAS.id)}"})) == ""


def test_every_article_is_served_under_a_strict_policy(shop):
    links = re.findall(r'href="(/help/[^"]+)"', shop.get("/help").text)
    assert len(links) == len(list(ARTICLES.glob("*.md"))) >= 20
    for link in links:
        page = shop.get(link)
        assert page.status_code == 200 and "unsafe" not in page.headers["Content-Security-Policy"]
    assert shop.get("/help/nothing").status_code == 404


def test_the_manifest_describes_the_shop_as_it_is(shop):
    manifest = Manifest.model_validate(tomllib.loads((ARTICLES.parents[1] / "shop.toml").read_text()))
    samples = REFUND | TICKET | call_request(shop)
    for operation in manifest.resources["shop"].operations.values():
        arguments = {name: samples[name] for name in operation.input["properties"]}
        jsonschema.validate(arguments, operation.input)
        arguments |= dict.fromkeys(operation.identity, MAYA.id)
        path = operation.route["path"].format(**arguments)
        response = shop.request(
            operation.route["method"], path, **{"json" if operation.writes else "params": arguments}
        )
        jsonschema.validate(response.raise_for_status().json(), operation.output)
        assert all(slot in response.json() for slot in re.findall(r"\{(\w+)", operation.receipt))


def test_the_contact_form_files_a_ticket_only_for_a_signed_in_customer(shop):
    form = {"subject": "Zipper", "details": "It <sticks>."}
    assert shop.post("/contact", data=form).headers["location"] == "/"
    shop.post("/sign-in", data={"customer": MAYA.id})
    refused = shop.post("/contact", data=form | {"subject": " "})
    assert refused.status_code == 422 and "It &lt;sticks&gt;." in refused.text and shop.get("/tickets").json() == []
    assert "Ticket filed" in shop.post("/contact", data=form, follow_redirects=True).text
    assert [ticket["customer"] for ticket in shop.get("/tickets").json()] == [MAYA.id]
