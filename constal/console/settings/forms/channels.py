from collections.abc import Iterator

from constal.catalog.manifest import ChannelSpec
from constal.console.settings.controls import Choice, Lines, Text
from constal.console.settings.forms import common
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section


def _groups(place: Place) -> Iterator[Group]:
    manifest = place.manifest
    basics = {
        "deployment": Choice("Deployment", manifest.deployments.keys(), "It answers this channel's conversations."),
        "origins": Lines(
            "Sites", "Those that may embed the widget, such as https://shop.example. One on each line.", rows=2
        ),
        "title": Text("Title", required=True),
        "greeting": Text("Greeting", rows=2, required=True),
    }
    yield Group("", basics)
    rotation = "To rotate, move the signing secret here and choose a new one. Clear this once your sites have moved."
    claim = "With another claim than sub, such as org, sub is one of the people who sign in for that customer."
    identity = {
        "identity_credential": common.credential(
            manifest, "Your site signs HS256 tokens with it.", label="Signing secret"
        ),
        "previous_identity_credential": common.credential(manifest, rotation, label="Previous signing secret"),
        "customer_claim": Text("Customer claim", claim, required=True),
    }
    yield Group("Identity", identity, "With neither a secret nor public keys, every caller is a visitor.")
    jwks = {
        "jwks.url": Text("JWKS address", "Where your identity provider publishes its keys."),
        "jwks.allow_private": common.allow_private(),
        "jwks.issuer": Text("Issuer", "A token's iss must be this."),
        "jwks.audience": Text("Audience", "A token's aud must include this."),
    }
    yield Group("Public keys (JWKS)", jwks, folded=not place.value("jwks"))


CHANNEL = Section(
    "channel",
    "channels/*",
    ChannelSpec,
    _groups,
    "Such as shop-web. It is part of a public address, so no other organisation may have it.",
    stays=True,
    template="channel",
)
