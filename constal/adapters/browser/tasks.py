"""A browser resource's settings and routes, and the task that a call's arguments make of them."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import httpx2
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from constal.adapters.credentials import NotSent
from constal.adapters.http_routes import SLOT, Path, Unsendable, filled
from constal.lib import outbound
from constal.sdk.values import Json

_EVIDENCE_SECONDS = 15


def _origin(text: str) -> str:
    url = httpx2.URL(outbound.base_url(text))
    if url.path != "/" or "*" in text:
        raise ValueError('an origin looks like "https://shop.example", with no path or wildcard')
    return outbound.origin(url)


def origin_of(address: str) -> str | None:
    """None unless it is an http or https address with no user name."""
    try:
        url = httpx2.URL(address)
    except (httpx2.InvalidURL, ValueError):
        return None
    return outbound.origin(url) if url.scheme in ("http", "https") and not url.userinfo else None


Text = Annotated[str, Field(pattern=r"\S")]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class SignIn(_Model):
    """A form that takes the credential's user name and secret. Fields are named by their labels."""

    url: str
    username_field: Text | None = None
    password_field: Text | None = None
    control: Text
    expect_text: Text


class Settings(_Model):
    model_config = ConfigDict(title="browser settings")

    origins: tuple[Annotated[str, AfterValidator(_origin)], ...] = Field(min_length=1)
    """A credential's header goes only to the first."""
    allow_private: bool = False
    timeout: float = Field(60, gt=0, le=600)
    sign_in: SignIn | None = None

    @model_validator(mode="after")
    def _signs_in_within(self) -> Self:
        if self.sign_in and origin_of(self.sign_in.url) not in self.origins:
            raise ValueError("the address of `sign_in` must be on one of the `origins`")
        return self


@dataclass(frozen=True)
class Task:
    url: str
    control: str | None = None
    """What to press. None for a read."""
    fields: dict[str, Any] = field(default_factory=dict, repr=False)
    expect_text: str | None = None
    expect_element: str | None = None
    element: str = "body"
    posts: tuple[str, ...] | None = None
    evidence_timeout: float = _EVIDENCE_SECONDS


class Route(_Model):
    """What the route leaves out comes from the argument of the same name."""

    model_config = ConfigDict(title="browser route")

    action: Literal["read", "click", "submit"]
    url: str | None = None
    fields: dict[Text, str] | None = None
    """A field's label, to the argument that fills it."""
    control: Text | None = None
    expect_text: Text | None = None
    expect_element: Text | None = None
    element: Text = "body"
    """A CSS selector for the part of the page that the result holds."""
    posts: tuple[Path, ...] | None = None
    """The only paths that the press may write to. The default is any on the page's origin."""
    evidence_timeout: float = Field(_EVIDENCE_SECONDS, gt=0, le=600)

    def check(self, arguments: list[str], origins: tuple[str, ...]) -> None:
        if self.url and origin_of(self.url) not in origins:
            raise ValueError("The address must be on one of the resource's origins.")
        if self.action == "read" and (self.control or self.expect_text or self.expect_element or self.posts):
            raise ValueError("A read presses nothing, so it has no control, evidence or posts.")
        if self.fields and self.action != "submit":
            raise ValueError("Only a submit fills in fields.")
        needed = {*(SLOT.findall(self.url) if self.url else ["url"]), *(self.fields or {}).values()}
        needed |= {"control"} if self.action != "read" and not self.control else set()
        needed |= {"fields"} if self.action == "submit" and self.fields is None else set()
        if missing := needed - set(arguments):
            raise ValueError(f'The route needs an argument named "{min(missing)}".')
        named = self.action == "read" or self.expect_text or self.expect_element
        evidence = set() if named else {"expect_text", "expect_element"} & set(arguments)
        if not (named or evidence):
            raise ValueError("Name the evidence of success: expect_text or expect_element.")
        if unused := set(arguments) - needed - evidence:
            raise ValueError(f'The route does not use the argument "{min(unused)}", which a card would still show.')

    def task(self, arguments: Json, origins: tuple[str, ...]) -> Task:
        """Raises NotSent."""
        try:
            url = filled(self.url, arguments) if self.url else str(arguments.get("url"))
        except (Unsendable, ValueError):
            raise NotSent("The address holds a value that cannot be sent.") from None
        if origin_of(url) not in origins:
            raise NotSent("That address is not on a site that this browser may visit.")
        url = str(httpx2.URL(url))  # So that Chromium is given the address that was checked.
        if self.action == "read":
            return Task(url, element=self.element)
        text, element = self.expect_text, self.expect_element
        if not (text or element):
            text, element = (str(arguments.get(name) or "").strip() for name in ("expect_text", "expect_element"))
        if not (control := self.control or str(arguments.get("control") or "").strip()) or not (text or element):
            raise NotSent("Name the control to press, and the text or element that will show success.")
        fields = {label: arguments[name] for label, name in (self.fields or {}).items() if name in arguments}
        if self.action == "submit" and self.fields is None:
            fields = dict(arguments.get("fields", {}))
        return Task(
            url, control, fields, text or None, element or None, self.element, self.posts, self.evidence_timeout
        )


def _text(title: str, description: str, limit: int = 200) -> Json:
    return {"type": "string", "title": title, "description": description, "minLength": 1, "maxLength": limit}


_ARGUMENTS = {
    "url": _text("Address", "The page's full address.", 2000),
    "fields": {
        "type": "object",
        "title": "Fill in",
        "description": "Each field's exact label, and its value: text, a list's option, or true or false for a box.",
        "additionalProperties": {"type": ["string", "number", "boolean"], "maxLength": 10_000},
        "maxProperties": 50,
    },
    "control": _text("Press", "The exact name of one button or link."),
    "expect_text": _text("Done when the page says", "Words that appear only after success. Give this or an element."),
    "expect_element": _text("Done when the page shows", "A CSS selector for what appears only after success."),
}


def _operation(action: str, title: str, *required: str) -> Json:
    names = required if action == "read" else (*required, "expect_text", "expect_element")
    properties = {name: _ARGUMENTS[name] for name in names}
    return {
        "effect": "read-only" if action == "read" else "non-idempotent",
        "title": title,
        "route": {"action": action},
        "input": {"type": "object", "properties": properties, "required": [*required], "additionalProperties": False},
    }


OPERATIONS = {
    "read": _operation("read", "Read a page", "url"),
    "click": _operation("click", "Press a button or link on a page", "url", "control"),
    "submit": _operation("submit", "Fill in and send a form", "url", "fields", "control"),
}
