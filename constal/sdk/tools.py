"""The `@tool` decorator."""

import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter, create_model

from constal.sdk.values import EffectClass

EFFECT_CLASSES: tuple[EffectClass, ...] = get_args(EffectClass)
"""From the safest to repeat to the least."""

ToolFunction = Callable[..., Awaitable[Any]]


def hint_of(function: Callable[..., Any], name: str) -> Any:
    """Only this one is resolved, because `Context` may be imported for type checkers alone."""
    function = inspect.unwrap(function)
    only = SimpleNamespace(__annotations__={name: function.__annotations__.get(name, Any)})
    try:
        return get_type_hints(only, function.__globals__, include_extras=True)[name]
    except NameError as error:
        raise TypeError(f"{function.__qualname__}: {error}. Define or import it at the top of the module.") from None


def within(effect: EffectClass, ceiling: EffectClass) -> bool:
    return EFFECT_CLASSES.index(effect) <= EFFECT_CLASSES.index(ceiling)


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    description: str
    function: ToolFunction = field(repr=False)
    effect: EffectClass
    needs: tuple[str, ...]
    examples: tuple[str, ...]
    display: str

    @property
    def takes_context(self) -> bool:
        return "ctx" in inspect.signature(self.function).parameters

    @cached_property
    def arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (hint_of(self.function, name), ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(self.function).parameters.items()
            if name != "ctx"
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()

    @cached_property
    def output(self) -> TypeAdapter[Any]:
        return TypeAdapter(hint_of(self.function, "return"))


def tool(
    *,
    effect: EffectClass = "read-only",
    needs: str | Sequence[str] = (),
    name: str | None = None,
    examples: Sequence[str] = (),
    display: str = "",
) -> Callable[[ToolFunction], Tool]:
    """Offer a typed async function to the model, described by its docstring. A parameter named `ctx` gets the context.

    The gate lets it reach only `needs` (bindings such as "shop", or operations such as "shop.order.get"), and only
    operations whose effect class is no riskier than `effect`.
    """
    if effect not in EFFECT_CLASSES:
        raise ValueError(f"A tool's effect is one of {', '.join(EFFECT_CLASSES)}; not {effect!r}.")

    def declare(function: ToolFunction) -> Tool:
        called = name or function.__name__
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,49}", called):
            raise ValueError(f"Tool {called!r} needs a name of up to 50 letters, digits, dashes and underscores.")
        if not inspect.iscoroutinefunction(function):
            raise TypeError(f"Tool {called} must be an `async def` function.")
        for parameter in inspect.signature(function).parameters.values():
            by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if not by_name or (parameter.name != "ctx" and parameter.annotation is parameter.empty):
                raise TypeError(f"Tool {called}: make `{parameter.name}` a named parameter with a type annotation.")
        description = inspect.getdoc(function) or called.replace("_", " ")
        needed = (needs,) if isinstance(needs, str) else tuple(needs)
        return Tool(called, description, function, effect, needed, tuple(examples), display)

    return declare
