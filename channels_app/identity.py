"""Who is calling: identity tokens that a tenant's site signs, and the conversation tokens that we sign."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import jwt

from constal.catalog import credentials
from constal.catalog.models import Channel
from constal.lib import clock, schemas
from constal.lib.errors import NotFound, Unauthenticated
from constal.lib.sealing import installation_key
from constal.sdk.values import Principal
from runs import sessions
from runs.sessions import OpenSession

MAX_TOKEN = 8192
_VISITOR_SECONDS = 30 * 86400
_CLOCK_SKEW = 60
_REGISTERED = ("sub", "exp", "iat", "nbf", "aud", "iss", "jti")


@dataclass(frozen=True)
class Caller:
    session: OpenSession
    expires: datetime


def _decode(token: str, secret: str, what: str, **options: Any) -> tuple[dict[str, Any], datetime]:
    try:
        if len(token) > MAX_TOKEN:
            raise ValueError
        options = {"require": ["exp", "sub"], "verify_exp": False, **options}
        claims = jwt.decode(token, secret, ["HS256"], options=options, leeway=_CLOCK_SKEW)  # type: ignore[arg-type]
        expires = datetime.fromtimestamp(claims["exp"], UTC)
    except jwt.MissingRequiredClaimError as error:
        raise Unauthenticated(f'The {what} needs an "{error.claim}" claim.') from None
    except (jwt.PyJWTError, ValueError, TypeError, OverflowError, OSError):
        raise Unauthenticated(f"The {what} is not valid.") from None
    if expires <= clock.now():
        raise Unauthenticated(f"The {what} has expired.")
    return claims, expires


def principal_for(channel: Channel, token: str | None) -> Principal:
    """A token that does not verify is an error, never an anonymous visitor."""
    if token is None:
        return Principal(channel.tenant_id)
    name = channel.spec.identity_credential
    if not (secret := name and credentials.read(channel.tenant_id, name)):
        raise Unauthenticated("This channel does not accept identity tokens.")
    claims, expires = _decode(token, secret, "identity token", verify_aud=False)
    audience = claims.get("aud", channel.id)
    if channel.id not in (audience if isinstance(audience, list) else [audience]):
        raise Unauthenticated("The identity token was issued for another channel.")
    if not claims["sub"] or schemas.fault({}, claims):
        raise Unauthenticated("The identity token is not valid.")
    return Principal(
        channel.tenant_id, claims["sub"], {k: v for k, v in claims.items() if k not in _REGISTERED}, expires
    )


def _secret() -> str:
    return installation_key().digest("conversation token")


def conversation_token(session_id: str, principal: Principal) -> str:
    """It opens one conversation, for as long as the identity behind it lasts."""
    expires = principal.expires or clock.after(_VISITOR_SECONDS)
    return jwt.encode({"sub": session_id, "tenant": principal.tenant, "exp": expires}, _secret(), "HS256")


def caller_of(session_id: str, token: str | None) -> Caller:
    if token is None:
        raise Unauthenticated("Send the conversation's token as a bearer in the Authorization header.")
    claims, expires = _decode(token, _secret(), "conversation token")
    if claims["sub"] != session_id:
        raise NotFound("There is no such conversation.")
    return Caller(sessions.load(claims["tenant"], session_id), expires)
