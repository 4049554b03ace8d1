"""Who is calling the management API, and which customers they may know about."""

from typing import Any

from django.http import HttpRequest
from ninja.security import HttpBearer

from constal.lib import web
from constal.lib.errors import Forbidden, Unauthenticated
from constal.tenants import keys
from constal.tenants.models import ApiKey


class KeyRequest(HttpRequest):
    auth: ApiKey


class Key(HttpBearer):
    """Lets in an API key that has the route's scope. It runs before the body is parsed."""

    def __init__(self, scope: str) -> None:
        super().__init__()
        self.scope = scope

    def __call__(self, request: HttpRequest) -> ApiKey:
        if (token := web.bearer(request)) is None:
            raise Unauthenticated('Send an API key as "Authorization: Bearer <key>".')
        return self.authenticate(request, token)

    def authenticate(self, request: HttpRequest, token: str) -> ApiKey:
        key = keys.authenticate(token)
        key.require(self.scope)
        if self.scope == "configuration:read" and not key.member.oversees:
            raise Forbidden("This needs the admin or auditor role.")
        return key


def needs(scope: str) -> dict[str, Any]:
    """A route's options."""
    return {"auth": Key(scope), "openapi_extra": {"x-scope": scope}}


def sees(key: ApiKey, customer: str | None) -> bool:
    return key.sees(customer)


def require_customer(key: ApiKey, customer: str | None) -> None:
    if not sees(key, customer):
        raise Forbidden(f'This API key may not name the customer "{customer}".')
