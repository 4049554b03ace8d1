"""What falls due in a session without any run: an unclaimed handoff, and an idle conversation."""

from cryptography.exceptions import InvalidTag

from constal.lib import clock
from runs import episodes, handoffs, sessions, store
from runs.models import Episode, Handoff


def due(tenant: str | None, limit: int) -> list[tuple[str, str]]:
    """The tenant and id of sessions that need attention."""
    tables = [model.of(tenant) if tenant else model.unscoped.all() for model in (Handoff, Episode)]
    found = [rows.filter(due_at__lte=clock.now()).values_list("tenant_id", "session_id")[:limit] for rows in tables]
    return list({*found[0], *found[1]})


def attend(tenant: str, session_id: str) -> bool:
    """Every executor sweeps the same deadlines, so a session that is locked is left for the next sweep."""
    if not store.try_lock_session(session_id):
        return False
    try:
        session = sessions.load(tenant, session_id)
    except (InvalidTag, sessions.SessionErased):
        for model in (Handoff, Episode):
            model.of(tenant).filter(session_id=session_id).update(due_at=None)
        return True
    handoffs.escalate(session)
    episodes.close_if_idle(session, session.held)
    return True
