"""A request typed as several quick messages gets one answer: each run passes its text on to the next."""

from constal.privacy.cards import remove_cards
from constal.sdk.small_talk import is_greeting
from constal.sdk.values import Json
from runs.models import Run
from runs.sessions import OpenSession

_LONGEST = 8000


def looks_unfinished(text: str) -> bool:
    return text.endswith(("...", "…")) or not text.rstrip("\"')”").endswith(tuple(".?!。？！؟")) or is_greeting(text)  # noqa: RUF001


def _follower(session: OpenSession) -> Run | None:
    waiting = Run.of(session.tenant).filter(session_id=session.id, status=Run.Status.BEHIND, epoch=0, retry_of=None)
    return waiting.order_by("due_at").first()


def is_followed(session: OpenSession) -> bool:
    return _follower(session) is not None


def pass_on(session: OpenSession, request: Json) -> str | None:
    """Put this run's message in front of the next one's, and return that run. Needs the session's lock."""
    if (run := _follower(session)) is None:
        return None
    theirs = session.key.open(run.sealed_input, f"{run.id}:input")
    whole = remove_cards(f"{request['input']}\n{theirs['input']}")
    if len(whole) > _LONGEST:
        return None
    merged = theirs | {"input": whole, "answering": request["answering"]}
    Run.unscoped.filter(id=run.id).update(sealed_input=session.key.seal(merged, f"{run.id}:input"))
    return run.id
