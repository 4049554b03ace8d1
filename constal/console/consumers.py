"""The console's socket. It says only that something changed, and the page then asks for itself again."""

from importlib import import_module

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host

from constal.sdk.values import Json
from constal.tenants import sign_in
from runs import live
from runs.queries import open_sessions

SIGNED_OUT = 4401


class StaffSocket(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    tenant: str | None = None

    async def dispatch(self, message: Json) -> None:
        """Drafts are for the customer, and too many to be worth the thread hop that Channels gives each message."""
        if message["type"] != "draft":
            await super().dispatch(message)

    async def connect(self) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        self.session_key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
        watched = self.scope["url_route"]["kwargs"].get("session_id")
        tenant = await _tenant_of(self.session_key) if _same_origin(headers) else None
        if tenant is None or (watched and not await database_sync_to_async(open_sessions)(tenant, [watched])):
            await self.close()
            return
        # Channels leaves these groups when the socket ends.
        self.groups = [live.staff_group(tenant), *([live.session_group(watched)] if watched else [])]
        self.tenant = tenant
        await self._join()
        await self.accept()

    async def _join(self) -> None:
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Any frame is a ping, which also keeps the groups' membership from expiring."""
        await self._join()
        await self._tell("pong")

    async def changed(self, hint: Json) -> None:
        await self._tell("changed")

    async def _tell(self, kind: str) -> None:
        if self.tenant is None:
            return
        if await _tenant_of(self.session_key) == self.tenant:
            await self.send_json({"type": kind})
        else:
            self.tenant = None
            await self.close(SIGNED_OUT, "You are signed out.")


def _same_origin(headers: dict[str, str]) -> bool:
    """A browser sends our cookie with a socket that any page of the same site opens, on whatever port."""
    host = headers.get("host", "")
    known = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return known and headers.get("origin") in (f"http://{host}", f"https://{host}")


@database_sync_to_async  # type: ignore[untyped-decorator]
def _tenant_of(session_key: str | None) -> str | None:
    """Read afresh each time, so that a sign-out, a new password, a removal or a switch ends the socket."""
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    user = auth.get_user(request)
    member = sign_in.current_member(request, user) if user.is_authenticated else None
    return member.tenant_id if member else None
