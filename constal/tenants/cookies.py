from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware


@sync_and_async_middleware
def secure_over_https(get_response: Any) -> Any:
    """Django's own setting is all or nothing, and one installation is reached over HTTPS and on plain loopback."""

    def marked(request: HttpRequest, response: Any) -> Any:
        for cookie in response.cookies.values():
            cookie["secure"] = request.is_secure()
        return response

    async def awaiting(request: HttpRequest) -> Any:
        return marked(request, await get_response(request))

    return awaiting if iscoroutinefunction(get_response) else lambda request: marked(request, get_response(request))
