"""A JSON API over HTTP."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any
from urllib.parse import unquote_plus

import httpx2
from pydantic import BaseModel, ConfigDict, Field

from constal.adapters import failures
from constal.adapters.credentials import Credentials, NotSent, Presented
from constal.adapters.http_routes import SLOT, HeaderName, HeaderValue, Path, Route, Unsendable
from constal.adapters.wire import fits_header, one_line, parse_json
from constal.lib import outbound
from constal.sdk.adapter import Call, Done, Outcome, Refused, Unknown
from constal.sdk.values import Json

_MAX_REDIRECTS = 3

_Judge = Callable[[httpx2.Response, Presented], Awaitable[Outcome]]


class Settings(BaseModel):
    model_config = ConfigDict(title="HTTP settings", frozen=True, extra="forbid", hide_input_in_errors=True)

    url: outbound.BaseUrl
    allow_private: bool = False
    timeout: float = Field(30, gt=0, le=3600)
    headers: dict[HeaderName, HeaderValue] = {}
    probe_path: Path | None = None


class Http:
    def __init__(self, tenant: str, settings: Json) -> None:
        self._settings = Settings.model_validate(settings)
        self._origin = outbound.origin(httpx2.URL(self._settings.url))
        self._client = outbound.client(timeout=self._settings.timeout, allow_private=self._settings.allow_private)
        # `allow_private` is for the service itself, and not for wherever it redirects to.
        self._elsewhere = outbound.client(timeout=self._settings.timeout)
        self._credentials = Credentials()

    def check(self, route: Json, arguments: list[str]) -> None:
        checked = Route.model_validate(route)
        for name in SLOT.findall(checked.path):
            if name not in arguments:
                raise ValueError(f'The path "{checked.path}" needs an argument named "{name}".')
        if checked.body_argument and checked.body_argument not in arguments:
            raise ValueError(f'The body needs an argument named "{checked.body_argument}".')

    def sends_key(self, route: Json) -> bool:
        return Route.model_validate(route).idempotency_header is not None

    async def call(self, call: Call) -> Outcome:
        route = Route.model_validate(call.route)
        try:
            request = self._request(route, call)
        except Unsendable as error:
            return Refused(str(error))
        except (ValueError, httpx2.InvalidURL):
            return Refused("The request holds a value that cannot be sent.")
        return await self._exchange(request, call, partial(_outcome, route, call))

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        path = self._settings.probe_path
        request = self._client.build_request("GET", self._settings.url + (path or ""), headers=self._headers())
        return await self._exchange(request, Call("probe", {}, {}, secret, auth=auth), partial(_probed, path))

    async def aclose(self) -> None:
        await self._client.aclose()
        await self._elsewhere.aclose()

    def _headers(self) -> httpx2.Headers:
        return httpx2.Headers({"Accept": "application/json", **self._settings.headers})

    def _request(self, route: Route, call: Call) -> httpx2.Request:
        target, body = route.write(call.arguments)
        headers = self._headers()
        headers.update(route.headers)
        if route.answer == "text":
            headers["Accept"] = "text/*"
        if body is not None:
            headers["Content-Type"] = route.media_type
        if call.key is not None and route.idempotency_header:
            if not fits_header(call.key):
                raise Unsendable("The idempotency key holds characters that cannot be sent.")
            headers[route.idempotency_header] = call.key
        return self._client.build_request(route.method, self._settings.url + target, headers=headers, content=body)

    async def _exchange(self, request: httpx2.Request, call: Call, judge: _Judge) -> Outcome:
        try:
            presented = await self._credentials.present(call.secret, call.auth)
        except NotSent as error:
            return error.outcome
        request.headers.update(presented.headers)
        try:
            # A write has only the guard's own deadline, which can tell that it was never sent.
            async with asyncio.timeout(self._settings.timeout if call.key is None else None):
                response, at_home = await self._follow(request, _MAX_REDIRECTS if call.key is None else 0)
                async with aclosing(response):
                    if response.status_code in (401, 403) and not at_home:
                        return Refused("The service has moved to another origin, to which no credential is sent.")
                    if response.status_code == 401:
                        return self._credentials.rejected(presented)
                    return presented.scrubbed(await judge(response, presented))
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            return failures.of_error(error)

    async def _follow(self, request: httpx2.Request, redirects: int) -> tuple[httpx2.Response, bool]:
        """The last response, and whether every request went to the service's own origin."""
        response, at_home = await self._client.send(request, stream=True), True
        for _ in range(redirects):
            following = response.next_request
            if following is None or following.url.userinfo or following.url.scheme not in ("https", request.url.scheme):
                break
            at_home = at_home and outbound.origin(following.url) == self._origin
            if not at_home and following.method not in ("GET", "HEAD"):
                break
            await response.aclose()
            accept = {"Accept": request.headers["Accept"]}
            request = (
                following if at_home else self._client.build_request(following.method, following.url, headers=accept)
            )
            response = await (self._client if at_home else self._elsewhere).send(request, stream=True)
        return response, at_home


