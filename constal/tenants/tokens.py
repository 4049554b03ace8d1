"""The secrets in API keys and invitations. They are random, so a plain digest is enough to store."""

import hashlib
import secrets


def new(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(24)}"


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
