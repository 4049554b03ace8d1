"""The settings for the identity provider and the mail server, read from the environment and checked."""

import os
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _together(*names: str) -> list[str]:
    """All of these variables, or none."""
    values = [os.environ.get(name, "").strip() for name in names]
    if any(values) and not all(values):
        raise ImproperlyConfigured(f"Set {names[values.index('')]} too: {', '.join(names)} go together.")
    return values if all(values) else []


def _address(name: str, text: str, schemes: tuple[str, ...], example: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme in schemes and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise ImproperlyConfigured(f"{name} must read {example}.")


def identity_providers() -> list[dict[str, Any]]:
    if not (given := _together("CONSTAL_OIDC_ISSUER", "CONSTAL_OIDC_CLIENT_ID", "CONSTAL_OIDC_CLIENT_SECRET")):
        return []
    issuer, client_id, secret = given
    url = _address("CONSTAL_OIDC_ISSUER", issuer, ("https", "http"), "https://host/path")
    if url.scheme == "http" and url.hostname not in _LOOPBACK:
        raise ImproperlyConfigured("CONSTAL_OIDC_ISSUER must use https, which is what vouches for its answers.")
    options = {"server_url": issuer.rstrip("/"), "oauth_pkce_enabled": True}
    name = os.environ.get("CONSTAL_OIDC_NAME") or "single sign-on"
    return [{"provider_id": "oidc", "name": name, "client_id": client_id, "secret": secret, "settings": options}]


def mail_server() -> dict[str, Any]:
    """Its "from" address, and the arguments of Django's SMTP backend. Only loopback is reached without TLS."""
    if not (given := _together("CONSTAL_SMTP_URL", "CONSTAL_MAIL_FROM")):
        return {}
    url = _address("CONSTAL_SMTP_URL", given[0], ("smtp", "smtps"), "smtp://user:password@host:587")
    implicit = url.scheme == "smtps"
    connection = {
        "host": url.hostname,
        "port": url.port or (465 if implicit else 587),
        "username": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "use_ssl": implicit,
        "use_tls": not implicit and url.hostname not in _LOOPBACK,
        "timeout": 10,
    }
    return {"from": given[1], "connection": connection}
