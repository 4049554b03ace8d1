"""An identity provider's public keys, fetched through the outbound guard and kept for a few minutes."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

import httpx2
import jwt
from asgiref.sync import async_to_sync

from constal.catalog.manifest import Jwks
from constal.lib import clock, outbound
from constal.lib.errors import Unavailable

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_FRESH_SECONDS = 300
_STALE_SECONDS = 3600
"""How long the last keys stand in while the provider cannot be reached."""
_RETRY_SECONDS = 10
"""An unknown key id may mean a rotation, but anyone can send one."""
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass
class _Keys:
    keys: list[jwt.PyJWK] = field(default_factory=list)
    fetched: datetime = _NEVER
    tried: datetime = _NEVER
    lock: threading.Lock = field(default_factory=threading.Lock)

    def matching(self, key_id: object) -> jwt.PyJWK | None:
        return next(
            (key for key in self.keys if key.key_id == key_id or (key_id is None and len(self.keys) == 1)), None
        )


_known: dict[Jwks, _Keys] = defaultdict(_Keys)


def key_for(source: Jwks, key_id: object) -> jwt.PyJWK | None:
    known = _known[source]
    wanted = known.matching(key_id) is None or known.fetched < clock.after(-_FRESH_SECONDS)
    # While one request fetches, those that have a key use it.
    if wanted and known.lock.acquire(blocking=known.matching(key_id) is None):
        try:
            if known.tried < clock.after(-_RETRY_SECONDS):
                keys = async_to_sync(_fetch)(source)
                known.tried = clock.now()
                if keys is not None:
                    known.keys, known.fetched = keys, known.tried
        finally:
            known.lock.release()
    if known.fetched < clock.after(-_STALE_SECONDS):
        raise Unavailable("The identity provider's keys could not be fetched. Try again shortly.")
    return known.matching(key_id)


async def _fetch(source: Jwks) -> list[jwt.PyJWK] | None:
    try:
        async with outbound.client(timeout=5, allow_private=source.allow_private, max_bytes=256 * 1024) as client:
            found = jwt.PyJWKSet.from_dict((await client.get(source.url)).raise_for_status().json())
    except (httpx2.HTTPError, jwt.PyJWTError, ValueError, AttributeError):
        return None
    return [key for key in found.keys if key.key_type != "oct" and key.public_key_use in (None, "sig")]
