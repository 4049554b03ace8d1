from collections.abc import Iterator

from constal.catalog import credentials
from constal.catalog.manifest import CredentialSpec
from constal.console.settings.controls import Choice, Lines, Secret, Text
from constal.console.settings.forms import common
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section
from constal.sdk.values import Json

KINDS = {
    "bearer": "Bearer token or signing secret",
    "basic": "Username and password",
    "header": "Key in a header",
    "oauth": "OAuth client credentials",
}


def _groups(place: Place) -> Iterator[Group]:
    yield Group("", {"kind": Choice("Kind", KINDS, "How the service expects to be given the secret.")})
    yield Group("", {"username": Text("Username", required=True)}, when=("kind", "basic"))
    yield Group("", {"header": Text("Header", "Such as X-API-Key.", required=True)}, when=("kind", "header"))
    oauth = {
        "token_url": Text("Token address", "Where the client's secret is exchanged for a token.", required=True),
        "allow_private": common.allow_private(),
        "client_id": Text("Client id", required=True),
        "scopes": Lines("Scopes", "One on each line.", rows=2),
    }
    yield Group("", oauth, when=("kind", "oauth"))
    if place.is_new:
        secret = Secret("Secret", "The token, password, key or client secret. It is never shown again.", required=True)
    else:
        secret = Secret("New secret", "Type one to rotate it, from the next call on. Leave it empty to keep it.")
    yield Group("", {"secret": secret})


def _extra(place: Place) -> Json:
    return {"has_secret": place.path[-1] in credentials.with_secrets(place.manifest.tenant)}


CREDENTIAL = Section(
    "credential", "credentials/*", CredentialSpec, _groups, "Such as shop-api.", extra=_extra, template="credential"
)
