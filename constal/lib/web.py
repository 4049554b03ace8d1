"""What every JSON interface shares: bearer tokens, request bodies and errors of the form {"detail": sentence}."""

from typing import Any

import pydantic_core
from django.db import InterfaceError, InternalError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from constal.lib.errors import Refusal, Unauthenticated

_OUTAGES = (OperationalError, InterfaceError, InternalError)
"""The last is how PostgreSQL ends a transaction that stood still for too long."""


def bearer(request: HttpRequest) -> str | None:
    header = request.headers.get("Authorization")
    if header is None:
        return None
    scheme, _, token = header.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated('The Authorization header must read "Bearer <token>".')
    return token.strip()


def json_body(request: HttpRequest) -> Any:
    try:
        return pydantic_core.from_json(request.body, allow_inf_nan=False)
    except ValueError as error:
        raise Refusal(f"The body is not valid JSON: {error}.") from None


class JsonParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return json_body(request)


def _error(status: int, detail: str) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status, headers={"Retry-After": "2"} if status in (429, 503) else {})


def _unavailable(request: HttpRequest, error: Any) -> HttpResponse:
    return _error(503, "The service cannot reach its database. Send the same request again shortly.")


class DatabaseOutage(MiddlewareMixin):
    """Pages get the same 503 as the API, which a load balancer can tell from a fault in the code."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _unavailable(request, error) if isinstance(error, _OUTAGES) else None


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return _error(404, "There is no such route.")


async def no_such_socket(scope: Any, receive: Any, send: Any) -> None:
    await send({"type": "websocket.close"})


def explain_errors(api: NinjaAPI) -> None:
    def refused(request: HttpRequest, error: Any) -> HttpResponse:
        cause = error.__cause__ if isinstance(error.__cause__, Refusal) else error
        return _error(cause.status if isinstance(cause, Refusal) else cause.status_code, str(cause))

    def invalid(request: HttpRequest, error: Any) -> HttpResponse:
        # A body's faults begin with "body" and the name of the route's parameter.
        faults = [(fault["loc"][2:] or fault["loc"][-1:], fault["msg"]) for fault in error.errors[:10]]
        return _error(422, "; ".join(f"{'.'.join(map(str, place))}: {message}" for place, message in faults))

    api.add_exception_handler(Refusal, refused)
    api.add_exception_handler(HttpError, refused)
    api.add_exception_handler(ValidationError, invalid)
    for outage in _OUTAGES:
        api.add_exception_handler(outage, _unavailable)
