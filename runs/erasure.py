"""Erasure destroys keys. Rows stay, so the journal is still append-only and the counts still hold."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from constal.catalog.models import Retention
from constal.lib import clock
from constal.privacy.models import Customer
from constal.tenants.actions import audit
from runs import live, store
from runs.models import Effect, Episode, Handoff, LedgerEntry, Run, Session, Wait

_DAY = 86400


@dataclass(frozen=True)
class Erased:
    sessions: int = 0
    runs_stopped: int = 0
    writes_unknown: int = 0
    """Writes that were under way or unsettled. Nobody can settle them here now, so check with the service."""


def erase_customer(tenant: str, customer: str) -> Erased:
    """One transaction. The second look finds a session that began while the first were being locked."""
    sessions = (
        Session.of(tenant).filter(customer_id=customer, erased_at=None).order_by("id").values_list("id", flat=True)
    )
    with transaction.atomic():
        found = list(sessions.select_for_update(no_key=True))
        Customer.of(tenant).filter(id=customer).update(wrapped_key=b"")
        return erase_sessions(tenant, sorted({*found, *sessions.all()}))


def erase_sessions(tenant: str, sessions: Sequence[str]) -> Erased:
    """It opens nothing, so it works on a damaged session too. An executor finds its lease gone and stops."""
    now, stopped, unknown = clock.now(), 0, 0
    with transaction.atomic():
        for session in sessions:
            store.lock_session(session)
            own = {"tenant_id": tenant, "session_id": session}
            stopped += Run.unscoped.filter(**own).exclude(status__in=Run.ENDED).update(status="cancelled", ended_at=now)
            unknown += Effect.unscoped.filter(**own, status__in=["intended", "unknown"]).update(status="unknown")
            Wait.unscoped.filter(**own, status="open").update(status=Wait.Status.VOIDED, closed_at=now)
            Handoff.unscoped.filter(**own, returned_at=None).update(returned_at=now, due_at=None)
            ending = {"disposition": Episode.Disposition.ERASED, "closed_at": now, "due_at": None}
            Episode.unscoped.filter(**own, closed_at=None).update(**ending)
            Session.of(tenant).filter(id=session).update(wrapped_key=b"", erased_at=now, held=False, open=False)
            live.session_erased(session)
        live.staff_work_changed(tenant)
    return Erased(len(sessions), stopped, unknown)


def scrub() -> None:
    """Drop the old copies of destroyed keys that the database still keeps. Call it outside a transaction."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            cursor.execute("VACUUM privacy_customer, runs_session, tenants_rootkey, tenants_apikey")


def _expired(rule: Retention) -> QuerySet[Session]:
    """Sessions in which nothing has happened for the period, and nothing is still to happen."""
    found = Q(pk__in=[])
    for days, whose in ((rule.days, Q()), (rule.visitor_days, Q(customer=None, channel__isnull=False))):
        if days:
            cutoff = clock.after(-days * _DAY)
            entries = LedgerEntry.unscoped.filter(session=OuterRef("id"), seq=OuterRef("position"), at__gt=cutoff)
            runs = Run.unscoped.filter(Q(ended_at=None) | Q(ended_at__gt=cutoff), session=OuterRef("id"))
            found |= whose & Q(created_at__lte=cutoff) & ~Exists(entries) & ~Exists(runs)
    questions = Wait.unscoped.filter(session=OuterRef("id"), status="open")
    oldest = clock.after(-min(filter(None, (rule.days, rule.visitor_days))) * _DAY)
    return Session.of(rule.tenant_id).filter(
        found, ~Exists(questions), erased_at=None, held=False, created_at__lte=oldest
    )


def enforce_retention(tenant: str | None, limit: int) -> int:
    """Erase up to `limit` sessions of each tenant that are past its retention, and return how many."""
    erased = 0
    for rule in Retention.of(tenant) if tenant else Retention.unscoped.all():
        due = _expired(rule).select_for_update(no_key=True, skip_locked=True, of=["self"])
        if sessions := list(due.values_list("id", flat=True)[:limit]):
            erased += erase_sessions(rule.tenant_id, sessions).sessions
            audit(rule.tenant_id, None, "retention.erased", "", f"{len(sessions)} sessions")
    return erased
