"""Replaying a proposed policy over past journals, with no effects. docs/preview.md gives the method."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from django.db import transaction

from approvals import changes
from approvals.actions import require
from constal.catalog import actions, pinned
from constal.catalog.manifest import DAY, Manifest
from constal.catalog.models import Change, Deployment
from constal.catalog.pinned import Pinned
from constal.catalog.policy import Verdict
from constal.lib import clock
from constal.lib.errors import Invalid, NotFound
from constal.operations.rehearsal import PastCall, Rehearsal
from constal.tenants.models import Member, Role, Tenant
from runs import deploying, journal, queries, registry
from runs.models import Effect, JournalEntry
from runs.sessions import OpenSession

MAX_ENTRIES = 50_000
MAX_LISTED = 500
MAX_DAYS = 3650
_BATCH = 200


@dataclass(frozen=True)
class Decision:
    then: str
    rule: str | None
    reason: str
    role: str | None
    """Who must approve, if it asks staff."""

    @classmethod
    def of(cls, verdict: Verdict) -> "Decision":
        return cls(verdict.then, verdict.rule, verdict.reason, verdict.role if verdict.then == "ask_staff" else None)


@dataclass(frozen=True)
class Difference:
    run: str
    at: datetime
    deployment: str
    operation: str
    before: Decision
    """Under the live policy."""
    after: Decision


@dataclass(frozen=True)
class Report:
    since: datetime
    capped: bool
    """Whether MAX_ENTRIES left out older calls, of the days asked for or of a limit's period before them."""
    examined: int
    unchanged: int
    changed: int
    cannot_tell: int
    changes: list[Difference]
    """The latest MAX_LISTED, newest first."""


@dataclass(frozen=True)
class _Noted:
    entry: journal.Entry
    run: str
    at: datetime
    session: OpenSession
    deployment: int
    failed: bool
    """For an intent, whether its write is proven to have failed."""


def preview(
    by: Member | None,
    manifest: Manifest,
    deployment: str | None = None,
    *,
    days: int = 30,
    sees: Callable[[str | None], bool] = lambda customer: True,
) -> Report:
    """The manifest is merged and checked as `apply` would. `sees` says which customers' calls to report."""
    if by:
        require(by, Role.ADMIN)
    if not 1 <= days <= MAX_DAYS:
        raise Invalid(f"A preview covers 1 to {MAX_DAYS:,} days.")
    tenant = by.tenant_id if by else manifest.tenant
    live, proposed = _tried(tenant, by, manifest)
    if deployment and deployment not in proposed:
        raise NotFound(f'There is no deployment named "{deployment}".')
    names, since = [deployment] if deployment else list(proposed), clock.after(-days * DAY)
    # Deployments that use one limit's name share it, and its period can begin before the days asked for.
    sides = [*live.values(), *proposed.values()]
    limits = [limit for side in sides if side.name in names for limit in side.spec.policy.limits]
    shared = {limit.name for limit in limits}
    sharing = [side.name for side in sides if shared & {limit.name for limit in side.spec.policy.limits}]
    start = since - timedelta(seconds=max((limit.period for limit in limits), default=0))
    keys, cut = _latest(tenant, [*names, *sharing], start)
    comparison = _Comparison(
        Rehearsal(live),
        Rehearsal(proposed),
        lambda call: call.at >= since and call.deployment.name in names and sees(call.session.principal.customer),
    )
    for noted in _read(tenant, keys):
        comparison.take(noted)
    return comparison.report(max(since, cut or since), capped=cut is not None)


def _tried(tenant: str, by: Member | None, manifest: Manifest) -> tuple[dict[str, Pinned], dict[str, Pinned]]:
    """The deployments before and after applying it, in a transaction that is undone."""
    if "tenant" in manifest.model_fields_set and manifest.tenant != tenant:
        raise Invalid(f'The manifest is for tenant "{manifest.tenant}", not "{tenant}".')
    if not Tenant.objects.filter(id=tenant).exists():
        raise NotFound(f'There is no tenant named "{tenant}".')

    def active() -> dict[str, Pinned]:
        # Not `pinned.load`, whose cache would outlive the rows.
        return {row.name: pinned.pin(row) for row in Deployment.of(tenant).filter(active=True)}

    agents = registry.configured()
    with transaction.atomic():
        actions.lock_tenant(tenant)
        live = active()
        wanted = deploying.merged(changes.working(tenant, by), manifest)
        deploying.activate(Change(tenant_id=tenant), wanted, agents, {})
        proposed = active()
        transaction.set_rollback(True)
    return live, proposed


