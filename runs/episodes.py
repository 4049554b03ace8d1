"""An episode is one conversation within a session, from a customer's message to its one disposition.

A later message opens the next, linked to it, on the same ledger and address. Every change needs the session's lock.
"""

from datetime import timedelta

from constal.lib import clock, ids
from runs import ledger, live, store
from runs.models import Episode, Handoff, LedgerEntry, Run, Session, Wait
from runs.sessions import OpenSession

Disposition = Episode.Disposition


def ensure_open(session: OpenSession, position: int, idle_seconds: float) -> None:
    if store.mark_open(session.id):
        Episode.unscoped.create(
            id=ids.new("epi"),
            tenant_id=session.tenant,
            session_id=session.id,
            previous=Episode.of(session.tenant).filter(session_id=session.id).order_by("first").last(),
            first=position,
            idle_seconds=idle_seconds,
            due_at=clock.after(idle_seconds),
            opened_at=clock.now(),
        )


def _open(session: OpenSession) -> Episode | None:
    return Episode.of(session.tenant).filter(session_id=session.id, closed_at=None).first()


def unfinished(session: OpenSession) -> bool:
    """Whether a run or a question for staff is still to end."""
    runs = Run.of(session.tenant).filter(session_id=session.id).exclude(status__in=[*Run.ENDED, Run.Status.PARKED])
    return runs.exists() or Wait.of(session.tenant).filter(session_id=session.id, status="open").exists()


def close(session: OpenSession, disposition: str | None = None) -> None:
    """Commit the open episode's disposition. Without one, it is what the record shows."""
    episode = _open(session)
    if episode is None:
        return
    entries = LedgerEntry.of(session.tenant).filter(session_id=session.id, seq__gte=episode.first)
    receipts = [session.key.open(row.sealed, ledger.place(row.seq)) for row in entries.filter(kind="receipt")]
    handoffs = list(Handoff.of(session.tenant).filter(session_id=session.id, created_at__gte=episode.opened_at))
    references = [receipt["reference"] for receipt in receipts if receipt.get("reference")]
    references += [handoff.reference for handoff in handoffs if handoff.escalated_at]
    if disposition is None:
        last = entries.filter(audience="customer").latest("seq")
        answered = (
            last.kind == "message" and session.key.open(last.sealed, ledger.place(last.seq))["role"] != "customer"
        )
        shown = (
            (handoffs, Disposition.HANDED_OFF),
            (receipts, Disposition.COMPLETED),
            (answered, Disposition.ANSWERED),
        )
        disposition = next((name for found, name in shown if found), Disposition.ABANDONED)
    ending = {"kind": "disposition", "disposition": disposition, "references": references, "episode": episode.id}
    episode.last = ledger.append(session, "closed", ending)
    episode.disposition, episode.closed_at, episode.due_at = disposition, clock.now(), None
    episode.save()
    Session.unscoped.filter(id=session.id).update(open=False)
    live.staff_work_changed(session.tenant)


def close_if_idle(session: OpenSession, held: bool) -> None:
    """The deadline is not moved by each message, but put off here when it comes too early."""
    if episode := _open(session):
        quiet_since = LedgerEntry.of(session.tenant).filter(session_id=session.id).latest("seq").at
        due = (clock.now() if held or unfinished(session) else quiet_since) + timedelta(seconds=episode.idle_seconds)
        if due <= clock.now():
            close(session)
        else:
            Episode.unscoped.filter(id=episode.id).update(due_at=due)
