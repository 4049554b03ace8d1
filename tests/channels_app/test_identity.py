import json
import time
import uuid

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from approvals import changes
from channels_app import actions
from channels_app.identity import principal_for
from constal.lib import clock
from constal.lib.errors import NotFound, Unauthenticated, Unavailable
from tests.channels_app.conftest import identity
from tests.servers import serving

KEYS = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("old", "new")}


def configure(site, secrets=None, **fields):
    changes.edit(site.member(), ["channels", site.channel], {"deployment": "test"} | fields, secrets)
    return actions.find_channel(site.channel)


def signed(key, key_id=None, **claims):
    claims = {"sub": "ann", "exp": time.time() + 86400, "iss": "https://idp.example", "aud": "support"} | claims
    return jwt.encode(claims, KEYS[key], "ES256", {"kid": key_id or key})


@pytest.fixture
def provider():
    state = {"published": ["old"], "fetches": 0}

    async def app(scope, receive, send):
        state["fetches"] += 1
        keys = [
            jwt.algorithms.ECAlgorithm.to_jwk(KEYS[name].public_key(), True) | {"kid": name}
            for name in state["published"]
        ]
        await send({"type": "http.response.start", "status": 200 if keys else 500, "headers": []})
        await send({"type": "http.response.body", "body": json.dumps({"keys": keys}).encode()})

    with serving(app) as url:
        jwks = {
            "url": f"{url}/{uuid.uuid4()}",
            "issuer": "https://idp.example",
            "audience": "support",
            "allow_private": True,
        }
        yield state, jwks


def test_a_providers_keys_rotate_without_a_restart(site, provider):
    state, jwks = provider
    channel = configure(site, jwks=jwks)
    assert principal_for(channel, signed("old")).customer == "ann"
    state["published"] = ["new"]
    clock.advance(11)
    assert principal_for(channel, signed("new")).customer == "ann"
    for _ in range(5):
        with pytest.raises(Unauthenticated):
            principal_for(channel, signed("old"))
    assert state["fetches"] == 2


@pytest.mark.parametrize(
    "token",
    [
        lambda: signed("new", "old"),
        lambda: signed("old", aud="another-app"),
        lambda: signed("old", iss="https://other.example"),
        lambda: signed("old", exp=1),
        lambda: identity(),
    ],
)
def test_only_the_providers_tokens_for_this_audience_pass(site, provider, token):
    with pytest.raises(Unauthenticated):
        principal_for(configure(site, jwks=provider[1]), token())


def test_the_last_keys_stand_in_for_an_hour_while_the_provider_is_down(site, provider):
    state, jwks = provider
    channel = configure(site, jwks=jwks)
    principal_for(channel, signed("old"))
    state["published"] = []
    clock.advance(600)
    assert principal_for(channel, signed("old")).verified
    clock.advance(3600)
    with pytest.raises(Unavailable):
        principal_for(channel, signed("old"))


def test_a_private_address_needs_the_admins_word(site, provider):
    with pytest.raises(Unavailable):
        principal_for(configure(site, jwks=provider[1] | {"allow_private": False}), signed("old"))
    assert provider[0]["fetches"] == 0


def test_a_shared_secret_rotates_with_an_overlap(site):
    fresh = identity(secret="n" * 40)
    channel = configure(site, {"next": "n" * 40}, identity_credential="next", previous_identity_credential="identity")
    assert [principal_for(channel, token).verified for token in (fresh, identity())] == [True, True]
    changes.revoke_credential(site.member(), "identity")
    with pytest.raises(Unauthenticated):
        principal_for(channel, identity())


def test_colleagues_share_a_customer_but_not_a_conversation(site):
    channel = configure(site, identity_credential="identity", customer_claim="org")
    principal = principal_for(channel, identity("ann", org="acme"))
    assert (principal.customer, principal.id) == ("acme", "ann")
    started = actions.start_conversation(site.channel, identity("ann", org="acme"))
    with pytest.raises(NotFound):
        actions.resume_conversation(started["id"], identity("bob", org="acme"))
    with pytest.raises(Unauthenticated, match='"org" claim'):
        principal_for(channel, identity("ann"))
