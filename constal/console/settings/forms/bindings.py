from collections.abc import Iterator

from django.core.paginator import Paginator

from constal.catalog.manifest import BindingEntry, BindingSpec
from constal.console.settings.controls import Choice, Column, Rows, Text
from constal.console.settings.forms import common
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section, name_of
from constal.sdk.values import Json

SCOPES = {
    "deployment": "Every caller",
    "customer": "Only customers with an entry or a matching rule",
    "principal": "Only people with an entry or a matching rule",
}
_OWN = "The resource's own"
_PAGE = 50


def _binding(place: Place) -> Iterator[Group]:
    manifest = place.manifest
    yield Group("", {"scope": Choice("Scope", SCOPES, "A narrower scope never falls back to a shared resource.")})
    shared = {
        "resource": Choice("Resource", manifest.resources.keys(), "For callers with no entry or matching rule."),
        "credential": common.credential(manifest, "", blank=_OWN),
    }
    yield Group("", shared, when=("scope", "deployment"))
    rules = Rows(
        "Rules over verified claims",
        'The first that holds wins, as in principal.claims.region == "eu". An entry wins over any rule.',
        when=Column("Condition", code=True),
        resource=Column("Resource", list(manifest.resources)),
        credential=Column("Credential", list(manifest.credentials), blank=_OWN),
    )
    yield Group("Rules", {"rules": rules}, folded=not place.value("rules"))


def _entries(place: Place) -> Json:
    page = Paginator(place.value("entries") or [], _PAGE).get_page(place.query.get("page"))
    return {"page": page, "entries": [(name_of(place.manifest.tenant, entry), entry) for entry in page]}


def _entry(place: Place) -> Iterator[Group]:
    narrow = place.manifest.deployments[place.path[1]].bindings[place.path[3]].scope == "principal"
    controls = {
        "customer": Text("Customer", "Their id, as their identity token gives it.", required=True),
        "principal": Text("Principal", "One of the people who sign in for that customer.", required=narrow),
        "resource": Choice("Resource", place.manifest.resources.keys()),
        "credential": common.credential(place.manifest, "", blank=_OWN),
    }
    yield Group("", controls)


def caller() -> Iterator[Group]:
    claims = Rows(
        "Claims",
        "As their identity token would carry them. Separate the items of a list with commas.",
        name=Column("Claim"),
        value=Column("Value"),
        type=Column("Type", ["number", "true or false", "list"], blank="text"),
    )
    customer = Text("Customer", "Leave it empty for a visitor who has not signed in.")
    yield Group("", {"customer": customer, "principal": Text("Principal", "If not the customer."), "claims": claims})


BINDING = Section(
    "binding",
    "deployments/*/bindings/*",
    BindingSpec,
    _binding,
    "The support agent looks for model and knowledge. For an API, use the resource's own name.",
    extra=_entries,
    template="binding",
)
ENTRY = Section("entry", "deployments/*/bindings/*/entries/*", BindingEntry, _entry, None, listed_at=4)
