import asyncio
import json
import socket
import time
from contextlib import aclosing
from email.utils import formatdate

import pytest

from constal.adapters.http import Http
from constal.lib.outbound import MAX_BYTES
from constal.sdk.adapter import Call, Done, Refused, Unknown
from tests.servers import serving

SECRET = "shop-secret-123"
READ = Call("order.get", {"method": "GET", "path": "/orders/{id}"}, {"id": "A1", "customer": "ann"}, SECRET)
WRITE = Call("refund", {"method": "POST", "path": "/orders/{id}/refunds"}, {"id": "A1", "amount": 20}, SECRET, "k1")


class Service:
    """Gives the answer that it was told to, and keeps the requests."""

    def call(self, call, status=200, body=b"{}", headers=None, fault=None, **settings):
        async def run():
            async with aclosing(Http("acme", {"url": f"{self.url}/api/", "allow_private": True, **settings})) as http:
                return await http.call(call)

        self.requests = []
        self.answer = status, body if isinstance(body, bytes) else json.dumps(body).encode(), headers or {}, fault
        outcome = asyncio.run(run())
        assert len(self.requests) <= 1
        return outcome

    async def __call__(self, scope, receive, send):
        status, body, headers, fault = self.answer
        self.requests.append({**scope, "headers": dict(scope["headers"]), "body": (await receive())["body"]})
        if fault == "silent":
            await receive()
            return
        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": status, "headers": pairs})
        await send({"type": "http.response.body", "body": body, "more_body": fault == "dropped"})


@pytest.fixture(scope="module")
def service():
    service = Service()
    with serving(service) as service.url:
        yield service


def changed(call, route=None, secret=SECRET, **arguments):
    return Call(call.operation, call.route | (route or {}), call.arguments | arguments, secret, call.key)


def test_a_read_puts_its_other_arguments_in_the_query(service):
    call = changed(READ, tags=["a&b", 2], open=True, note=None)
    assert service.call(call, body={"id": "A1"}) == Done({"id": "A1"})
    [request] = service.requests
    assert (request["path"], request["query_string"]) == ("/api/orders/A1", b"customer=ann&tags=a%26b&tags=2&open=true")
    assert request["headers"][b"authorization"] == f"Bearer {SECRET}".encode()
    assert b"idempotency-key" not in request["headers"]


def test_a_write_sends_a_json_body_and_its_key(service):
    assert service.call(changed(WRITE, note="\x00\ud800"), 201, {"refund": 1}) == Done({"refund": 1})
    [request] = service.requests
    assert json.loads(request["body"]) == {"amount": 20, "note": "\x00\ud800"}
    assert request["headers"][b"idempotency-key"] == b"k1"

    service.call(changed(WRITE, {"method": "delete", "idempotency_header": "X-Request-Id"}))
    [request] = service.requests
    assert (request["query_string"], request["body"], request["headers"][b"x-request-id"]) == (b"amount=20", b"", b"k1")


@pytest.mark.parametrize(
    "value", ["", ".", "..", "..;", "a/b", "a\\b", "%2e%2e", "a%2Fb", "a\r\nb", "\ud800", None, []]
)
def test_an_argument_cannot_alter_the_path(service, value):
    outcome = service.call(changed(WRITE, id=value))
    assert isinstance(outcome, Refused) and not outcome.retryable
    assert service.requests == []


@pytest.mark.parametrize("value", ["a?b=c#d", "ann@example.com", "50% é", "{id}", 7])
def test_other_values_stay_within_their_segment(service, value):
    service.call(changed(WRITE, id=value))
    assert (service.requests[0]["path"], service.requests[0]["query_string"]) == (f"/api/orders/{value}/refunds", b"")


@pytest.mark.parametrize("call", [changed(WRITE, secret="a\r\nX-Admin: 1"), changed(READ, note="x" * 100_000)])
def test_a_call_that_cannot_be_written_is_refused(service, call):
    assert isinstance(service.call(call), Refused)
    assert service.requests == []


@pytest.mark.parametrize("status", [200, 204])
def test_success_without_a_body_is_done(service, status):
    assert service.call(WRITE, status, b"") == Done(None)


