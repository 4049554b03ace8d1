"""A customer's request, from its card to its approval. Every function needs the session's lock."""

from constal.sdk.errors import Rejected
from runs import ledger, waits
from runs.models import Wait
from runs.sessions import OpenSession

_KINDS = (Wait.Kind.CONFIRMATION, Wait.Kind.APPROVAL)


def _open_in(session: OpenSession) -> list[Wait]:
    return list(Wait.of(session.tenant).filter(session_id=session.id, status="open", kind__in=_KINDS))


def make_room(session: OpenSession, run: str, question: waits.Question) -> None:
    """Called as a card or approval opens. The same call joins the pending one, and a changed call replaces it."""
    if not session.conversation:
        return
    content = question.content
    if not content.get("escalated"):
        _refuse_repeat(session, question)
        for wait in _open_in(session):
            # An approval gives way only to a request that has itself been confirmed.
            replaceable = wait.kind == Wait.Kind.CONFIRMATION == question.kind
            if replaceable and wait.run_id != run and waits.content(session, wait)["request"] == content["request"]:
                waits.close(session, wait, Wait.Status.REPLACED)
        if form := open_form(session, content["operation"]):
            waits.close(session, form, Wait.Status.REPLACED)
    if question.kind == Wait.Kind.APPROVAL and not content.get("escalated"):
        text = f"{content['title']}: this needs approval from our team. We will tell you here."
        ledger.append(session, "notice", {"text": text, "withdraw": content["confirmation"]})


def open_form(session: OpenSession, operation: str) -> Wait | None:
    """The form of a task that the customer began and left."""
    return Wait.of(session.tenant).filter(subject=form_subject(session, operation), status="open").first()


def form_subject(session: OpenSession, operation: str) -> str:
    return session.key.digest("form", operation)


def _refuse_repeat(session: OpenSession, question: waits.Question) -> None:
    same = Wait.of(session.tenant).filter(subject=question.subject, status="open")
    if same.filter(kind=Wait.Kind.APPROVAL).exists() or same.filter(session_id=session.id).exists():
        raise Rejected("This same request is already waiting for an answer.")


def confirmed(session: OpenSession, card: Wait) -> None:
    """A change to a request that is waiting for staff takes its place, so that staff cannot approve the old one."""
    content = waits.content(session, card)
    for wait in _open_in(session) if content["keyed"] else ():
        same = wait.kind == Wait.Kind.APPROVAL and waits.content(session, wait)["request"] == content["request"]
        if same and wait.run_id != card.run_id:
            waits.close(session, wait, Wait.Status.REPLACED)


def withdraw(session: OpenSession, card: Wait) -> bool:
    """Take back a confirmed request that staff have yet to decide."""
    for wait in _open_in(session):
        if wait.kind == Wait.Kind.APPROVAL and waits.content(session, wait)["confirmation"] == card.id:
            return waits.close(session, wait, Wait.Status.DISMISSED)
    return False
