"""An MCP server over streamable HTTP. Each call has a connection and an MCP session to itself."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import httpx2
from mcp import Client, ClientSession, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel, ConfigDict, Field

from constal.adapters import failures
from constal.adapters.credentials import Credentials, NotSent, Presented
from constal.adapters.foreign.nodes import Node, Unsupported, safe_name
from constal.adapters.foreign.schemas import Schemas
from constal.adapters.wire import one_line, parse_json
from constal.lib import canonical, outbound
from constal.sdk.adapter import Call, Done, Outcome, Refused, Unknown
from constal.sdk.values import Json

_MAX_PAGES = 100
_MAX_TOOLS = 2000
_MAX_DESCRIPTION = 2000
_HINTS = {
    "read_only_hint": "The server calls this read-only, which Constal cannot check.",
    "destructive_hint": "The server calls this destructive.",
    "idempotent_hint": "The server calls this idempotent, which Constal cannot check.",
}

# The SDK logs session ids, and quotes the messages that it cannot parse.
for _name in ("client", "mcp.client", "mcp.shared"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Settings(BaseModel):
    model_config = ConfigDict(title="MCP settings", frozen=True, extra="forbid", hide_input_in_errors=True)

    url: outbound.Endpoint
    allow_private: bool = False
    timeout: float = Field(30, gt=0, le=3600)


class Route(BaseModel):
    model_config = ConfigDict(title="MCP route", frozen=True, extra="forbid")

    tool: str = Field(min_length=1)
    pin: str = Field(pattern=r"^[0-9a-f]{32}$")
    """A digest of the server's own schemas, so that an admin may narrow `input` and `output`."""
    key_argument: str | None = None
    """The tool's argument that takes a write's idempotency key."""


class _Visit:
    """One connection, and what is known about how far it got."""

    def __init__(self, presented: Presented) -> None:
        self.presented = presented
        self.called = False
        self.response: httpx2.Response | None = None
        """The answer to the latest request, where that was a POST."""

    async def note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.request.extensions.get("mcp.message_kind") == "request":
            self.response = response


class Mcp:
    def __init__(self, tenant: str, settings: Json) -> None:
        self._settings = Settings.model_validate(settings)
        self._credentials = Credentials()

    def check(self, route: Json, arguments: list[str]) -> None:
        if (name := Route.model_validate(route).key_argument) in arguments:
            raise ValueError(f'"{name}" takes the idempotency key, so leave it out of `input`.')

    def sends_key(self, route: Json) -> bool:
        return Route.model_validate(route).key_argument is not None

    async def call(self, call: Call) -> Outcome:
        return await self._connect(call.secret, call.auth, partial(_call, Route.model_validate(call.route), call))

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        async def count(session: ClientSession, visit: _Visit) -> Outcome:
            number = len(await _tools(session))
            return Done(f"The server offers {number} tool{'' if number == 1 else 's'}.")

        return await self._connect(secret, auth, count)

    async def discover(self, secret: str | None, auth: Json) -> dict[str, Json]:
        """Each tool as an unclassified operation. Raises ValueError, naming the cause, if there is no sound listing."""

        async def describe(session: ClientSession, visit: _Visit) -> Outcome:
            operations: dict[str, Json] = {}
            for tool in (await _tools(session)).values():
                try:
                    operations[safe_name(tool.name, operations, "tool")] = _operation(tool)
                except (ValueError, Unsupported) as error:
                    return Refused(f'The tool "{one_line(tool.name)}" cannot be used. {error}')
            return Done(operations)

        outcome = await self._connect(secret, auth, describe)
        if not isinstance(outcome, Done):
            raise ValueError(outcome.reason)
        return dict(outcome.value)

    async def aclose(self) -> None:
        pass

    async def _connect(
        self, secret: str | None, auth: Json, work: Callable[[ClientSession, _Visit], Awaitable[Outcome]]
    ) -> Outcome:
        try:
            visit = _Visit(await self._credentials.present(secret, auth))
        except NotSent as error:
            return error.outcome
        settings, outcome = self._settings, None
        http = outbound.client(timeout=settings.timeout, allow_private=settings.allow_private)
        http.headers.update(visit.presented.headers)
        http.max_redirects = 0  # The SDK would send a call again after a 307.
        http.event_hooks["response"].append(visit.note)
        transport = streamable_http_client(settings.url, http_client=http, max_sse_event_size=outbound.MAX_BYTES)
        client = Client(transport, cache=None, validate_tool_results=False)
        try:
            async with http, asyncio.timeout(settings.timeout), client:
                # Client's own call_tool sends a call again in some cases. The session's does not.
                outcome = await work(client.session, visit)
        except Exception as error:
            # An answer stands even if the goodbye fails.
            outcome = outcome or self._failure(error, visit)
        return visit.presented.scrubbed(outcome)

    def _failure(self, error: BaseException, visit: _Visit) -> Outcome:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        status = visit.response.status_code if visit.response else 0
        if isinstance(error, NotSent):
            return error.outcome
        if status == 401:
            return self._credentials.rejected(visit.presented)
        if status == 403:
            return Refused("The service did not accept our credential (HTTP 403).")
        if status == 429 and visit.response:
            return failures.busy(visit.response)
        if visit.called:
            # Even "invalid params" can come from a tool that has already done part of its work.
            said = one_line(visit.presented.scrub(error.message)) if isinstance(error, MCPError) else ""
            return Unknown(f"The call ended in an error: {said}" if said else failures.of_error(error).reason)
        if isinstance(error, httpx2.HTTPError | TimeoutError):
            return Refused(failures.of_error(error).reason, retryable=not isinstance(error, outbound.PrivateAddress))
        if 300 <= status < 400:
            return Refused(f"The server has moved (HTTP {status}). Set url to its exact address, with any final slash.")
        return Refused(f"The address did not answer as an MCP server (HTTP {status}).", retryable=status >= 500)


