"""Presenting a secret to a service, and keeping it out of whatever comes back."""

import asyncio
import json
import re
from base64 import b64encode
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

import httpx2

from constal.adapters.wire import OWN_HEADERS, fits_header, parse_json
from constal.lib import canonical, clock, outbound
from constal.sdk.adapter import Done, Outcome, Refused
from constal.sdk.values import Json

HIDDEN = "[secret]"
_TOKENS_KEPT = 256
_TOKEN_TIMEOUT = 15
_TOKEN_BYTES = 64 * 1024
_UNSTATED_LIFETIME = 300
_UNSENDABLE = "The credential for this service holds characters that cannot be sent."
_OAUTH_ERRORS = ("invalid_request", "invalid_client", "unauthorized_client", "unsupported_grant_type", "invalid_scope")


class NotSent(Exception):
    """Something that had to come first failed, so the call itself never left."""

    def __init__(self, reason: str, *, retryable: bool = False) -> None:
        super().__init__(reason)
        self.outcome = Refused(reason, retryable=retryable)


@dataclass(frozen=True, repr=False)
class Presented:
    """A credential as one call sends it."""

    headers: dict[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()
    reused: bool = False
    """Whether it is a token from an earlier call, which the service may have ended early."""

    @cached_property
    def _echo(self) -> re.Pattern[str] | None:
        spellings = {
            spelled
            for secret in self.secrets
            if len(secret) > 3  # A placeholder, like the "X" that some services ask for beside a key as user name.
            for spelled in (secret, quote(secret, ""), quote(secret), quote_plus(secret), json.dumps(secret)[1:-1])
        }
        # A short one is matched only as a whole word, or it would mangle ordinary text.
        options = [re.escape(s) if len(s) > 7 else rf"(?<!\w){re.escape(s)}(?!\w)" for s in spellings]
        return re.compile("|".join(sorted(options, key=len, reverse=True)), re.IGNORECASE) if options else None

    def scrub(self, value: Any) -> Any:
        if self._echo is None:
            return value
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        if isinstance(value, str):
            return self._echo.sub(HIDDEN, value)
        return HIDDEN if type(value) is int and self._echo.fullmatch(str(value)) else value

    def scrubbed(self, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Done):
            return replace(outcome, value=self.scrub(outcome.value))
        return replace(outcome, reason=self.scrub(outcome.reason))


@dataclass(repr=False)
class _Token:
    secret: str
    """A digest of the client secret that it was issued for."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    value: str = ""
    expires: float = 0


class Credentials:
    """Holds an adapter's OAuth tokens, one for each client."""

    def __init__(self) -> None:
        self._tokens: dict[str, _Token] = {}

    async def present(self, secret: str | None, auth: Json) -> Presented:
        """Raises NotSent."""
        if not (secret := (secret or "").strip()):
            return Presented()
        if not secret.isprintable():
            raise NotSent(_UNSENDABLE)
        match auth.get("kind", "bearer"):
            case "basic":
                pair = _basic(auth["username"], secret)
                presented = Presented({"Authorization": f"Basic {pair}"}, (secret, pair))
            case "header":
                if auth["header"].lower() in OWN_HEADERS - {"authorization"}:
                    raise NotSent(f"A credential cannot be sent in the {auth['header']} header.")
                # The secret may include its scheme, as in "Token abc", and a service echoes only the rest.
                presented = Presented({auth["header"]: secret}, (secret, secret.rpartition(" ")[2]))
            case "oauth":
                presented = await self._oauth(secret, auth)
            case _:
                presented = Presented({"Authorization": f"Bearer {secret}"}, (secret,))
        if not all(map(fits_header, presented.headers.values())):
            raise NotSent(_UNSENDABLE)
        return presented

    def rejected(self, presented: Presented) -> Refused:
        """The outcome of a 401. The service's own explanation is left out, since it often quotes part of the secret."""
        for token in self._tokens.values():
            if token.value in presented.secrets:
                token.expires = 0
        return Refused("The service did not accept our credential.", retryable=presented.reused)

    async def _oauth(self, secret: str, auth: Json) -> Presented:
        client, digest = canonical.digest(auth), canonical.digest(secret)
        token = self._tokens.pop(client, None)
        self._tokens[client] = token = token if token and token.secret == digest else _Token(digest)
        if len(self._tokens) > _TOKENS_KEPT:
            del self._tokens[next(iter(self._tokens))]
        async with token.lock:
            now = clock.now().timestamp()
            if not (reused := now < token.expires):
                token.value, lifetime = await _fetch_token(secret, auth)
                token.expires = now + lifetime - min(30, lifetime / 2)
            secrets = (secret, token.value, _client_pair(secret, auth))
            return Presented({"Authorization": f"Bearer {token.value}"}, secrets, reused)


def _basic(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


def _client_pair(secret: str, auth: Json) -> str:
    return _basic(quote_plus(auth["client_id"]), quote_plus(secret))


async def _fetch_token(secret: str, auth: Json) -> tuple[str, float]:
    form = {"grant_type": "client_credentials"} | ({"scope": " ".join(auth["scopes"])} if auth.get("scopes") else {})
    private = auth.get("allow_private", False)
    try:
        async with outbound.client(timeout=_TOKEN_TIMEOUT, allow_private=private, max_bytes=_TOKEN_BYTES) as client:
            client.headers["Accept"] = "application/json"
            basic = {"Authorization": f"Basic {_client_pair(secret, auth)}"}
            response = await client.post(auth["token_url"], data=form, headers=basic)
            if response.status_code in (400, 401):  # The standard allows either place, and servers differ.
                form |= {"client_id": auth["client_id"], "client_secret": secret}
                response = await client.post(auth["token_url"], data=form)
    except outbound.PrivateAddress:
        raise NotSent("The token service has a private address, which the credential does not allow.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise NotSent("The token service could not be reached.", retryable=True) from None
    return _issued(response)


def _issued(response: httpx2.Response) -> tuple[str, float]:
    try:
        body = parse_json(response.content)
    except ValueError:
        body = None
    status = response.status_code
    match body:
        case {"access_token": str(token)} if response.is_success and fits_header(token):
            lifetime = str(body.get("expires_in"))
            return token, float(lifetime) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", lifetime) else _UNSTATED_LIFETIME
        case {"error": error} if error in _OAUTH_ERRORS:
            raise NotSent(f"The token service did not accept our credential ({error}).")
    if status in (401, 403):
        raise NotSent(f"The token service did not accept our credential (HTTP {status}).")
    raise NotSent(f"The token service gave no token (HTTP {status}).", retryable=status == 429 or status >= 500)
