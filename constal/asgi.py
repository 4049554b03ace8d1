"""The web process. In an embedded installation it also runs the executor."""

import asyncio
from typing import Any

from constal.lib import startup

startup.set_up_django()

from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.utils.module_loading import import_string

from constal.knowledge import jobs
from constal.lib.limits import limit_body
from constal.lib.postgresql import stalls
from runs import cluster, live, registry
from runs.engine.executor import Executor


async def lifespan(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    stalls.limit_pool()
    background = cluster.Waker() if settings.CONSTAL_REDIS_URL else Executor(registry.configured())
    async with live.publishing():
        background.start()
        if not settings.CONSTAL_REDIS_URL:
            jobs.start()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await asyncio.to_thread(background.stop)
        if not settings.CONSTAL_REDIS_URL:
            await asyncio.to_thread(jobs.stop)
    await send({"type": "lifespan.shutdown.complete"})


sockets = import_string(f"{settings.ROOT_URLCONF}.sockets")
application = ProtocolTypeRouter(
    {"http": limit_body(get_asgi_application()), "websocket": URLRouter(sockets), "lifespan": lifespan}
)