async def _tools(session: ClientSession, wanted: str | None = None) -> dict[str, types.Tool]:
    """Every page of the listing, or those up to the wanted tool."""
    found: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor) if cursor else None)
        for tool in page.tools:
            if found.setdefault(tool.name, tool) != tool:
                raise NotSent("The server lists two different tools under one name.")
        if len(found) > _MAX_TOOLS:
            break
        if not (cursor := page.next_cursor) or wanted in found:
            return found
    raise NotSent(f"The server lists more than {_MAX_TOOLS:,} tools or {_MAX_PAGES} pages.")


def _pin(tool: types.Tool) -> str:
    return canonical.digest([tool.input_schema, tool.output_schema])


def _operation(tool: types.Tool) -> Json:
    hints = [sentence for hint, sentence in _HINTS.items() if getattr(tool.annotations, hint, None)]
    arguments = _schema(Schemas("input"), tool.input_schema, "inputSchema")
    closed = {} if arguments.keys() & {"allOf", "anyOf", "$ref"} else {"additionalProperties": False}
    return {
        "title": one_line(tool.title or getattr(tool.annotations, "title", None) or tool.name),
        "description": " ".join([*hints, tool.description or ""])[:_MAX_DESCRIPTION].strip(),
        "route": {"tool": tool.name, "pin": _pin(tool)},
        "input": {"type": "object", "properties": {}} | closed | arguments,
        "output": _schema(Schemas("output"), tool.output_schema or {}, "outputSchema"),
    }


def _schema(schemas: Schemas, given: Json, place: str) -> Json:
    value = parse_json(canonical.encode(given))
    return schemas.complete(schemas.translate(Node(value, value, (place,))))


async def _call(route: Route, call: Call, session: ClientSession, visit: _Visit) -> Outcome:
    tool = (await _tools(session, route.tool)).get(route.tool)
    if tool is None:
        return Refused("The service no longer offers this operation.")
    if _pin(tool) != route.pin:
        return Refused("The service has changed this operation, so an admin must review it before it is used again.")
    key = {route.key_argument: call.key} if route.key_argument and call.key is not None else {}
    visit.called, visit.response = True, None
    result = await session.call_tool(route.tool, call.arguments | key, allow_input_required=True)
    if not isinstance(result, types.CallToolResult):
        reason = "The service asked for more input, which Constal does not give."
    elif result.is_error:
        reason = one_line(visit.presented.scrub(_text(result))) or "The service reported an error."
    else:
        return _result(result)
    # A tool reports any exception as an error, including one raised after its write.
    return Refused(reason) if call.key is None else Unknown(reason)


def _text(result: types.CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))


def _result(result: types.CallToolResult) -> Done:
    """Its structured content, or else its text: as JSON where it is an object or list, and otherwise as "text"."""
    if result.structured_content is not None:
        return Done(parse_json(canonical.encode(result.structured_content)))
    with suppress(ValueError):
        if isinstance(value := parse_json(_text(result)), dict | list):
            return Done(value)
    return Done({"text": _text(result)})
