"""How a run leaves its executor. Every function needs the session's lock."""

from django.db.models import Q

from constal.lib import ids
from constal.sdk.values import Json
from runs import effects, handoffs, ledger, live, scheduling, store, waits
from runs.models import Run, Wait
from runs.sessions import OpenSession


def join_id(child: str) -> str:
    """The id of the wait in which a parent awaits this child."""
    return ids.derived("wait", child)


def set_aside(session: OpenSession, run: str, status: str, result: Json | None = None) -> None:
    """Give a run a status in which it holds nothing, and let the session's next run go."""
    sealed = None if result is None else session.key.seal(result, f"{run}:result")
    store.set_status(run, status, sealed, ended=status in Run.ENDED)
    scheduling.advance(session)


def end(session: OpenSession, run: str, status: str, result: Json, *, child: bool, tidy: bool = True) -> None:
    """`result` holds the "output", or an "error" and its "reason". Pass tidy=False if it left nothing open."""
    set_aside(session, run, status, result)
    if tidy:
        left = Run.of(session.tenant).filter(session_id=session.id, parent_id=run).exclude(status__in=Run.ENDED)
        for orphan in left.values_list("id", flat=True):
            end(session, orphan, Run.Status.CANCELLED, {"error": "Failed", "reason": "Its parent ended."}, child=True)
        waits.void(session, Q(run_id=run) & ~Q(kind=Wait.Kind.SETTLEMENT))
        effects.doubt_abandoned(session, run)
    if child:
        ending = {name: value for name, value in result.items() if name != "traceback"}
        ending.setdefault("wrote", True)
        waits.close(session, Wait.unscoped.get(id=join_id(run)), Wait.Status.ANSWERED, ending)


def call_for_help(session: OpenSession, cause: handoffs.Cause) -> None:
    """A customer whose run cannot go on is told so, and passed to a person."""
    live.staff_work_changed(session.tenant)
    if session.conversation and not session.lock():
        ledger.notify(session, "Sorry, the assistant ran into a problem and could not answer.")
        handoffs.hand_off(session, cause)


def result_of(session: OpenSession, run: Run) -> Json:
    opened: Json = session.key.open(run.sealed_result, f"{run.id}:result") if run.sealed_result else {}
    return opened
