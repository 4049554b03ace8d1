import asyncio
from base64 import b64encode
from contextlib import aclosing
from urllib.parse import parse_qs, quote

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from constal.adapters.http import Http
from constal.lib import clock, outbound
from constal.sdk.adapter import Call, Done, Refused, Unknown
from tests.servers import serving

SECRET = "s3cret/value+1"
HEADER = {"kind": "header", "header": "X-Api-Key"}


class Service:
    """An API and its token service."""

    def reset(self):
        self.requests, self.grants, self.revoked = [], [], set()
        self.token_answer, self.in_body = None, False

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        answer = await self._token(request) if request.url.path == "/token" else self._api(request)
        await answer(scope, receive, send)

    async def _token(self, request):
        form = parse_qs((await request.body()).decode())
        if self.in_body and "client_secret" not in form:
            return JSONResponse({"error": "invalid_client"}, 401)
        self.grants.append((request.headers.get("authorization"), form))
        return self.token_answer or JSONResponse({"access_token": f"token-no-{len(self.grants)}", "expires_in": "600"})

    def _api(self, request):
        self.requests.append(request)
        given = request.headers.get("authorization") or request.headers.get("x-api-key", "")
        if given.removeprefix("Bearer ") in self.revoked:
            return JSONResponse({"detail": f"{given} is wrong"}, 401)
        if request.url.path == "/go":
            return RedirectResponse(request.query_params.get("to", "/go"), 307)
        if request.url.path.startswith("/status/"):
            return JSONResponse({"detail": given}, int(request.url.path[-3:]))
        return JSONResponse({"seen": [given, f"/next?key={quote(SECRET, '')}"], SECRET: "id"})


def running():
    service = Service()
    with serving(service) as service.url:
        yield service


first = pytest.fixture(scope="module")(running)
second = pytest.fixture(scope="module")(lambda: (yield from running()))


@pytest.fixture
def service(first):
    first.reset()
    yield first
    clock.reset()


def oauth(service, **more):
    return {"kind": "oauth", "token_url": f"{service.url}/token", "client_id": "app", "allow_private": True} | more


def read(auth, path="/me", secret=SECRET, key=None, **arguments):
    return Call("op", {"method": "POST" if key else "GET", "path": path}, arguments, secret, key, auth)


def using(service, work, **settings):
    async def run():
        async with aclosing(Http("acme", {"url": service.url, "allow_private": True, **settings})) as http:
            return await work(http)

    return asyncio.run(run())


def send(service, call):
    return using(service, lambda http: http.call(call))


@pytest.mark.parametrize(
    ("auth", "header", "value", "seen"),
    [
        ({}, "authorization", f"Bearer {SECRET}", "Bearer [secret]"),
        (HEADER, "x-api-key", SECRET, "[secret]"),
        (
            {"kind": "basic", "username": "ann"},
            "authorization",
            f"Basic {b64encode(f'ann:{SECRET}'.encode()).decode()}",
            "Basic [secret]",
        ),
        (None, "authorization", "Bearer token-no-1", "Bearer [secret]"),
    ],
)
def test_each_kind_is_presented_and_its_echo_scrubbed(service, auth, header, value, seen):
    auth = oauth(service) if auth is None else auth
    assert send(service, read(auth)) == Done({"seen": [seen, "/next?key=[secret]"], "[secret]": "id"})
    assert service.requests[0].headers[header] == value
    assert send(service, read(auth, "/status/422")) == Refused("The service refused (HTTP 422).")


def test_a_short_password_does_not_mangle_a_result(service):
    assert "seen" in send(service, read({"kind": "basic", "username": "key"}, secret="e")).value


def test_a_token_is_kept_until_it_expires_or_is_refused_or_its_secret_changes(service):
    auth = oauth(service, scopes=["a", "b"])

    async def work(http):
        await asyncio.gather(*(http.call(read(auth)) for _ in range(3)))
        clock.advance(590)
        await http.call(read(auth))
        service.revoked.add("token-no-2")
        assert await http.call(read(auth, key="k")) == Refused(
            "The service did not accept our credential.", False, True
        )
        await http.call(read(auth))
        await http.call(read(auth, secret="rotated-secret"))
        await http.call(read(auth | {"client_id": "other"}, secret="rotated-secret"))

    using(service, work)
    assert [int(request.headers["authorization"][-1]) for request in service.requests] == [1, 1, 1, 2, 2, 3, 4, 5]
    pair = b64encode(b"app:s3cret%2Fvalue%2B1").decode()
    assert service.grants[0] == (f"Basic {pair}", {"grant_type": ["client_credentials"], "scope": ["a b"]})


def test_a_token_service_may_want_the_secret_in_the_body(service):
    service.in_body = True
    assert isinstance(send(service, read(oauth(service))), Done)
    assert service.grants[0][1]["client_secret"] == [SECRET]


@pytest.mark.parametrize(
    ("answer", "retryable"),
    [
        (JSONResponse({"error": "invalid_client", "error_description": SECRET}, 401), False),
        (JSONResponse({"access_token": "a\r\nb"}), False),
        (RedirectResponse("/me", 307), False),
        (JSONResponse([], 503), True),
    ],
)
def test_without_a_token_a_write_is_refused_unsent(service, answer, retryable):
    service.token_answer = answer
    outcome = send(service, read(oauth(service), key="k"))
    assert isinstance(outcome, Refused) and outcome.retryable == retryable and SECRET not in outcome.reason
    assert service.requests == []


def test_a_private_token_service_needs_its_own_permission(service):
    assert "private address" in send(service, read(oauth(service, allow_private=False))).reason
    assert service.grants == []


def test_a_read_follows_a_few_redirects_and_a_write_none(service):
    assert isinstance(send(service, read(HEADER, "/go", to="/me")), Done)
    assert service.requests[1].headers["x-api-key"] == SECRET
    assert "moved" in send(service, read(HEADER, "/go")).reason and len(service.requests) == 2 + 4
    assert isinstance(send(service, read(HEADER, "/go", key="k")), Unknown) and len(service.requests) == 7


def test_another_origin_must_be_public_and_never_gets_the_credential(service, second, monkeypatch):
    second.reset()
    there_and_back = read(HEADER, "/go", to=f"{second.url}/go?to={service.url}/me")
    assert "private address" in send(service, there_and_back).reason and second.requests == []
    monkeypatch.setattr(outbound, "is_public", lambda address: True)
    assert isinstance(send(service, there_and_back), Done)
    assert ["x-api-key" in request.headers for request in (*second.requests, service.requests[-1])] == [False, False]


@pytest.mark.parametrize(
    ("settings", "kind", "words"),
    [
        ({}, Done, "answered"),
        ({"probe_path": "/status/401"}, Refused, "credential"),
        ({"probe_path": "/status/403"}, Refused, "credential"),
        ({"probe_path": "/status/404"}, Refused, "404"),
        ({"probe_path": "/status/500"}, Refused, "500"),
    ],
)
def test_a_probe_is_one_get(service, settings, kind, words):
    outcome = using(service, lambda http: http.probe(SECRET, HEADER), **settings)
    assert isinstance(outcome, kind) and words in str(outcome) and SECRET not in str(outcome)
    assert [request.method for request in service.requests] == ["GET"]


def test_a_base_address_with_no_page_does_not_vouch_for_the_credential(service):
    outcome = using(service, lambda http: http.probe(SECRET, {}), url=f"{service.url}/status/404")
    assert "probe_path" in outcome.value
