"""An HTTP operation's route, and how it turns arguments into an address and a body."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, unquote, urlencode

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from constal.adapters.wire import fits_header, free_header
from constal.lib import canonical
from constal.sdk.values import Json

SLOT = re.compile(r"\{([\w.-]+)\}")
FORM = "application/x-www-form-urlencoded"
_PATH = re.compile(r"(/[\w.~!$&'()*+,;=:@%-]*)+")
_SEPARATORS = {"comma": ",", "space": " ", "pipe": "|"}


class Unsendable(Exception):
    """The call cannot be written as a request. The message is fit to show to the customer."""


def _plain_path(path: str) -> str:
    if not _PATH.fullmatch(SLOT.sub("x", path)) or {".", ".."} & set(path.split("/")):
        raise ValueError('the path must look like "/orders/{id}", with no query, fragment or dot segment')
    return path


def _header_value(value: str) -> str:
    if not fits_header(value):
        raise ValueError("a header's value must be printable ASCII")
    return value


Path = Annotated[str, AfterValidator(_plain_path)]
HeaderName = Annotated[str, AfterValidator(free_header)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]


class Route(BaseModel):
    model_config = ConfigDict(title="HTTP route", frozen=True, extra="forbid")

    method: Annotated[
        Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda m: str(m).upper())
    ]
    path: Path
    body: Literal["json", "form", "none"] | None = None
    """The default is JSON for POST, PUT and PATCH, and otherwise none."""
    content_type: HeaderValue | None = None
    query: tuple[str, ...] = ()
    """Arguments that go in the query although there is a body."""
    body_argument: str | None = None
    """The argument that is the whole body. The others then go in the query."""
    names: dict[str, str] = {}
    """An argument's name at the service, where it differs."""
    styles: dict[str, Literal["comma", "space", "pipe", "brackets", "json"]] = {}
    """How a query or form writes a list or object. By default a list repeats its name, and an object is JSON."""
    headers: dict[HeaderName, HeaderValue] = {}
    answer: Literal["json", "text"] = "json"
    idempotency_header: HeaderName | None = "Idempotency-Key"
    conflict_is_refusal: bool = False
    """Set when a 409 from this operation always means that nothing was done, and never "already under way"."""

    @model_validator(mode="after")
    def _body_fits(self) -> Self:
        if self.method in ("GET", "HEAD") and self.encoding != "none":
            raise ValueError(f"a {self.method} has no body")
        if self.body_argument and self.encoding != "json":
            raise ValueError("`body_argument` needs a JSON body")
        return self

    @property
    def encoding(self) -> str:
        return self.body or ("json" if self.method in ("POST", "PUT", "PATCH") else "none")

    @property
    def media_type(self) -> str:
        return self.content_type or (FORM if self.encoding == "form" else "application/json")

    def write(self, arguments: Json) -> tuple[str, bytes | None]:
        """The path with its query, and the body."""
        taken = {*SLOT.findall(self.path), self.body_argument}
        rest = {name: value for name, value in arguments.items() if name not in taken}
        all_in_query = self.encoding == "none" or self.body_argument is not None
        query = {name: value for name, value in rest.items() if all_in_query or name in self.query}
        fields = {name: value for name, value in rest.items() if name not in query}
        target = f"{filled(self.path, arguments)}?{self._form(query)}".removesuffix("?")
        if self.body_argument:
            return target, canonical.encode(arguments[self.body_argument]) if self.body_argument in arguments else None
        if self.encoding == "json":
            return target, canonical.encode({name: fields[given] for name, given in self._named(fields).items()})
        return target, self._form(fields).encode() if self.encoding == "form" else None

    def _named(self, arguments: Json) -> dict[str, str]:
        named = {self.names.get(given, given): given for given in arguments}
        if len(named) < len(arguments):  # Otherwise an extra argument could stand in for an identity-bound one.
            raise Unsendable("Two arguments have the same name at the service.")
        return named

    def _form(self, arguments: Json) -> str:
        named = self._named(arguments).items()
        return urlencode([p for name, given in named for p in _pairs(name, arguments[given], self.styles.get(given))])


def filled(template: str, arguments: Json) -> str:
    """Each value stays within its own path segment."""
    return SLOT.sub(lambda slot: _segment(slot[1], arguments.get(slot[1])), template)


def _segment(name: str, value: Any) -> str:
    text = _text(value) if isinstance(value, str | int | float) else ""
    # Escaping is not enough: many servers and proxies decode a path, some of them twice, before they route it.
    decoded = unquote(text)
    if not decoded.partition(";")[0].strip(". ") or re.search(r"[/\\\x00-\x1f\x7f]", decoded):
        raise Unsendable(f"That is not a valid {name.replace('_', ' ')}.")
    return quote(text, safe="")


def _pairs(name: str, value: Any, style: str | None) -> Iterator[tuple[str, str]]:
    if value is None:
        return
    if style == "brackets" and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _pairs(f"{name}[{key}]", item, style)
    elif style == "json":
        yield name, json.dumps(value, allow_nan=False, separators=(",", ":"))
    elif style in _SEPARATORS and isinstance(value, list):
        items = [_text(item) for item in value if item is not None]
        if any(_SEPARATORS[style] in item for item in items):
            raise Unsendable(f"An item of {name.replace('_', ' ')} cannot hold a {style}.")
        yield from [(name, _SEPARATORS[style].join(items))] if items else []
    else:
        yield from ((name, _text(item)) for item in (value if isinstance(value, list) else [value]) if item is not None)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, allow_nan=False, separators=(",", ":"))
