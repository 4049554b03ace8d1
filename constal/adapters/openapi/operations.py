"""One OpenAPI operation as a manifest's operation."""

import re
from typing import Any

from pydantic import ValidationError

from constal.adapters.foreign.nodes import Node, Unsupported, safe_name
from constal.adapters.foreign.schemas import Schemas
from constal.adapters.http_routes import FORM, Route
from constal.adapters.wire import OWN_HEADERS
from constal.sdk.values import Json

_MAX_ARGUMENTS = 500
_MAX_DESCRIPTION = 2000
_SLOT = re.compile(r"\{([^{}]+)\}")
_JSON = re.compile(r"application/([\w.-]+\+)?json|text/json|(application|\*)/\*(\+json)?")
_STYLES = {"form": "comma", "spaceDelimited": "space", "pipeDelimited": "pipe"}


def describe(method: str, path: str, item: Node, inputs: Schemas, outputs: Schemas) -> Json:
    if method in ("options", "trace"):
        raise Unsupported(f"{method.upper()} is not supported.")
    operation = item[method]
    request = _Request(method, inputs)
    parameters = _parameters(item) | _parameters(operation)
    request.add_path(path, parameters)
    for (place, name), parameter in parameters.items():
        if place == "query":
            request.add_query(name, parameter)
        elif place != "path":
            request.note_header(place, name, parameter)
    request.add_body(operation["requestBody"].followed())
    output = _output(operation["responses"], outputs) if method != "head" else {}
    if output is None:
        request.route["answer"], output = "text", {}
    try:
        Route.model_validate(request.route)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise Unsupported(f"It cannot be sent: {cause}.") from None
    summary = " ".join(operation["summary"].text().split())
    notes = (["Deprecated."] if operation["deprecated"].value is True else []) + request.notes
    return ({"effect": "read-only"} if method in ("get", "head") else {}) | {
        "title": (summary or f"{method.upper()} {path}")[:120],
        "description": " ".join([*notes, operation["description"].text() or summary])[:_MAX_DESCRIPTION].strip(),
        "route": request.route,
        "input": inputs.complete(request.schema()),
        "output": output,
    }


def _parameters(owner: Node) -> dict[tuple[str, str], Node]:
    found = {}
    for parameter in (listed.followed() for listed in owner["parameters"].elements()):
        if (place := parameter["in"].text()) not in ("path", "query", "header", "cookie"):
            raise parameter["in"].fault("a parameter is in the path, query, header or cookie")
        if not (name := parameter["name"].text()):
            raise parameter.fault("a parameter needs a name")
        found[place, name] = parameter
    return found