@pytest.mark.parametrize(("status", "for_a_read"), [(202, Done), (303, Refused), (408, Refused), (409, Refused)])
def test_some_answers_prove_nothing_about_a_write(service, status, for_a_read):
    assert isinstance(service.call(WRITE, status, headers={"location": "/api/done"}), Unknown)
    assert isinstance(service.call(READ, status, headers={"location": "ftp://shop.test/"}), for_a_read)


def test_a_route_can_declare_that_a_conflict_is_a_refusal(service):
    call = changed(WRITE, {"conflict_is_refusal": True})
    assert service.call(call, 409, {"detail": "That slot is taken."}) == Refused("That slot is taken.")


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 500},
        {"status": 503},
        {"fault": "dropped"},
        {"fault": "silent", "timeout": 0.5},
        {"body": b"<html>"},
        {"body": b'"\xff"'},
        {"body": b'{"total": NaN}'},
        {"body": b'{"total": 1e999}'},
        {"body": b"[" * 100 + b"]" * 100},
        {"body": b"[" * 50_000 + b"]" * 50_000},
        {"body": "x" * MAX_BYTES},
        {"headers": {"content-encoding": "gzip"}},
    ],
)
def test_once_sent_anything_but_a_clear_answer_is_unknown(service, answer):
    assert isinstance(service.call(WRITE, **answer), Unknown)
    assert len(service.requests) == 1


def test_a_failure_to_connect_is_a_refusal_worth_retrying(service):
    unreachable = Refused("The service could not be reached.", retryable=True)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        assert service.call(WRITE, url=f"http://{address}") == unreachable
        listener.listen()  # It now takes the connection, and never answers the TLS handshake.
        assert service.call(WRITE, url=f"https://{address}", timeout=0.9) == unreachable


def test_a_private_address_needs_permission(service):
    outcome = service.call(WRITE, allow_private=False)
    assert "private address" in outcome.reason and not outcome.retryable
    assert service.requests == []


def test_a_busy_service_says_how_long_to_wait(service):
    def wait(value):
        outcome = service.call(WRITE, 429, headers={"retry-after": value})
        assert outcome.retryable
        return outcome.retry_after

    assert [wait(value) for value in ("7", "soon", "nan", "9" * 400)] == [7, None, None, 3600]
    assert 50 < wait(formatdate(time.time() + 60, usegmt=True)) <= 60


def test_not_found_is_missing(service):
    assert service.call(READ, 404, {"detail": "No such order."}) == Refused("No such order.", missing=True)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"detail": "Too\nlate.\x00"}, "Too late."),
        ({"message": "Too late."}, "Too late."),
        ({"error": "Too late."}, "Too late."),
        ({"error": {"message": "Too late."}}, "Too late."),
        ({"detail": "x" * 999}, "x" * 199 + "…"),
        ({"detail": [{"loc": "amount"}]}, None),
        ({"detail": f"Bad token {SECRET}"}, None),
        ({"detail": "Cannot GET /api/orders/A1?customer=ann"}, None),
        (b"<html>", None),
    ],
)
def test_a_refusal_gives_the_services_reason_when_it_is_safe_to_show(service, body, reason):
    assert service.call(READ, 422, body) == Refused(reason or "The service refused (HTTP 422).")


def test_a_refusal_stands_when_its_body_is_lost(service):
    assert isinstance(service.call(WRITE, 422, fault="dropped"), Refused)


@pytest.mark.parametrize(
    "settings",
    [{}, {"url": "shop.test"}, {"url": "ftp://shop.test"}, {"url": "https://shop.test", "retries": 3}]
    + [{"url": url} for url in (f"https://ann:{SECRET}@shop.test", f"https://shop.test?key={SECRET}")],
)
def test_wrong_settings_are_refused_without_quoting_them(settings):
    with pytest.raises(ValueError, match=r"url|retries") as caught:
        Http("acme", settings)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ({"method": "TRACE"}, "method"),
        ({"path": "orders"}, "must look like"),
        ({"path": "/orders?id={id}"}, "must look like"),
        ({"path": "/orders/{id"}, "must look like"),
        ({"path": "/../orders"}, "must look like"),
        ({"path": "/orders/{number}"}, 'argument named "number"'),
        ({"idempotency_header": "Authorization"}, "another use"),
    ],
)
def test_a_route_that_could_not_be_called_is_refused(route, cause):
    http = Http("acme", {"url": "https://shop.test"})
    http.check(READ.route, ["id"])
    with pytest.raises(ValueError, match=cause):
        http.check(READ.route | route, ["id"])
