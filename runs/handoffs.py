"""Who holds a session. Every change needs the session's lock."""

from django.db.models import Q

from constal.lib import clock, ids
from runs import history, ledger, live, waits
from runs.models import Handoff, Session, Wait
from runs.sessions import OpenSession

STOPPED = "An admin has stopped the assistant, or a tool that this conversation needs."
_SUMMARISED = 5


def hand_off(session: OpenSession, reason: str, summary: str = "") -> None:
    """The transfer and its announcement are one change. Open cards and forms are withdrawn."""
    if not Session.unscoped.filter(id=session.id, held=False).update(held=True):
        return
    handoff = ids.new("han")
    Handoff.unscoped.create(
        id=handoff,
        tenant_id=session.tenant,
        session_id=session.id,
        sealed=session.key.seal({"reason": reason, "summary": summary or _summary(session)}, handoff),
        created_at=clock.now(),
    )
    waits.void(session, Q(audience="customer"))
    announce(session, "waiting", "This conversation has been passed to our team. A person will reply here.")


def hand_back(session: OpenSession) -> None:
    Handoff.of(session.tenant).filter(session_id=session.id, returned_at=None).update(returned_at=clock.now())
    Session.unscoped.filter(id=session.id).update(held=False)
    announce(session, "returned", "Our team has handed this conversation back to the assistant.")


def announce(session: OpenSession, status: str, text: str) -> None:
    ledger.append(session, "handoff", {"status": status, "text": text})
    live.staff_work_changed(session.tenant)


def _summary(session: OpenSession) -> str:
    """What the customer asked, what was done and what is still open, quoted from the record."""
    seen = history.read(session, {"name": "history", "entries": 60, "tokens": 8000, "answering": None})
    asked = [f"“{_clipped(message.text)}”" for message in seen.messages if message.role == "customer"]
    done = [str(fact["text"]) for fact in seen.facts if "effect" in fact and "text" in fact]
    undecided = Wait.of(session.tenant).filter(session_id=session.id, status="open", kind=Wait.Kind.APPROVAL)
    parts = {
        "The customer wrote": asked[-_SUMMARISED:],
        "Done": done[-_SUMMARISED:],
        "Waiting for approval": [waits.content(session, wait)["title"] for wait in undecided],
        "Left unanswered": list(seen.pending),
    }
    return "\n".join(f"{label}: {' · '.join(items)}" for label, items in parts.items() if items)


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 160 else f"{line[:159]}…"
