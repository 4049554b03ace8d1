"""What staff do: decide waits, and hold conversations. Each action checks, writes and audits in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from constal.lib.errors import Conflict, Forbidden, NotFound
from constal.privacy.cards import remove_cards_from_record
from constal.sdk.values import Principal
from constal.tenants.actions import audit
from constal.tenants.actions import require as require
from constal.tenants.models import Member, Role
from runs import effects, episodes, events, handoffs, sessions, waits
from runs.models import Handoff, Wait
from runs.sessions import OpenSession


def is_own(member: Member, caller: Principal) -> bool:
    """Whether the member made the call, as staff, through a key, or as a customer under their own address."""
    address = caller.claims.get("email", caller.id or caller.customer)
    person = member.behind or member
    return caller.staff == member.person_id or (isinstance(address, str) and address.lower() == person.user.email)


def answer(member: Member, wait_id: str, value: Any) -> None:
    """Decide an approval, answer an agent's question, or settle an unknown outcome."""
    wait = Wait.of(member.tenant_id).filter(id=wait_id, audience__in=Role.values).first()
    if wait is None:
        raise NotFound("There is no such request.")
    require(member, wait.audience)
    session = sessions.load(member.tenant_id, wait.session_id)
    if is_own(member, session.principal):
        raise Forbidden("Nobody decides on their own request. Ask a colleague.")
    with transaction.atomic():
        session.lock()
        if waits.answer(session, wait, value, member):
            if wait.kind == Wait.Kind.SETTLEMENT:
                effects.settle(session, wait.subject, remove_cards_from_record(value), member.user.email)
            audit(member.tenant_id, member, f"{wait.kind}.answered", wait.id, _verdict(wait, value))


def _verdict(wait: Wait, answer: Any) -> str:
    if wait.kind == Wait.Kind.SETTLEMENT:
        return "it happened" if answer["happened"] else "it did not happen"
    approved = answer.get("approved") if isinstance(answer, dict) else None
    return "approved" if approved is True else "rejected" if approved is False else ""


@contextmanager
def _open_handoff(member: Member, session_id: str) -> Iterator[tuple[OpenSession, Handoff]]:
    require(member, Role.SUPPORT)
    session = sessions.load(member.tenant_id, session_id)
    with transaction.atomic():
        session.lock()
        handoff = Handoff.of(member.tenant_id).filter(session_id=session_id, returned_at=None).first()
        if handoff is None:
            raise Conflict("The assistant holds this conversation.")
        yield session, handoff


def _require_holder(member: Member, handoff: Handoff) -> None:
    if handoff.assignee is None:
        raise Conflict("Claim this conversation first.")
    if handoff.assignee != member:
        raise Conflict(f"{handoff.assignee.user.name} has claimed this conversation.")


def claim(member: Member, session_id: str) -> None:
    with _open_handoff(member, session_id) as (session, handoff):
        if handoff.assignee is None:
            handoff.assignee, handoff.due_at = member, None
            handoff.save(update_fields=["assignee", "due_at"])
            handoffs.announce(session, "claimed", f"{member.user.name} has joined the conversation.")
            audit(member.tenant_id, member, "handoff.claimed", handoff.id)
        _require_holder(member, handoff)


def reply(member: Member, session_id: str, event_id: str, text: str) -> None:
    text = events.checked_text(text)
    with _open_handoff(member, session_id) as (session, handoff):
        _require_holder(member, handoff)
        events.append_once(session, event_id, {"role": "staff", "text": text, "name": member.user.name})


def hand_back(member: Member, session_id: str) -> None:
    """An admin can hand back a conversation that somebody else has claimed and left."""
    with _open_handoff(member, session_id) as (session, handoff):
        if not member.acts_as(Role.ADMIN):
            _require_holder(member, handoff)
        handoffs.hand_back(session)
        audit(member.tenant_id, member, "handoff.returned", handoff.id)


def resolve(member: Member, session_id: str) -> None:
    """End the conversation. If the customer writes again, the assistant answers in a linked one."""
    with _open_handoff(member, session_id) as (session, handoff):
        _require_holder(member, handoff)
        if episodes.unfinished(session):
            raise Conflict("A request in this conversation is still waiting. Decide it first.")
        handoffs.release(session)
        handoffs.announce(session, "resolved", f"{member.user.name} has marked this conversation as resolved.")
        episodes.close(session, episodes.Disposition.RESOLVED)
        audit(member.tenant_id, member, "handoff.resolved", handoff.id)
