"""What a policy says about one call. Only boolean true matches, and an error denies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import TypeVar

from constal.catalog import expressions
from constal.catalog.manifest import DAY, Allowance, Operation, Policy, Rule, Ruling
from constal.sdk.values import Json

R = TypeVar("R", bound=Ruling)
VARIABLES = ("args", "principal", "now", "facts")
UNCHECKED = "A policy rule could not be checked, so this is not allowed."
_SEVERITY = ("allow", "ask_customer", "ask_staff", "deny")
_SENIORITY = ("support", "approver", "admin")


@dataclass(frozen=True)
class Verdict:
    then: str
    rule: str | None = None
    reason: str = ""
    role: str = "approver"
    timeout: float = 3 * DAY
    escalate_after: float | None = None
    escalate_to: str = "admin"
    handoff: bool = False
    needs_customer: bool = False
    for_staff: dict[str, str] = field(default_factory=dict)
    """Every rule that asks staff, with its reason. An approval covers only those that it showed."""


def verdict_of(rule: Rule | Allowance) -> Verdict:
    fallback = "This is over a limit." if isinstance(rule, Allowance) else "This action is not allowed."
    reason = rule.reason or (fallback if rule.then == "deny" or isinstance(rule, Allowance) else "")
    return Verdict(
        rule.then, rule.name, reason, rule.role, rule.timeout, rule.escalate_after, rule.escalate_to, rule.handoff
    )


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """A rule that asks the customer still does so when another asks staff."""
    found = list(verdicts)
    worst = max(found, key=lambda verdict: (_SEVERITY.index(verdict.then), _SENIORITY.index(verdict.role)))
    for_staff: dict[str, str] = {}
    for each in found:
        for_staff |= each.for_staff or ({each.rule or "unclassified": each.reason} if each.then == "ask_staff" else {})
    needs_customer = any(each.needs_customer or each.then == "ask_customer" for each in found)
    return replace(worst, needs_customer=needs_customer, for_staff=for_staff)


def covering(rulings: Sequence[R], operation: str) -> list[R]:
    return [ruling for ruling in rulings if any(fnmatchcase(operation, pattern) for pattern in ruling.operations)]


def named_by(policy: Policy, operation: str, also: Iterable[str] = ()) -> set[str]:
    """The variables that deciding on an operation needs, with those that its lookups need in turn."""
    texts = [rule.when for rule in covering(policy.rules, operation)]
    texts += [limit.amount for limit in covering(policy.limits, operation)]
    named = {name for text in texts for name in expressions.compiled(text).names} | set(also)
    for name, lookup in reversed(policy.lookups.items()):
        if name in named:
            named.update(*(expressions.compiled(text).names for text in lookup.arguments.values()))
    return named


def decide(policy: Policy, name: str, operation: Operation, variables: Json) -> Verdict:
    """The strictest matching rule. With none, a read is allowed and a write is denied."""
    verdicts = []
    for rule in covering(policy.rules, name):
        holds = expressions.holds(rule.when, variables)
        if holds is not False:
            verdicts.append(verdict_of(rule) if holds else Verdict("deny", rule.name, UNCHECKED))
    if not verdicts:
        return Verdict("deny", None, "No policy rule allows this action.") if operation.writes else Verdict("allow")
    if operation.effect is None:
        verdicts.append(Verdict("ask_staff", None, "Nobody has classified this operation."))
    return strictest(verdicts)


def amount(limit: Allowance, variables: Json) -> int | None:
    """What a call would use of a limit, or None if that cannot be told."""
    try:
        used = expressions.evaluate(limit.amount, variables)
    except Exception:
        return None
    return used if type(used) is int and 0 <= used < 2**53 else None