class _Request:
    """Gathers an operation's arguments from its path, query and body, and the route that puts them back."""

    def __init__(self, method: str, schemas: Schemas) -> None:
        self.route: Json = {"method": method.upper()}
        self.notes: list[str] = []
        self._schemas = schemas
        self._properties: Json = {}
        self._required: list[str] = []
        self._query: list[str] = []

    def schema(self) -> Json:
        required = {"required": self._required} if self._required else {}
        return {"type": "object", "properties": self._properties, **required, "additionalProperties": False}

    def add_path(self, path: str, parameters: dict[tuple[str, str], Node]) -> None:
        slots = {}
        for name in dict.fromkeys(_SLOT.findall(path)):
            parameter = parameters.get(("path", name), Node(None, {}))
            if _kind(parameter["schema"]) or parameter["style"].text() not in ("", "simple"):
                raise Unsupported(f'Its path parameter "{name}" is not a plain value.')
            slots[name] = self._add("path", name, self._described(parameter) or {"type": "string"}, True)
        self.route["path"] = _SLOT.sub(lambda slot: f"{{{slots[slot[1]]}}}", path)

    def add_query(self, name: str, parameter: Node) -> None:
        required = parameter["required"].value is True
        style = "json" if parameter["content"].value else _style(parameter, _kind(parameter["schema"]))
        if style not in ("spread", "unsupported"):
            self._query.append(self._add("query", name, self._described(parameter), required, style))
        elif style == "spread" and (fields := self._schemas.fields(parameter["schema"])):
            for field, schema in fields[0].items():
                self._query.append(self._add("query", field, schema, required and field in fields[1]))
        elif required:
            raise Unsupported(f'Its query parameter "{name}" is an object that cannot be written safely.')
        else:
            self.notes.append(f'The query parameter "{name}" is left out.')

    def note_header(self, place: str, name: str, parameter: Node) -> None:
        if place == "header" and re.fullmatch(r"[\w-]*idempoten[\w-]*", name.lower()):
            self.route["idempotency_header"] = name
        elif parameter["required"].value is True and name.lower() not in OWN_HEADERS:
            if place == "header" and (value := _only_value(parameter["schema"].followed())):
                self.route.setdefault("headers", {})[name] = value
            else:
                self.notes.append(f'It needs the {place} "{name}", from the credential or a fixed header.')

    def add_body(self, body: Node) -> None:
        method, content = self.route["method"], _by_type(body["content"])
        if method in ("GET", "HEAD") and content and body["required"].value is True:
            raise Unsupported(f"It is a {method} that needs a body.")
        if method in ("GET", "HEAD") or not content:
            self.route |= {"body": "none"} if method in ("POST", "PUT", "PATCH") else {}
            return
        if kind := _json_type(content):
            self._add_json(kind, content[kind]["schema"], body["required"].value is True)
        elif FORM in content:
            self._add_form(content[FORM])
        else:
            raise Unsupported(f"Its body is {' or '.join(content)}. Only JSON and URL-encoded forms can be sent.")
        if self._query and "body_argument" not in self.route:
            self.route["query"] = self._query

    def _add_json(self, kind: str, schema: Node, required: bool) -> None:
        self.route |= {"body": "json"} if self.route["method"] == "DELETE" else {}
        self.route |= {} if kind == "application/json" or "*" in kind else {"content_type": kind}
        if fields := self._schemas.fields(schema):
            for name, field in fields[0].items():
                self._add("body", name, field, name in fields[1])
        else:
            self.route["body_argument"] = self._add("whole", "body", self._schemas.translate(schema), required)

    def _add_form(self, media: Node) -> None:
        self.route["body"] = "form"
        fields = self._schemas.fields(media["schema"])
        if fields is None and media["schema"].followed()["additionalProperties"].value is not False:
            raise Unsupported("Its form does not list its fields.")
        properties, required = fields or ({}, [])
        for name, field in properties.items():
            style = _style(media["encoding"][name], "array")
            self._add("body", name, field, name in required, style)

    def _described(self, parameter: Node) -> Json:
        media = next(iter(parameter["content"].entries().values()), parameter)
        text = parameter["description"].text()
        return self._schemas.translate(media["schema"]) | ({"description": text} if text else {})

    def _add(self, place: str, name: str, schema: Json, required: bool, style: str | None = None) -> str:
        if len(self._properties) >= _MAX_ARGUMENTS:
            raise Unsupported(f"It has more than {_MAX_ARGUMENTS} arguments.")
        argument = safe_name(f"{place}_{name}" if name in self._properties else name, self._properties, place)
        self._properties[argument] = schema
        self._required += [argument] if required else []
        if argument != name and place in ("query", "body"):
            self.route.setdefault("names", {})[argument] = name
        if style:
            self.route.setdefault("styles", {})[argument] = style
        return argument


def _kind(schema: Node) -> str | None:
    """Whether it is an "array" or an "object"."""
    given = schema.followed().value
    if not isinstance(given, dict):
        return None
    types = given["type"] if isinstance(given.get("type"), list) else [given.get("type")]
    if "array" in types:
        return "array"
    return "object" if "object" in types or "properties" in given else None


def _style(parameter: Node, kind: str | None) -> str | None:
    style = parameter["style"].text() or "form"
    exploded = parameter.mapping().get("explode", style == "form")
    if style == "deepObject":
        return "brackets"
    if kind == "object":
        return "spread" if exploded else "unsupported"
    return None if exploded else _STYLES.get(style, "comma")


def _only_value(schema: Node) -> str:
    given: Any = schema.value if isinstance(schema.value, dict) else {}
    listed = given.get("enum")
    value = listed[0] if isinstance(listed, list) and len(listed) == 1 else given.get("const", given.get("default"))
    return str(value) if type(value) in (str, int, float) else ""


def _by_type(content: Node) -> dict[str, Node]:
    return {kind.partition(";")[0].strip().lower(): media for kind, media in content.entries().items()}


def _json_type(content: dict[str, Node]) -> str | None:
    return "application/json" if "application/json" in content else next(filter(_JSON.fullmatch, content), None)


def _output(responses: Node, schemas: Schemas) -> Json | None:
    """What any successful answer meets. None if the answers are text."""
    options: list[Json] = []
    others: list[str] = []
    for status, response in responses.entries().items():
        if re.fullmatch("2([0-9]{2}|XX)", status.upper()):
            content = _by_type(response.followed()["content"])
            if kind := _json_type(content):
                options.append(schemas.translate(content[kind]["schema"]))
            elif content:
                others += content
            else:
                options.append({"type": "null"} if status == "204" else {})
    if others and all(option in ({}, {"type": "null"}) for option in options):
        if any(kind.startswith("text/") for kind in others):
            return None
        raise Unsupported(f"It answers with {others[0]}. Only JSON and text can be read.")
    distinct = [option for n, option in enumerate(options) if option not in options[:n]]
    if not distinct or {} in distinct:
        return {}
    return schemas.complete(distinct[0] if len(distinct) == 1 else {"anyOf": distinct})
