"""The `@agent` decorator."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, Protocol, TypeVar, get_args, overload

from pydantic import TypeAdapter

from constal.sdk.tools import Tool, hint_of

State = TypeVar("State")
Output = TypeVar("Output")
Output_co = TypeVar("Output_co", covariant=True)


@dataclass(frozen=True)
class Step(Generic[State]):
    """What a durable agent's `step` returns: the state to store, and whether the work is finished."""

    state: State
    done: bool = False


@dataclass(frozen=True, eq=False)
class Agent(Generic[Output]):
    id: str
    version: str
    code: Any = field(repr=False)
    """The function of a script agent, or the class of a durable one."""
    mode: Literal["script", "durable"] = "script"
    model: str = "model"
    declared_tools: tuple[Tool, ...] = ()

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """The Python tools that a turn can name: those declared, and those in the agent's module."""
        function = self.code.step if self.mode == "durable" else self.code
        nearby = [value for value in inspect.unwrap(function).__globals__.values() if isinstance(value, Tool)]
        return {tool.name: tool for tool in (*nearby, *self.declared_tools)}

    @cached_property
    def input(self) -> TypeAdapter[Any]:
        function, position = (self.code.init, -1) if self.mode == "durable" else (self.code, 0)
        return TypeAdapter(hint_of(function, list(inspect.signature(function).parameters)[position]))

    @cached_property
    def output(self) -> TypeAdapter[Output]:
        return TypeAdapter(hint_of(self.code.output if self.mode == "durable" else self.code, "return"))

    @cached_property
    def state(self) -> TypeAdapter[Any] | None:
        """The type that `init` returns or, if it names none, the one that `step` takes or returns."""
        taken = list(inspect.signature(self.code.step).parameters)[-2]
        hints = (hint_of(self.code.init, "return"), hint_of(self.code.step, taken))
        hints += get_args(hint_of(self.code.step, "return"))
        return next((TypeAdapter(hint) for hint in hints if hint is not Any), None)


class _Durable(Protocol[Output_co]):
    def output(self, state: Any, /) -> Output_co: ...


class _Script(Protocol[Output_co]):
    async def __call__(self, request: Any, ctx: Any, /) -> Output_co: ...


class _Decorator(Protocol):
    @overload
    def __call__(self, code: type[_Durable[Output]], /) -> Agent[Output]: ...
    @overload
    def __call__(self, code: _Script[Output], /) -> Agent[Output]: ...


def agent(
    *,
    id: str,
    version: str,
    model: str = "model",
    mode: Literal["script", "durable"] = "script",
    tools: Sequence[Tool] = (),
) -> _Decorator:
    """Declare an agent. `model` names the binding that its turns use.

    A run stays on the version that it started with, so give changed code a new version and keep the old one
    importable until its runs have ended.
    """
    for name, value in (("id", id), ("version", version)):
        if not isinstance(value, str) or not re.fullmatch(r"\w[\w.+-]{0,63}", value):
            raise ValueError(f"An agent's {name} is a string of up to 64 letters, digits, dots and dashes: {value!r}.")
    if mode not in ("script", "durable"):
        raise ValueError(f'Agent {id}: mode is "script" or "durable", not {mode!r}.')

    def declare(code: Any) -> Agent[Any]:
        (_check_durable if mode == "durable" else _check_script)(id, code)
        return Agent(id, version, code, mode, model, tuple(tools))

    return declare


def _check_script(name: str, code: Any) -> None:
    if inspect.isclass(code):
        raise TypeError(f'Agent {name} is a class, so declare it with mode="durable".')
    if not inspect.iscoroutinefunction(code) or len(inspect.signature(code).parameters) != 2:
        raise TypeError(f"Agent {name} must be written as `async def {code.__name__}(request, ctx)`.")


def _check_durable(name: str, code: Any) -> None:
    shaped = inspect.isclass(code) and all(
        callable(method := getattr(code, part, None)) and inspect.iscoroutinefunction(method) == (part == "step")
        for part in ("init", "step", "output")
    )
    if not shaped:
        raise TypeError(
            f"Durable agent {name} must be a class with `def init(self, request)`, "
            "`async def step(self, state, ctx)` and `def output(self, state)`."
        )
