"""A conversation's socket. It only ever repeats the ledger, with drafts in between."""

import asyncio
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.db import InterfaceError, OperationalError
from pydantic import BaseModel, Field, ValidationError

from channels_app import identity, queries
from constal.lib import canonical, clock
from constal.lib.errors import Refusal
from constal.sdk.values import Json
from runs import live

REFUSED = 4401
TRY_AGAIN = 1013
_HELLO_SECONDS = 10


class Hello(BaseModel):
    """The first frame. The token is not in the address, where logs would keep it."""

    token: str
    after: int = Field(0, ge=0, lt=2**31)


class ConversationSocket(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    caller: identity.Caller | None = None
    position = 0
    held = False

    async def dispatch(self, message: Json) -> None:
        """Channels' own version hops to a thread for every message, to close connections that we do not hold."""
        try:
            await getattr(self, message["type"].replace(".", "_"))(message)
        except (OperationalError, InterfaceError):
            await self._leave()
            await self.close(TRY_AGAIN, "The service cannot reach its database. Connect again shortly.")

    async def connect(self) -> None:
        await self.accept()
        self._impatience = asyncio.create_task(self._close_if_silent())

    async def _close_if_silent(self) -> None:
        await asyncio.sleep(_HELLO_SECONDS)
        await self.close(REFUSED, "No token was sent.")

    async def disconnect(self, code: int) -> None:
        self._impatience.cancel()
        await self._leave()

    async def _leave(self) -> None:
        if caller := self.caller:
            self.caller = None
            await self.channel_layer.group_discard(live.session_group(caller.session.id), self.channel_name)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.caller is None:
            await self._greet(text_data or "")
        elif await self._still_welcome():
            # A ping also repairs whatever a lost hint left out, and keeps the group's membership from expiring.
            await self.channel_layer.group_add(live.session_group(self.caller.session.id), self.channel_name)
            await self.changed({})
            await self.send_json({"type": "pong"})

    async def _greet(self, text: str) -> None:
        self._impatience.cancel()
        try:
            hello = Hello.model_validate_json(text)
            conversation = self.scope["url_route"]["kwargs"]["conversation"]
            self.caller = caller = await _off_loop(identity.caller_of, conversation, hello.token)
        except (ValidationError, Refusal) as error:
            await self.close(REFUSED, str(error) if isinstance(error, Refusal) else 'Begin with {"token", "after"}.')
            return
        self.position, self.held = hello.after, caller.session.held
        await self.channel_layer.group_add(live.session_group(conversation), self.channel_name)
        await self.changed({})
        await self.send_json({"type": "ready"})

    async def _still_welcome(self) -> bool:
        if self.caller and self.caller.expires <= clock.now():
            await self._leave()
            await self.close(REFUSED, "The conversation token has expired.")
        return self.caller is not None

    async def changed(self, hint: Json) -> None:
        if hint.get("erased"):
            await self._leave()
            await self.close(REFUSED, "This conversation has been erased.")
        more = await self._still_welcome() and hint.get("seq", self.position + 1) > self.position
        while more and self.caller:
            events, more = await _off_loop(queries.events_after, self.caller.session, self.position)
            for event in events:
                self.position = event["seq"]
                if event["type"] == "handoff":
                    self.held = event["status"] not in ("returned", "resolved")
                await self.send_json(event)

    async def draft(self, hint: Json) -> None:
        if await self._still_welcome() and self.caller and not self.held:
            await self.send_json(self.caller.session.key.open(hint["sealed"], "draft"))

    @classmethod
    async def encode_json(cls, content: Json) -> str:
        return canonical.encode(content).decode()


async def _off_loop(query: Any, *arguments: object) -> Any:
    return await database_sync_to_async(query, thread_sensitive=False)(*arguments)