def _latest(tenant: str, deployments: list[str], start: datetime) -> tuple[list[tuple[str, int]], datetime | None]:
    """The keys of the entries to replay, oldest first, and the time at which the cap cut them off, if it did."""
    rows = JournalEntry.of(tenant).filter(
        kind__in=["decision", "intent", "call"], at__gte=start, run__deployment__name__in=deployments
    )
    found = list(rows.order_by("-at", "-run_id", "-seq").values_list("run_id", "seq", "at")[: MAX_ENTRIES + 1])
    cut = found.pop()[2] if len(found) > MAX_ENTRIES else None
    return [(run, seq) for run, seq, _ in reversed(found)], cut


def _read(tenant: str, keys: list[tuple[str, int]]) -> Iterator[_Noted]:
    for start in range(0, len(keys), _BATCH):
        rows = JournalEntry.of(tenant).filter(pk__in=keys[start : start + _BATCH]).order_by("at", "run_id", "seq")
        batch = list(rows.values_list("run_id", "run__session_id", "run__deployment_id", "at", "seq", "kind", "sealed"))
        opened = queries.open_sessions(tenant, (row[1] for row in batch))
        effects = Effect.of(tenant).filter(session_id__in=opened, status=Effect.Status.FAILED)
        failed = set(effects.values_list("id", flat=True))
        for run, session, deployment, at, seq, kind, sealed in batch:
            if session in opened:
                [entry] = journal.unseal(opened[session].key, run, [(seq, kind, sealed)])
                yield _Noted(entry, run, at, opened[session], deployment, entry.data.get("effect") in failed)


@dataclass
class _Comparison:
    """A call may be decided several times: before its card, after each wait, and at its intent. It counts once."""

    live: Rehearsal
    proposed: Rehearsal
    reported: Callable[[PastCall], bool]
    _open: dict[tuple[str, str], PastCall] = field(default_factory=dict)
    _results: dict[tuple[str, str], str] = field(default_factory=dict)
    _listed: list[Difference] = field(default_factory=list)

    def take(self, noted: _Noted) -> None:
        entry, key = noted.entry, (noted.run, noted.entry.step)
        if entry.kind == "decision":
            call = self._open[key] = PastCall(noted.session, pinned.load(noted.deployment), noted.at, entry.data)
            # Nobody knows what would have followed a denial, so a call that now passes is taken to be made.
            self._compare(key, call, made=call.recorded.then == "deny")
        elif entry.kind == "intent" and key in self._open:
            self._compare(key, replace(self._open[key], at=noted.at), made=not noted.failed)
        elif entry.kind == "call" and self._open.pop(key, None) is None and _passed_unruled(entry):
            about = {name: entry.data[name] for name in ("operation", "arguments")}
            self._compare(key, PastCall(noted.session, pinned.load(noted.deployment), noted.at, about), made=False)

    def _compare(self, key: tuple[str, str], call: PastCall, *, made: bool) -> None:
        before, after = self.live.decide(call, made=made) or call.recorded, self.proposed.decide(call, made=made)
        if not self.reported(call) or self._results.get(key) == "changed":
            return
        if after is None:
            self._results[key] = "cannot tell"
        elif _demands(before) == _demands(after):
            self._results.setdefault(key, "unchanged")
        else:
            self._results[key] = "changed"
            where = (key[0], call.at, call.deployment.name, call.operation)
            self._listed.append(Difference(*where, Decision.of(before), Decision.of(after)))
            del self._listed[:-MAX_LISTED]

    def report(self, since: datetime, *, capped: bool) -> Report:
        counts = Counter(self._results.values())
        return Report(
            since,
            capped,
            examined=len(self._results),
            unchanged=counts["unchanged"],
            changed=counts["changed"],
            cannot_tell=counts["cannot tell"],
            changes=self._listed[::-1],
        )


def _passed_unruled(entry: journal.Entry) -> bool:
    """A read that no rule matched leaves no decision. One refused before it reached policy is no decision at all."""
    data = entry.data
    reached = data.get("error") in (None, "Failed") or data.get("rule") in ("owner", "credential revoked")
    return data.get("effect") == "read-only" and reached and not data.get("reused")


def _demands(verdict: Verdict) -> tuple[object, ...]:
    """Another rule or wording that asks for the same is no change."""
    return (verdict.then, verdict.role, verdict.needs_customer) if verdict.then == "ask_staff" else (verdict.then,)
