"""The cluster's channel layer. Sockets use only this process's memory, so they outlive Redis."""

import asyncio
import logging
from contextlib import suppress

from channels_redis.pubsub import RedisPubSubChannelLayer
from redis import RedisError

from constal.sdk.values import Json
from runs.live import InMemoryLayer

logger = logging.getLogger(__name__)
_FAULTS = (RedisError, OSError)
_PATIENCE = 2
"""Seconds for Redis to answer, and between two looks at the ledger while it does not."""


class RelayedLayer(InMemoryLayer):
    """One subscriber in each web process passes its groups' messages from Redis to their sockets.

    A group is sent {"type": "changed"} whenever it may have missed something.
    """

    def __init__(self, url: str) -> None:
        super().__init__()
        hosts = [{"address": url, "socket_connect_timeout": _PATIENCE, "socket_timeout": _PATIENCE}]
        self._outgoing = RedisPubSubChannelLayer(hosts=hosts)
        self._incoming = RedisPubSubChannelLayer(hosts=hosts)
        self._relay: asyncio.Task[None] | None = None
        self._subscriber: str | None = None
        self._broken = False

    async def group_send(self, group: str, message: Json) -> None:
        await self._outgoing.group_send(group, {"group": group, "message": message})

    async def group_add(self, group: str, channel: str) -> None:
        await super().group_add(group, channel)
        self._relay = self._relay or asyncio.create_task(self._keep_relaying())
        await self._follow(group)

    async def group_discard(self, group: str, channel: str) -> None:
        await super().group_discard(group, channel)
        await self._follow(group)

    async def _follow(self, group: str) -> None:
        if self._subscriber:
            change = self._incoming.group_add if group in self.groups else self._incoming.group_discard
            try:
                await change(group, self._subscriber)
            except (*_FAULTS, RuntimeError):  # The last: the subscriber has just been given up.
                self._subscriber = None

    async def _keep_relaying(self) -> None:
        while True:
            try:
                await self._pass_on(await self._subscribe())
            except _FAULTS as error:
                if not self._broken:
                    logger.warning("Redis is unreachable (%s). Sockets poll the ledger.", type(error).__name__)
                self._broken = True
            self._subscriber = None
            with suppress(*_FAULTS):
                await self._incoming.flush()
            await self._nudge()
            await asyncio.sleep(_PATIENCE)

    async def _subscribe(self) -> str:
        self._subscriber = subscriber = str(await self._incoming.new_channel())
        for group in list(self.groups):
            await self._follow(group)
        await self._nudge()
        return subscriber

    async def _pass_on(self, subscriber: str) -> None:
        """Ends when an echo sent to itself does not come back, or a subscription has failed."""
        echoes = asyncio.create_task(self._send_echoes(subscriber))
        try:
            while self._subscriber:
                async with asyncio.timeout(_PATIENCE):
                    relayed = await self._incoming.receive(subscriber)
                self._broken = False
                if relayed:
                    await super().group_send(relayed["group"], relayed["message"])
        finally:
            echoes.cancel()

    async def _send_echoes(self, subscriber: str) -> None:
        with suppress(*_FAULTS):
            while True:
                await self._outgoing.send(subscriber, {})
                await asyncio.sleep(_PATIENCE / 4)

    async def _nudge(self) -> None:
        for group in list(self.groups):
            await super().group_send(group, {"type": "changed"})
