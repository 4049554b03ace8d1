"""Policy rules in CEL. Only boolean true matches, and an error denies."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import cel

from constal.catalog.manifest import Operation, Policy, Rule
from constal.sdk.values import Json

MAX_EXPRESSION = 1000
MAX_NESTING = 20
VARIABLES = ("args", "principal", "now")
UNCHECKED = "A policy rule could not be checked, so this is not allowed."
NOT_ALLOWED = "This action is not allowed."


@dataclass(frozen=True)
class Verdict:
    then: str
    rule: str | None = None
    reason: str = ""
    role: str = Rule.model_fields["role"].default
    timeout: float = Rule.model_fields["timeout"].default
    needs_customer: bool = False


_SEVERITY = ("allow", "ask_customer", "ask_staff", "deny")
_SENIORITY = ("support", "approver", "admin")


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """A rule that asks the customer still does so when another asks staff."""
    found = list(verdicts)
    worst = max(found, key=lambda verdict: (_SEVERITY.index(verdict.then), _SENIORITY.index(verdict.role)))
    needs_customer = any(verdict.needs_customer or verdict.then == "ask_customer" for verdict in found)
    return Verdict(worst.then, worst.rule, worst.reason, worst.role, worst.timeout, needs_customer)


@lru_cache(maxsize=4096)
def compiled(expression: str) -> tuple[cel.Program, tuple[str, ...]]:
    """The program and the variables that it names. Deep nesting would overflow the parser's stack."""
    depth = deepest = 0
    for character in expression[:MAX_EXPRESSION]:
        depth += (character in "([{") - (character in ")]}")
        deepest = max(deepest, depth)
    if len(expression) > MAX_EXPRESSION or deepest > MAX_NESTING:
        raise ValueError(f"an expression may have {MAX_EXPRESSION} characters and {MAX_NESTING} levels of brackets")
    program = cel.compile(expression)
    return program, tuple(program.variables())


def _cents(amount: float) -> int:
    exact = Decimal(str(amount)) * 100
    if isinstance(amount, str) or exact != exact.to_integral_value():
        raise ValueError("not a whole number of cents")
    return int(exact)


def evaluate(expression: str, variables: Json) -> Any:
    program, names = compiled(expression)
    return program.execute({"cents": _cents} | {name: variables[name] for name in names if name in variables})


def covering(policy: Policy, operation: str) -> list[Rule]:
    return [rule for rule in policy.rules if any(fnmatchcase(operation, pattern) for pattern in rule.operations)]


def lookups_named(policy: Policy, rules: list[Rule]) -> list[str]:
    named = {name for rule in rules for name in compiled(rule.when)[1]}
    return [name for name in policy.lookups if name in named]


def decide(rules: list[Rule], operation: Operation, variables: Json) -> Verdict:
    """The strictest matching rule. With none, a read is allowed and a write is denied."""
    verdicts = []
    for rule in rules:
        try:
            matches = evaluate(rule.when, variables)
        except Exception:
            matches = None
        if not isinstance(matches, bool):
            verdicts.append(Verdict("deny", rule.name, UNCHECKED))
        elif matches:
            reason = rule.reason or (NOT_ALLOWED if rule.then == "deny" else "")
            verdicts.append(Verdict(rule.then, rule.name, reason, rule.role, rule.timeout))
    if not verdicts:
        return Verdict("deny", None, "No policy rule allows this action.") if operation.writes else Verdict("allow")
    if operation.effect is None:
        verdicts.append(Verdict("ask_staff", None, "Nobody has classified this operation."))
    return strictest(verdicts)
