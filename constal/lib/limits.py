"""Refusing an oversized request before Django spools its body to disk."""

from typing import Any

from django.conf import settings

from constal.lib import canonical


class _Overflow(Exception):
    pass


def limit_body(application: Any) -> Any:
    async def limited(scope: Any, receive: Any, send: Any) -> None:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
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
            body = canonical.encode({"detail": f"The body is larger than {limit // 1024} KB."})
            await send({"type": "http.response.body", "body": body})

    return limited
