"""AES-GCM sealing, and the installation key that wraps every other key."""

import base64
import hmac
import os
from functools import cache
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured

from constal.lib import canonical, home

Sealed = bytes | memoryview
KEY_FILE = "installation.key"
NEXT_KEY_FILE = "installation.key.next"
ROOT = "root"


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


def parse_key(text: str, source: str) -> Key:
    try:
        secret = base64.b64decode(text.strip(), validate=True)
    except ValueError:
        secret = b""
    if len(secret) != 32:
        raise ImproperlyConfigured(f"The installation key in {source} must be 32 bytes in base64.")
    return Key(secret)


def write_key(file: Path, key: Key) -> None:
    home.write_private(file, base64.b64encode(key.secret).decode() + "\n")


def installation_key() -> Key | None:
    if given := os.environ.get("CONSTAL_KEY"):
        return parse_key(given, "CONSTAL_KEY")
    file = home.path() / KEY_FILE
    return parse_key(file.read_text(), KEY_FILE) if file.exists() else None


@cache
def root_key() -> Key:
    """The key that wraps every tenant's and customer's. Raises InvalidTag if the installation key is wrong."""
    key = installation_key()
    if key is None:
        raise ImproperlyConfigured(
            f"The database holds sealed data, but there is no installation key. Restore {home.path() / KEY_FILE}, "
            "or set CONSTAL_KEY."
        )
    row, _ = apps.get_model("tenants", "RootKey").objects.get_or_create(
        id=1, defaults={"wrapped": key.wrap(Key(), ROOT)}
    )
    return key.unwrap(row.wrapped, ROOT)
