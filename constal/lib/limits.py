"""Refusing an oversized request before Django spools its body to disk."""

import re
from typing import Any

from constal.lib import canonical

MAX_BODY = 256 * 1024
MAX_UPLOAD = 8 * 1024 * 1024 + MAX_BODY
"""A manifest or OpenAPI document of 8 MB, and the rest of its request."""
_UPLOADS = re.compile(
    r"/console/settings/.*"
    r"|/api/v1/configuration((/preview)?(\.toml)?|/resources/[^/]+(/openapi)?|/deployments/[^/]+)"
)


class _Overflow(Exception):
    pass


def limit_body(application: Any) -> Any:
    async def limited(scope: Any, receive: Any, send: Any) -> None:
        limit = MAX_UPLOAD if _UPLOADS.fullmatch(scope["path"]) else MAX_BODY
        seen = 0

        async def counted() -> Any:
            nonlocal seen
            message = await receive()
            seen += len(message.get("body", b""))
            if seen > limit:
                raise _Overflow
            return message

        try:
            await application(scope, counted, send)
        except _Overflow:
            await send(
                {"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"application/json")]}
            )
            body = canonical.encode({"detail": f"The body is larger than {limit // 1024:,} KB."})
            await send({"type": "http.response.body", "body": body})

    return limited
