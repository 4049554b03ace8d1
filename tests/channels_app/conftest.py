import time
import uuid

import jwt
import pytest

from constal.catalog.manifest import Manifest
from constal.testing import ScriptedModel
from runs import deploying

SECRET = "s" * 40


def identity(customer="ann", secret=SECRET, algorithm="HS256", **claims):
    claims = {"sub": customer, "exp": time.time() + 600} | claims
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, secret, algorithm)


@pytest.fixture
def site(harness):
    """A harness with a channel that takes identity tokens."""
    h = harness(model=ScriptedModel(then="One. Two. Three."))
    h.channel = f"web-{uuid.uuid4().hex[:8]}"
    channel = {"deployment": "test", "identity_credential": "identity", "origins": ["https://shop.example"]}
    deploying.apply(Manifest(tenant=h.tenant, channels={h.channel: channel}), h.agents, {"identity": SECRET})
    return h
