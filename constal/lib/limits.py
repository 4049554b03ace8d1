"""Refusing an oversized request before Django spools its body to disk."""

import re
from typing import Any

from constal.lib import canonical

MAX_BODY = 256 * 1024
MAX_UPLOAD = 8 * 1024 * 1024 + MAX_BODY
"""A manifest or OpenAPI document of 8 MB, and the rest of its request."""
MAX_KNOWLEDGE = 20 * 1024 * 1024 + MAX_BODY
"""The largest file that a knowledge base takes, and the rest of its request."""
_KNOWLEDGE = re.compile(r"(/console/settings|/api/v1)/knowledge/bases/[^/]+/uploads/?")
_UPLOADS = re.compile(
    r"/console/settings/.*"
    r"|/api/v1/configuration((/preview)?(\.toml)?|/resources/[^/]+(/openapi)?|/deployments/[^/]+)"
    r"|/api/v1/knowledge/(bases/[^/]+/articles|articles/[0-9]+)"
)


class _Overflow(Exception):
    pass


def limit_body(application: Any) -> Any:
    async def limited(scope: Any, receive: Any, send: Any) -> None:
        path = scope["path"]
        limit = MAX_KNOWLEDGE if _KNOWLEDGE.fullmatch(path) else MAX_UPLOAD if _UPLOADS.fullmatch(path) else MAX_BODY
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
