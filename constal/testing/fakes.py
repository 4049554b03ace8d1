"""Stand-ins for what is outside the engine: a model that follows a script, and resources made of functions."""

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from constal.catalog.manifest import Operation
from constal.sdk.adapter import Call, Done, Outcome, Refused, Unknown
from constal.sdk.model import ModelError, Prompt, Reply, ToolCall
from constal.sdk.values import Json

Handler = TypeVar("Handler", bound=Callable[[Call], Any])
installed: dict[tuple[str, str], Any] = {}
"""The fakes of the harnesses now open, by tenant and resource name."""


def calls(tool: str, /, **arguments: Any) -> ToolCall:
    """A line of a script in which the model calls a tool. A list of them is one round of parallel calls."""
    return ToolCall("", tool, arguments)


class ScriptedModel:
    """Gives its lines in order. A line is text, `calls(...)`, a Reply, a ModelError, or a function of the Prompt."""

    def __init__(self, *lines: Any, then: Any = None) -> None:
        """`then` is the line for every round after the script."""
        self.lines, self._then = list(lines), then
        self.prompts: list[Prompt] = []

    async def generate(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> Reply:
        self.prompts.append(prompt)
        line = self.lines.pop(0) if self.lines else self._then
        line = await _result_of(line, prompt) if callable(line) else line
        if line is None or isinstance(line, Exception):
            raise line or ModelError("The scripted model has no more lines.")
        reply = _as_reply(line, len(prompt.rounds))
        for word in re.findall(r"\s*\S+\s*", reply.text) if on_text else ():
            on_text(word)  # type: ignore[misc]
        return reply


def _as_reply(line: Any, round_number: int) -> Reply:
    if isinstance(line, Reply):
        return line
    if isinstance(line, str):
        return Reply(line, model="scripted")
    requested = [line] if isinstance(line, ToolCall) else line
    numbered = tuple(replace(call, id=f"call_{round_number}_{n}") for n, call in enumerate(requested))
    return Reply(tool_calls=numbered, model="scripted")


class Fake:
    """A resource whose operations are functions of the Call. Each returns a value, Refused(...) or Unknown(...)."""

    def __init__(self, kind: str = "http") -> None:
        self.kind = kind
        self.operations: dict[str, Operation] = {}
        self._handlers: dict[str, Callable[[Call], Any]] = {}
        self.calls: list[Call] = []

    def operation(self, name: str, **spec: Any) -> Callable[[Handler], Handler]:
        """`spec` holds the operation's manifest fields, such as `effect`. Without it, the manifest's own apply."""

        def add(handler: Handler) -> Handler:
            self._handlers[name] = handler
            if spec:
                self.operations[name] = Operation(**spec)
            return handler

        return add

    async def call(self, call: Call) -> Outcome:
        self.calls.append(call)
        if call.operation not in self._handlers:
            return Refused(f"The fake has no function for {call.operation}.")
        result = await _result_of(self._handlers[call.operation], call)
        return result if isinstance(result, Done | Refused | Unknown) else Done(result)


async def _result_of(function: Callable[[Any], Any], argument: object) -> Any:
    result = function(argument)
    return await result if inspect.isawaitable(result) else result


class _Installed:
    def __init__(self, tenant: str, settings: Json) -> None:
        self._fake = installed[tenant, settings["name"]]

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        return Done("This is a stand-in, so nothing was contacted.")

    async def aclose(self) -> None:
        pass


class FakeAdapter(_Installed):
    def check(self, route: Json, arguments: list[str]) -> None:
        pass

    async def call(self, call: Call) -> Outcome:
        outcome: Outcome = await self._fake.call(call)
        return outcome


class ScriptedAdapter(_Installed):
    async def generate(self, prompt: Prompt, secret: str | None, on_text: Callable[[str], None] | None) -> Reply:
        reply: Reply = await self._fake.generate(prompt, on_text)
        return reply
