"""A JSON API over HTTP."""

import json
import re
from contextlib import aclosing, suppress
from email.utils import mktime_tz, parsedate_tz
from time import time
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote

import httpx2
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from constal.adapters.wire import fits_header, parse_json
from constal.lib import canonical, outbound
from constal.sdk.adapter import Call, Done, Outcome, Refused, Unknown
from constal.sdk.values import Json

_SLOT = re.compile(r"\{([\w.-]+)\}")
_PATH = re.compile(r"(/[\w.~!$&'()*+,;=:@%-]*)+")
_OWN_HEADERS = {"accept", "authorization", "connection", "content-length", "content-type", "host", "transfer-encoding"}
_MAX_REASON = 200
_MAX_RETRY_AFTER = 3600


class Settings(BaseModel):
    model_config = ConfigDict(title="HTTP settings", frozen=True, extra="forbid", hide_input_in_errors=True)

    url: outbound.BaseUrl
    allow_private: bool = False
    timeout: float = Field(30, gt=0, le=3600)


class Route(BaseModel):
    model_config = ConfigDict(title="HTTP route", frozen=True, extra="forbid")

    method: Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda m: str(m).upper())]
    path: str
    idempotency_header: str | None = Field("Idempotency-Key", pattern=r"^[A-Za-z0-9_-]+$")
    conflict_is_refusal: bool = False
    """Set when a 409 from this operation always means that nothing was done, and never "already under way"."""

    @field_validator("path")
    @classmethod
    def _plain_path(cls, path: str) -> str:
        if not _PATH.fullmatch(_SLOT.sub("x", path)) or {".", ".."} & set(path.split("/")):
            raise ValueError('the path must look like "/orders/{id}", with no query, fragment or dot segment')
        return path

    @field_validator("idempotency_header")
    @classmethod
    def _free_header(cls, name: str | None) -> str | None:
        if name and name.lower() in _OWN_HEADERS:
            raise ValueError(f"the {name} header has another use")
        return name


class _Unsendable(Exception):
    """The call cannot be written as a request. The message is fit to show to the customer."""


class Http:
    def __init__(self, tenant: str, settings: Json) -> None:
        self._settings = Settings.model_validate(settings)
        self._client = outbound.client(timeout=self._settings.timeout, allow_private=self._settings.allow_private)

    def check(self, route: Json, arguments: list[str]) -> None:
        path = Route.model_validate(route).path
        for name in _SLOT.findall(path):
            if name not in arguments:
                raise ValueError(f'The path "{path}" needs an argument named "{name}".')

    async def call(self, call: Call) -> Outcome:
        route = Route.model_validate(call.route)
        try:
            request = self._request(route, call)
        except _Unsendable as error:
            return Refused(str(error))
        except (ValueError, httpx2.InvalidURL):
            return Refused("The request holds a value that cannot be sent.")
        try:
            async with aclosing(await self._client.send(request, stream=True)) as response:
                return await _outcome(response, route, call)
        except httpx2.HTTPError as error:
            return _failure(error)

    async def aclose(self) -> None:
        await self._client.aclose()

    def _request(self, route: Route, call: Call) -> httpx2.Request:
        url = self._settings.url + _SLOT.sub(lambda slot: _segment(slot[1], call.arguments), route.path)
        slots = _SLOT.findall(route.path)
        rest = {name: value for name, value in call.arguments.items() if name not in slots}
        headers = _headers(route, call)
        if route.method in ("GET", "DELETE"):
            return self._client.build_request(route.method, url, headers=headers, params=_query(rest))
        headers["Content-Type"] = "application/json"
        return self._client.build_request(route.method, url, headers=headers, content=canonical.encode(rest))


def _segment(name: str, arguments: Json) -> str:
    value = arguments.get(name)
    text = _text(value) if isinstance(value, str | int | float) else ""
    # Escaping is not enough: many servers and proxies decode a path, some of them twice, before they route it.
    decoded = unquote(text)
    if not decoded.partition(";")[0].strip(". ") or re.search(r"[/\\\x00-\x1f\x7f]", decoded):
        raise _Unsendable(f"That is not a valid {name.replace('_', ' ')}.")
    return quote(text, safe="")


def _query(arguments: Json) -> dict[str, list[str]]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in arguments.items()}
    return {name: [_text(item) for item in items if item is not None] for name, items in lists.items()}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, allow_nan=False, separators=(",", ":"))


def _headers(route: Route, call: Call) -> dict[str, str]:
    headers = {"Accept": "application/json"}
    if call.secret:
        headers["Authorization"] = f"Bearer {call.secret.strip()}"
    if call.key is not None and route.idempotency_header:
        headers[route.idempotency_header] = call.key
    if not all(map(fits_header, headers.values())):
        raise _Unsendable("The credential or idempotency key for this service holds characters that cannot be sent.")
    return headers


def _failure(error: httpx2.HTTPError) -> Outcome:
    match error:
        case outbound.PrivateAddress():
            return Refused("The service has a private address, which its settings do not allow.")
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return Refused("The service could not be reached.", retryable=True)
        case httpx2.TimeoutException():
            return Unknown("The service did not answer in time.")
        case outbound.TooLarge():
            return Unknown("The service's answer was too large.")
    return Unknown("The service's answer was cut off or damaged.")


async def _outcome(response: httpx2.Response, route: Route, call: Call) -> Outcome:
    status = response.status_code
    if call.key is not None and _inconclusive(response, route):
        return Unknown(f"The service did not say whether it carried out the request (HTTP {status}).")
    if response.is_success:
        return _result(await response.aread())
    if response.is_client_error:
        return await _refusal(response, call)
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


async def _refusal(response: httpx2.Response, call: Call) -> Refused:
    match response.status_code:
        case 401:  # Its explanation is about our credential, and often quotes part of it.
            return Refused("The service did not accept our credential.")
        case 404:
            return Refused(await _explanation(response, call) or "It was not found.", missing=True)
        case 408:
            return Refused("The service did not answer in time.", retryable=True)
        case 429:
            return Refused("The service is busy.", retryable=True, retry_after=_retry_after(response))
    return Refused(await _explanation(response, call) or f"The service refused (HTTP {response.status_code}).")


async def _explanation(response: httpx2.Response, call: Call) -> str:
    """The service's own short reason, unless it echoes the secret or the query. The status stands without it."""
    with suppress(httpx2.HTTPError, ValueError):
        text = _message(parse_json(await response.aread()))
        private = ((call.secret or "").strip(), *response.url.query.decode().split("&"))
        if not any(part and (part in text or unquote(part.replace("+", " ")) in text) for part in private):
            text = " ".join("".join(c if c.isprintable() else " " for c in text[: 2 * _MAX_REASON]).split())
            return text if len(text) <= _MAX_REASON else text[: _MAX_REASON - 1] + "…"
    return ""


def _message(body: Any) -> str:
    match body:
        case {"detail": str(text)} | {"message": str(text)} | {"error": str(text) | {"message": str(text)}}:
            return text
    return ""


def _retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("Retry-After", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return min(float(value), _MAX_RETRY_AFTER)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return min(max(mktime_tz(date) - time(), 0), _MAX_RETRY_AFTER)
    return None
