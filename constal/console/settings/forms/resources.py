from collections.abc import Callable, Iterator, Mapping
from typing import Any

from constal.catalog.manifest import Manifest, ResourceSpec
from constal.console.settings.controls import Column, Control, Duration, Lines, Number, Pairs, Text, Upload
from constal.console.settings.forms import common
from constal.console.settings.forms.examples import Examples
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section
from constal.knowledge.models import KnowledgeBase
from constal.lib.errors import NotFound
from constal.sdk.values import Json

Controls = dict[str, Control]
KINDS = {
    "http": "HTTP API",
    "mcp": "MCP server",
    "browser": "Browser",
    "model": "Model",
    "local": "Local model",
    "knowledge": "Knowledge base",
    "classifier": "Classifier",
}
"""By adapter."""
_NAME_HELP = "Such as shop."


def _service(manifest: Manifest, example: str) -> Controls:
    return {
        "settings.url": Text("Address", f"Such as {example}.", required=True),
        "settings.allow_private": common.allow_private(),
        "credential": common.credential(manifest, "Sent with every call."),
        "settings.timeout": Duration("Timeout", "A write that is not answered by then has no outcome.", default=30),
    }


def _http(manifest: Manifest) -> Controls:
    headers = Pairs("Fixed headers", "Never put a secret here.", name=Column("Header"), value=Column("Value"))
    probe = Text("Path to test", "What “Test connection” reads, such as /health. Empty is the address itself.")
    return _service(manifest, "https://api.example.com/v1") | {
        "settings.probe_path": probe,
        "settings.headers": headers,
    }


def _browser(manifest: Manifest) -> Controls:
    origins = Lines("Sites", "One origin on each line. The browser reaches no other.", rows=3, required=True)
    return {
        "settings.origins": origins,
        "settings.allow_private": common.allow_private(),
        "credential": common.credential(
            manifest, "Sent as a header to the first site, or typed into its sign-in form."
        ),
        "settings.timeout": Duration("Timeout", "For one whole task.", default=60),
    }


def _sign_in(place: Place) -> Group:
    controls = {
        "settings.sign_in.url": Text("Sign-in page", "Its full address."),
        "settings.sign_in.username_field": Text("Label of the username field"),
        "settings.sign_in.password_field": Text("Label of the password field"),
        "settings.sign_in.control": Text("Name of the button"),
        "settings.sign_in.expect_text": Text("Signed in when the page says"),
    }
    return Group("Sign-in form", controls, folded=not place.value("settings.sign_in"))


def _model(manifest: Manifest) -> Controls:
    providers = "anthropic:, openai:, gemini:, ollama: or openai-compatible:, then the model's name."
    return {
        "settings.model": Text("Model", providers, required=True, code=True),
        "credential": common.credential(manifest, "The provider's API key."),
        "settings.url": Text("Address", "For a gateway or a server of your own. Empty is the provider's."),
        "settings.timeout": Duration("Timeout", "For one round, to its last token.", default=120),
        "settings.max_tokens": Number("Longest reply", "In tokens. Empty is the provider's default."),
        "settings.temperature": Number("Temperature", "From 0 to 2. Empty is the provider's default."),
    }


def _knowledge(manifest: Manifest) -> Controls:
    known = ", ".join(KnowledgeBase.of(manifest.tenant).order_by("name").values_list("name", flat=True))
    return {"settings.base": Text("Knowledge base", f"Imported so far: {known or 'none'}.", required=True)}


_SETTINGS: dict[str, Callable[[Manifest], Controls]] = {
    "http": _http,
    "mcp": lambda manifest: _service(manifest, "https://tools.example.com/mcp"),
    "browser": _browser,
    "model": _model,
    "local": lambda manifest: {"settings.words_per_second": Number("Words a second", "Empty answers at once.")},
    "knowledge": _knowledge,
    "classifier": lambda manifest: {"settings.examples": Examples()},
}


def _groups(place: Place) -> Iterator[Group]:
    controls = _SETTINGS.get(place.value("adapter") or place.value("kind"))
    fallback: Controls = {"credential": common.credential(place.manifest, "Given to its adapter.")}
    yield Group("" if place.is_new else "Connection", controls(place.manifest) if controls else fallback)
    if place.value("kind") == "browser":
        yield _sign_in(place)


def _start(query: Mapping[str, Any]) -> Json:
    if (kind := query.get("kind", "http")) not in _SETTINGS:
        raise NotFound("There is no such kind of resource.")
    if kind == "knowledge" and "base" in query:
        return {"kind": kind, "settings": {"base": query["base"]}}
    return {"kind": "model", "adapter": kind} if kind == "local" else {"kind": kind}


def kind_of(kind: str, adapter: str | None) -> str:
    return KINDS.get(adapter or kind, KINDS[kind])


def _extra(place: Place) -> Json:
    spec = place.manifest.resources.get(place.path[-1])
    operations = list(common.operations_of(spec).items()) if spec else []
    return {
        "kind": kind_of(place.value("kind"), place.value("adapter")),
        "resource": spec,
        "operations": sorted(operations, key=lambda item: item[1].effect is not None),
        "unclassified": sum(operation.effect is None for _, operation in operations),
    }


RESOURCE = Section(
    "resource",
    "resources/*",
    ResourceSpec,
    _groups,
    _NAME_HELP,
    stays=True,
    start=_start,
    extra=_extra,
    template="resource",
)


def importing(manifest: Manifest, source: str, known: ResourceSpec | None) -> Iterator[Group]:
    """The form that reads operations from an "openapi" file or an "mcp" server, for a new or a known resource."""
    controls: Controls = {} if known else {"name": Text("Name", _NAME_HELP, required=True)}
    if source == "openapi":
        controls["document"] = Upload("OpenAPI file", "Version 3.0 or 3.1, as JSON or YAML.", required=True)
    if not known:
        hint = "Empty is the address in the file." if source == "openapi" else "It must speak streamable HTTP."
        controls["url"] = Text("Address", hint, required=source == "mcp")
        controls["allow_private"] = common.allow_private()
        controls["credential"] = common.credential(manifest, "Sent with every call. Add one under Credentials first.")
    yield Group("", controls)
