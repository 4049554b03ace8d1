"""Who is calling: identity tokens that a tenant's site signs, and the conversation tokens that we sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import jwt

from channels_app import jwks
from constal.catalog import credentials
from constal.catalog.models import Channel
from constal.lib import clock, schemas
from constal.lib.errors import NotFound, Unauthenticated
from constal.lib.sealing import root_key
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


def _decode(token: str, keys: Sequence[Any], what: str, **checks: Any) -> tuple[dict[str, Any], datetime]:
    """A string is a shared secret. A public key can never be used as one."""
    options = {"require": ["exp", "sub"], "verify_exp": False, "verify_aud": "audience" in checks}
    for key in keys if len(token) <= MAX_TOKEN else ():
        material, algorithms = (key, ["HS256"]) if isinstance(key, str) else (key.key, jwks.ALGORITHMS)
        try:
            claims = jwt.decode(token, material, algorithms, options=options, leeway=_CLOCK_SKEW, **checks)  # type: ignore[arg-type]
            expires = datetime.fromtimestamp(claims["exp"], UTC)
        except jwt.MissingRequiredClaimError as error:
            raise Unauthenticated(f'The {what} needs an "{error.claim}" claim.') from None
        except (jwt.InvalidAudienceError, jwt.InvalidIssuerError):
            raise Unauthenticated(f"The {what} has another issuer or audience than this channel expects.") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, OSError):
            continue
        if expires <= clock.now():
            raise Unauthenticated(f"The {what} has expired.")
        return claims, expires
    raise Unauthenticated(f"The {what} is not valid.")


def _verified(channel: Channel, token: str) -> tuple[dict[str, Any], datetime]:
    spec, what = channel.spec, "identity token"
    try:
        header = jwt.get_unverified_header(token[:MAX_TOKEN])
    except (jwt.PyJWTError, RecursionError):
        raise Unauthenticated(f"The {what} is not valid.") from None
    if spec.jwks and header.get("alg") in jwks.ALGORITHMS:
        key = jwks.key_for(spec.jwks, header.get("kid"))
        return _decode(token, [key] if key else [], what, issuer=spec.jwks.issuer, audience=spec.jwks.audience)
    names = filter(None, (spec.identity_credential, spec.previous_identity_credential))
    secrets = [secret for name in names if (secret := credentials.read(channel.tenant_id, name))]
    if not secrets and not spec.jwks:
        raise Unauthenticated("This channel does not accept identity tokens.")
    claims, expires = _decode(token, secrets, what)
    audience = claims.get("aud", channel.id)
    if channel.id not in (audience if isinstance(audience, list) else [audience]):
        raise Unauthenticated(f"The {what} was issued for another channel.")
    return claims, expires


def principal_for(channel: Channel, token: str | None) -> Principal:
    """A token that does not verify is an error, never an anonymous visitor."""
    if token is None:
        return Principal(channel.tenant_id)
    claims, expires = _verified(channel, token)
    if not claims["sub"] or schemas.fault({}, claims):
        raise Unauthenticated("The identity token is not valid.")
    customer = claims.get(channel.spec.customer_claim)
    if type(customer) not in (str, int) or customer == "":
        raise Unauthenticated(f'The identity token needs a "{channel.spec.customer_claim}" claim.')
    own = {name: value for name, value in claims.items() if name not in _REGISTERED}
    return Principal(channel.tenant_id, str(customer), own, expires, claims["sub"])


def _secret() -> str:
    return root_key().digest("conversation token")


def conversation_token(session_id: str, principal: Principal) -> str:
    """It opens one conversation, for as long as the identity behind it lasts."""
    expires = principal.expires or clock.after(_VISITOR_SECONDS)
    return jwt.encode({"sub": session_id, "tenant": principal.tenant, "exp": expires}, _secret(), "HS256")


def caller_of(session_id: str, token: str | None) -> Caller:
    if token is None:
        raise Unauthenticated("Send the conversation's token as a bearer in the Authorization header.")
    claims, expires = _decode(token, [_secret()], "conversation token")
    if claims["sub"] != session_id:
        raise NotFound("There is no such conversation.")
    return Caller(sessions.load(claims["tenant"], session_id), expires)