async def _probed(path: str | None, response: httpx2.Response, presented: Presented) -> Outcome:
    status = response.status_code
    if status == 403:
        return Refused("The service did not accept our credential (HTTP 403).")
    if response.is_success:
        return Done(f"The service answered (HTTP {status}).")
    if status in (400, 404, 405) and path is None:
        return Done(f"The service was reached (HTTP {status}). To test the credential too, set probe_path to a read.")
    return Refused(f"The service answered with HTTP {status}.")


async def _outcome(route: Route, call: Call, response: httpx2.Response, presented: Presented) -> Outcome:
    status = response.status_code
    if call.key is not None and _inconclusive(response, route):
        return Unknown(f"The service did not say whether it carried out the request (HTTP {status}).")
    if response.is_success:
        body = await response.aread()
        return Done(response.text) if route.answer == "text" else _result(body)
    if response.is_client_error:
        return await _refusal(response, presented)
    if response.is_redirect:
        return Refused(f"The service has moved to another address (HTTP {status}).")
    return Unknown(f"The service had an error (HTTP {status}).")


def _inconclusive(response: httpx2.Response, route: Route) -> bool:
    """Whether this answer to a write leaves open what happened.

    A 202 is only queued, a redirect often follows success, a 408 may be a proxy giving up on the service, and
    a 409 is the usual answer while an earlier attempt with the same key is still running.
    """
    if response.status_code == 409:
        return not route.conflict_is_refusal
    return response.status_code in (202, 408) or response.is_redirect


def _result(body: bytes) -> Outcome:
    try:
        return Done(parse_json(body) if body.strip() else None)
    except ValueError:
        return Unknown("The service's answer could not be read.")


async def _refusal(response: httpx2.Response, presented: Presented) -> Refused:
    match response.status_code:
        case 404:
            return Refused(await _explanation(response, presented) or "It was not found.", missing=True)
        case 408:
            return Refused("The service did not answer in time.", retryable=True)
        case 429:
            return failures.busy(response)
    return Refused(await _explanation(response, presented) or f"The service refused (HTTP {response.status_code}).")


async def _explanation(response: httpx2.Response, presented: Presented) -> str:
    """The service's own short reason, unless it echoes the secret or the query. The status stands without it."""
    with suppress(httpx2.HTTPError, ValueError):
        text = _message(parse_json(await response.aread()))
        query = response.url.query.decode().split("&")
        if presented.scrub(text) == text and not any(p and (p in text or unquote_plus(p) in text) for p in query):
            return one_line(text)
    return ""


def _message(body: Any) -> str:
    match body:
        case {"detail": str(text)} | {"message": str(text)} | {"error": str(text) | {"message": str(text)}}:
            return text
    return ""
