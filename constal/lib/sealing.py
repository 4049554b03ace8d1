"""AES-GCM sealing, and the installation key that wraps every other key."""

import base64
import hmac
import os
from functools import cache
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from django.core.exceptions import ImproperlyConfigured

from constal.lib import canonical, home

Sealed = bytes | memoryview
KEY_FILE = "installation.key"


class Key:
    """`place` names where a sealed value is stored, so that one moved to another row does not open."""

    def __init__(self, secret: bytes | None = None) -> None:
        self.secret = secret or os.urandom(32)
        self._cipher = AESGCM(self.secret)

    def seal_bytes(self, data: bytes, place: str) -> bytes:
        nonce = os.urandom(12)
        return nonce + self._cipher.encrypt(nonce, data, place.encode())

    def open_bytes(self, sealed: Sealed, place: str) -> bytes:
        return self._cipher.decrypt(sealed[:12], sealed[12:], place.encode())

    def seal(self, value: object, place: str) -> bytes:
        return self.seal_bytes(canonical.encode(value), place)

    def open(self, sealed: Sealed, place: str) -> Any:
        return canonical.decode(self.open_bytes(sealed, place))

    def seal_stably(self, value: object) -> str:
        """The same value always gives the same text, so it can be looked up as well as opened."""
        return base64.urlsafe_b64encode(self._stable().encrypt(canonical.encode(value), None)).decode()

    def open_stably(self, text: str) -> Any:
        return canonical.decode(self._stable().decrypt(base64.urlsafe_b64decode(text), None))

    def _stable(self) -> AESSIV:
        return AESSIV(hmac.digest(self.secret, b"stable", "sha512"))

    def wrap(self, key: "Key", place: str) -> bytes:
        return self.seal_bytes(key.secret, place)

    def unwrap(self, wrapped: Sealed, place: str) -> "Key":
        return Key(self.open_bytes(wrapped, place))

    def digest(self, *parts: object) -> str:
        """A digest that can be compared, but not tested against guesses without the key."""
        return hmac.digest(self.secret, canonical.sorted_bytes(parts), "sha256").hex()


def has_installation_key() -> bool:
    return bool(os.environ.get("CONSTAL_KEY")) or (home.path() / KEY_FILE).exists()


def create_installation_key() -> None:
    home.write_private(home.path() / KEY_FILE, base64.b64encode(Key().secret).decode() + "\n")


@cache
def installation_key() -> Key:
    text = os.environ.get("CONSTAL_KEY") or (home.path() / KEY_FILE).read_text()
    try:
        secret = base64.b64decode(text.strip(), validate=True)
    except ValueError:
        secret = b""
    if len(secret) != 32:
        raise ImproperlyConfigured(f"The installation key (CONSTAL_KEY or {KEY_FILE}) must be 32 bytes in base64.")
    return Key(secret)
