"""Who holds a session. Every change needs the session's lock."""

from dataclasses import dataclass

from django.db.models import Q

from constal.catalog import pinned
from constal.catalog.manifest import Assistant
from constal.lib import clock, ids
from constal.tenants.actions import audit
from runs import history, ledger, live, store, summaries, waits
from runs.models import Handoff, Run, Session, Wait
from runs.sessions import OpenSession


@dataclass(frozen=True)
class Cause:
    trigger: str
    """A word for what set it off, which is stored in the clear so that it can be counted."""
    reason: str


STOPPED = Cause("stopped", "An admin has stopped the assistant, or a tool that this conversation needs.")
_LAST_POSITION = 2**31 - 1


def hand_off(session: OpenSession, cause: Cause, summary: str = "", queue: str = "") -> bool:
    """The transfer and its announcement are one change. Open cards and forms are withdrawn.

    Returns False if a person had it already.
    """
    if not Session.unscoped.filter(id=session.id, held=False).update(held=True):
        return False
    handoff = ids.new("han")
    Handoff.unscoped.create(
        id=handoff,
        tenant_id=session.tenant,
        session_id=session.id,
        trigger=cause.trigger,
        queue=queue,
        sealed=session.key.seal({"reason": cause.reason, "summary": summary or _summary(session)}, handoff),
        created_at=clock.now(),
        due_at=clock.after(_settings(session).claim_seconds),
    )
    waits.void(session, Q(audience="customer") | Q(kind=Wait.Kind.QUESTION, subject=Wait.HELD_REPLY))
    announce(session, "waiting", "This conversation has been passed to our team. A person will reply here.")
    return True


def _settings(session: OpenSession) -> Assistant:
    latest = Run.of(session.tenant).filter(session_id=session.id).order_by("created_at").last()
    return pinned.load(latest.deployment_id).spec.assistant if latest else Assistant()


def escalate(session: OpenSession) -> None:
    """Nobody has claimed it in time. It stays in the inbox, as a ticket, and the customer is told so."""
    handoff = Handoff.of(session.tenant).filter(session_id=session.id, due_at__lte=clock.now()).first()
    if handoff:
        Handoff.unscoped.filter(id=handoff.id).update(due_at=None, escalated_at=clock.now())
        text = (
            f"Nobody on our team has been able to join yet. This stays open as ticket {handoff.reference}, "
            "and a person will reply here when they can."
        )
        announce(session, "escalated", text)
        audit(session.tenant, None, "handoff.escalated", handoff.id)


def release(session: OpenSession) -> None:
    Handoff.of(session.tenant).filter(session_id=session.id, returned_at=None).update(
        returned_at=clock.now(), due_at=None
    )
    Session.unscoped.filter(id=session.id).update(held=False)


def hand_back(session: OpenSession) -> None:
    """What the customer wrote to staff is not replayed to the agent, where it could set off the same handoff."""
    release(session)
    text = "Our team has handed this conversation back to the assistant."
    for seq, _, sealed in store.latest_entries(session.id, ["message"], _LAST_POSITION, 1):
        if session.key.open(sealed, ledger.place(seq))["role"] == "customer":
            text += " If you still need an answer, please ask again."
    announce(session, "returned", text)


def announce(session: OpenSession, status: str, text: str) -> None:
    ledger.append(session, "handoff", {"status": status, "text": text})
    live.staff_work_changed(session.tenant)


def _summary(session: OpenSession) -> str:
    """What the customer asked, what was done and what is still open, quoted from the record."""
    undecided = Wait.of(session.tenant).filter(session_id=session.id, status="open", kind=Wait.Kind.APPROVAL)
    still_open = {
        "Waiting for approval": [waits.content(session, wait)["title"] for wait in undecided],
        "Left unanswered": history.open_tasks(session),
    }
    lines = [f"{label}: {' · '.join(items)}" for label, items in still_open.items() if items]
    return "\n".join([summaries.as_text(summaries.fold(session, _LAST_POSITION)), *lines]).strip()
