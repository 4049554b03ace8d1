"""CEL, within bounds that keep an admin's expression from crashing or stalling a worker."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

import cel

from constal.sdk.values import Json, Principal

MAX_LENGTH = 1000
MAX_BRACKETS = 20
MAX_LOOPS = 3
MAX_ITERATIONS = 1_000_000
_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_LOOP = r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)"
_TOKEN = re.compile(rf"{_STRING}|{_LOOP}|[()\[\]{{}}]")


@dataclass(frozen=True)
class Expression:
    program: cel.Program
    names: tuple[str, ...]
    """The variables that it needs."""
    loops: int
    """How deeply its macros nest."""
    longest_literal: int


@lru_cache(maxsize=4096)
def compiled(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"an expression may have {MAX_LENGTH} characters")
    opened: list[bool] = []
    bound, loops = set(), 0
    for token in _TOKEN.finditer(text):
        if token[1] or token[0] in "([{":
            opened.append(bool(token[1]))
            bound.add(token[1])
        elif token[0] in ")]}":
            del opened[-1:]
        loops = max(loops, sum(opened))
        if len(opened) > MAX_BRACKETS or loops > MAX_LOOPS:
            raise ValueError(f"an expression may have {MAX_BRACKETS} levels of brackets and {MAX_LOOPS} of macros")
    program = cel.compile(text)
    names = tuple(name for name in program.variables() if name not in bound and not name.startswith("@"))
    return Expression(program, names, loops, text.count(",") + 1)


def _cents(amount: float) -> int:
    exact = Decimal(str(amount)) * 100
    if exact != exact.to_integral_value():
        raise ValueError("not a whole number of cents")
    return int(exact)


def _longest(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return max([len(value), *map(_longest, value.values() if isinstance(value, dict) else value)])


def evaluate(text: str, variables: Json) -> Any:
    expression = compiled(text)
    given = {name: variables[name] for name in expression.names if name in variables}
    if expression.loops and max(_longest(given), expression.longest_literal) ** expression.loops > MAX_ITERATIONS:
        raise ValueError("the lists are too long for this expression")
    return expression.program.execute({"cents": _cents} | given)


def holds(text: str, variables: Json) -> bool | None:
    """None if it errs or is not boolean."""
    try:
        result = evaluate(text, variables)
    except Exception:
        return None
    return result if isinstance(result, bool) else None


def principal(caller: Principal) -> Json:
    return {"customer": caller.customer, "id": caller.id, "verified": caller.verified, "claims": caller.claims}


def check(text: str, known: tuple[str, ...] | list[str]) -> None:
    """Raise ValueError for a fault that would otherwise show only as a denial."""
    expression = compiled(text)
    if unknown := [name for name in expression.names if name not in (*known, *_TYPES)]:
        raise ValueError(f'"{unknown[0]}" is not known here (known: {", ".join(known)})')


_TYPES = ("int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type")
