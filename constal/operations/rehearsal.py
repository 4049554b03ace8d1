"""Deciding past calls again as the gate would, from what their journals hold."""

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property

from constal.catalog import expressions, pinned, policy
from constal.catalog.manifest import Allowance
from constal.catalog.models import Deployment
from constal.catalog.pinned import Pinned
from constal.catalog.policy import Verdict
from constal.lib import display
from constal.sdk.errors import InvalidArguments, StepError
from constal.sdk.values import History, Json
from runs import history, subjects
from runs.engine import calls, decisions
from runs.models import LedgerEntry
from runs.sessions import OpenSession


@dataclass(frozen=True)
class PastCall:
    session: OpenSession
    deployment: Pinned
    at: datetime
    data: Json
    """Its decision as journalled or, for a read that no rule matched, only the operation and arguments."""

    @property
    def operation(self) -> str:
        return str(self.data["operation"])

    @property
    def recorded(self) -> Verdict:
        noted: Json = {field.name: self.data[field.name] for field in fields(Verdict) if field.name in self.data}
        return Verdict(**noted) if noted else Verdict("allow")

    @cached_property
    def facts(self) -> History:
        """The view that a rule read or, if none did, the one that it would have had."""
        view = self.data.get("facts")
        if view is None:
            earlier = LedgerEntry.of(self.session.tenant).filter(session_id=self.session.id, at__lte=self.at)
            view = decisions.FACTS | {"position": earlier.order_by("-seq").values_list("seq", flat=True).first() or 0}
        return history.read(self.session, view)

    @cached_property
    def deciders(self) -> list[Pinned]:
        """The revisions whose policies decided it: the pinned one, and any that had replaced it by then."""
        own = self.deployment
        later = set(self.data.get("policy", ())) - {own.revision}
        rows = Deployment.of(own.tenant).filter(name=own.name, revision__in=later)
        return [self.resolved(each) for each in (own, *map(pinned.load, rows.values_list("id", flat=True)))]

    def resolved(self, deployment: Pinned) -> Pinned:
        return subjects.resolve(deployment, self.session.principal, self.session.customer_key)


class Rehearsal:
    """One configuration, with what each customer would have used of its limits. Give it calls in order of time."""

    def __init__(self, deployments: dict[str, Pinned]) -> None:
        self._deployments = deployments
        self._used: dict[tuple[str | None, str], list[tuple[datetime, int | None]]] = defaultdict(list)

    def decide(self, past: PastCall, *, made: bool) -> Verdict | None:
        """None if the journal cannot tell. A call that was `made` uses up its limits, unless it is now denied."""
        if past.deployment.name not in self._deployments:
            return None
        deployment = past.resolved(self._deployments[past.deployment.name])
        try:
            call = calls.prepare(*deployment.resolve(past.operation), past.data["arguments"], past.session.principal)
        except InvalidArguments:
            # Its own reason quotes them, and a preview shows nobody's data.
            return Verdict("deny", None, "The call's arguments no longer fit the operation.")
        except StepError as error:
            return Verdict("deny", error.rule, error.reason)
        variables, missing = _variables(deployment, past, call.arguments)
        if missing and _failed_then(deployment, past, missing):
            return past.recorded
        spec = deployment.spec.policy
        limits = policy.covering(spec.limits, past.operation) if call.operation.writes else []
        amounts = {limit: policy.amount(limit, variables) for limit in limits}
        verdict = None
        if not missing:
            verdict = self._limited(past, amounts, policy.decide(spec, past.operation, call.operation, variables))
        if made and (verdict or past.recorded).then != "deny":
            for limit, amount in amounts.items():
                self._used[past.session.customer, limit.name].append((past.at, amount))
        return verdict

    def _limited(self, past: PastCall, amounts: dict[Allowance, int | None], ruled: Verdict) -> Verdict | None:
        verdicts = [ruled]
        for limit, amount in amounts.items():
            if amount is None:
                return Verdict("deny", limit.name, policy.UNCHECKED)
            earlier = self._used[past.session.customer, limit.name]
            used = [each for at, each in earlier if (past.at - at).total_seconds() < limit.period]
            if sum(filter(None, used)) + amount > limit.max:
                verdicts.append(policy.verdict_of(limit))
            elif None in used and ruled.then != "deny":
                return None
        return policy.strictest(verdicts)


def _named(deployment: Pinned, operation: str) -> set[str]:
    """The gate also makes the lookups of the call's card, and denies if one fails."""
    card = next((t.card for t in deployment.spec.tools.values() if t.card and t.operation == operation), None)
    shown = display.roots(card.text, *card.fields.values()) if card else ()
    return policy.named_by(deployment.spec.policy, operation, shown)


def _variables(deployment: Pinned, past: PastCall, arguments: Json) -> tuple[Json, str | None]:
    """What the rules would see, and the first lookup that they need and the journal lacks."""
    named, recorded = _named(deployment, past.operation), past.data.get("lookups", {})
    variables = {"args": arguments, "principal": expressions.principal(past.session.principal), "now": past.at}
    if "facts" in named and not past.facts.cut:
        variables["facts"] = list(past.facts.facts)
    for name in (name for name in deployment.spec.policy.lookups if name in named):
        if name not in recorded or not _same_lookup(deployment, past, name):
            return variables, name
        variables[name] = recorded[name]
    return variables, None


def _same_lookup(deployment: Pinned, past: PastCall, name: str) -> bool:
    then = [_definition(each, name) for each in past.deciders if name in each.spec.policy.lookups]
    return bool(then) and all(each == _definition(deployment, name) for each in then)


def _definition(deployment: Pinned, name: str) -> object:
    """The read that a lookup stands for: its arguments, the resource, and how the operation is called and checked."""
    lookup = deployment.spec.policy.lookups[name]
    binding, _, key = lookup.operation.partition(".")
    if (bound := deployment.bindings.get(binding)) is None:
        return lookup
    read = bound.operation(key)
    return lookup, bound.name, read.route, read.identity, read.owner, read.success, read.failure


def _failed_then(deployment: Pinned, past: PastCall, name: str) -> bool:
    """Whether this very lookup was tried at the time, and its failure denied the call."""
    recorded, own = past.data.get("lookups", {}), past.deciders[0]
    named = _named(own, past.operation)
    failed = next((each for each in own.spec.policy.lookups if each in named and each not in recorded), None)
    return past.recorded.then == "deny" and failed == name and _same_lookup(deployment, past, name)
