import time
import uuid

import jwt
import pytest

from constal.asgi import application
from constal.catalog.manifest import Manifest
from constal.testing import ScriptedModel
from runs import deploying, live
from tests.servers import serving

SECRET = "s" * 40


def identity(customer="ann", secret=SECRET, algorithm="HS256", **claims):
    claims = {"sub": customer, "exp": time.time() + 600} | claims
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, secret, algorithm)


@pytest.fixture(scope="module")
def url():
    """The web process without its executor, since each harness has its own."""

    async def app(scope, receive, send):
        if scope["type"] != "lifespan":
            return await application(scope, receive, send)
        async with live.publishing():
            for phase in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{phase}.complete"})
        return None

    with serving(app, lifespan="on") as address:
        yield address


@pytest.fixture
def site(harness):
    """A harness with a channel that takes identity tokens."""
    h = harness(model=ScriptedModel(then="One. Two. Three."))
    h.channel = f"web-{uuid.uuid4().hex[:8]}"
    channel = {"deployment": "test", "identity_credential": "identity", "origins": ["https://shop.example"]}
    deploying.apply(Manifest(tenant=h.tenant, channels={h.channel: channel}), h.agents, {"identity": SECRET})
    return h
