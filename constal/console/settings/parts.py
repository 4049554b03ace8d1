"""One part of a configuration, such as a tool or a rule, and how a form's edits are laid over it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

from django.urls import reverse

from constal.catalog.files import place
from constal.catalog.manifest import Manifest, Spec
from constal.console.settings.layout import Group, value_at
from constal.lib.errors import NotFound
from constal.sdk.values import Json
from constal.tenants.models import tenant_key

Path = tuple[str, ...]
NEW = "+"
"""Stands in an address for a part that has no name yet."""


def address(*path: str) -> str:
    """A part's page has the part's own path in the manifest."""
    return reverse("console:settings:overview") + "".join(f"{quote(step, safe='+')}/" for step in path)


def name_of(tenant: str, item: Json) -> str:
    """A rule or limit has a name. A binding's entry gets a digest, which keeps its customer out of addresses."""
    return str(item.get("name") or tenant_key(tenant).digest("entry", item["customer"], item.get("principal"))[:16])


def _named(tenant: str, holder: Any) -> Json:
    return {name_of(tenant, item): item for item in holder} if isinstance(holder, list) else holder or {}


def find(data: Json, path: Path) -> Any:
    found: Any = data
    for step in path:
        found = _named(data["tenant"], found).get(step)
    return found


def replaced(manifest: Manifest, path: Path, part: Json | None) -> Manifest:
    """With None, the part is removed."""
    data = manifest.model_dump(mode="json")
    if (parent := find(data, path[:-2])) is None:
        raise NotFound(f"{'.'.join(path[:-2])} has been removed.")
    items = _named(manifest.tenant, parent[path[-2]]) | {path[-1]: part}
    kept = {name: item for name, item in items.items() if item is not None}
    parent[path[-2]] = list(kept.values()) if isinstance(parent[path[-2]], list) else kept
    with place("The change is not valid"):
        return Manifest.model_validate(data)


def overlaid(part: Json, name: str, value: Any, *, stores_null: bool = False) -> Json:
    """The part with one value set or removed. An inner table that is left with nothing in it goes too."""
    step, _, rest = name.partition(".")
    if rest:
        inner = overlaid(part.get(step) or {}, rest, value, stores_null=stores_null)
        value, stores_null = inner if any(inner.values()) else None, False
    if value is None and not stores_null:
        return {key: kept for key, kept in part.items() if key != step}
    return part | {step: value}


@dataclass(frozen=True)
class Place:
    """What a form is drawn from. A new part's path ends in NEW."""

    manifest: Manifest
    path: Path
    part: Json
    query: Mapping[str, Any]

    @property
    def is_new(self) -> bool:
        return self.path[-1] == NEW

    def value(self, name: str) -> Any:
        return value_at(self.part, name)


@dataclass(frozen=True)
class Section:
    """A kind of part. One in `urls.SECTIONS` has pages to add, edit and remove it."""

    noun: str
    route: str
    """Its path in the manifest, with a "*" for each name."""
    spec: type[Spec]
    groups: Callable[[Place], Iterable[Group]]
    name_help: str | None = ""
    """None for a part that has no name."""
    dotted: bool = False
    """Whether its name is the service's own, and so may hold dots and slashes."""
    listed_at: int = -1
    """How much of its path is the address of the page that lists it."""
    stays: bool = False
    """Whether saving leads to its own page, which has more on it than the form."""
    previews: bool = False
    start: Callable[[Mapping[str, Any]], Json] = field(default=lambda query: {})
    """A new part's first values, from the query of its address."""
    extra: Callable[[Place], Json] = field(default=lambda place: {})
    """More context for its template."""
    template: str = "edit"

    @cached_property
    def defaults(self) -> Json:
        return self.spec.model_construct().model_dump(mode="json")

    def path(self, names: Iterable[str]) -> Path:
        given = iter(names)
        return tuple(next(given) if step == "*" else step for step in self.route.split("/"))
