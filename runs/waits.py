"""Durable questions. Opening and closing need the session's lock, so answer, timeout and cancel have one winner."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from cryptography.exceptions import InvalidTag
from django.db.models import Q

from constal.lib import clock, schemas
from constal.lib.errors import Conflict, Invalid
from constal.privacy.cards import remove_cards_from_record, remove_cards_in
from constal.sdk.values import Json
from constal.tenants.models import Member, Role, tenant_key
from runs import ledger, live, scheduling, sessions, store
from runs.models import Wait
from runs.sessions import OpenSession

APPROVED: Json = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "note": {"type": "string", "maxLength": 2000}},
    "required": ["approved"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Question:
    id: str
    kind: str
    audience: str = ""
    timeout: float | None = None
    subject: str = ""
    content: Json = field(default_factory=dict)
    """Its "title", the "schema" of an answer, and whatever else is shown: "fields", "arguments", "reason"."""


@dataclass(frozen=True)
class Closed:
    """A wait's ending, still sealed."""

    id: str
    status: str
    sealed_answer: bytes | memoryview | None
    by: str | None
    role: str | None

    def answer(self, session: OpenSession) -> Any:
        return session.key.open(self.sealed_answer, f"{self.id}:answer") if self.sealed_answer else None


def open_wait(session: OpenSession, run: str, question: Question) -> datetime | None:
    """Returns its deadline. One that was voided with an earlier try of the run opens again."""
    deadline = None if question.timeout is None else clock.after(question.timeout)
    wait, created = Wait.unscoped.get_or_create(
        id=question.id,
        defaults={
            "tenant_id": session.tenant,
            "session_id": session.id,
            "run_id": run,
            "kind": question.kind,
            "audience": question.audience,
            "subject": question.subject,
            "deadline": deadline,
            "sealed_question": session.key.seal(question.content, question.id),
            "created_at": clock.now(),
        },
    )
    if not created:
        if wait.run_id != run and wait.status in (Wait.Status.VOIDED, Wait.Status.EXPIRED):
            Wait.unscoped.filter(id=wait.id).update(run_id=run, status="open", closed_at=None, deadline=deadline)
            return deadline
        return wait.deadline
    if question.audience == "customer":
        _show_customer(session, question, deadline)
    elif question.audience in Role.values:
        live.staff_work_changed(session.tenant)
    return deadline


def _show_customer(session: OpenSession, question: Question, deadline: datetime | None) -> None:
    content = question.content
    shown = {"wait": question.id, "title": content["title"], "fields": content.get("fields", []), "expires": deadline}
    if question.kind == Wait.Kind.CONFIRMATION:
        ledger.append(session, "confirmation", shown | {name: content[name] for name in ("arguments", "text")})
    else:
        ledger.append(session, "form", shown | {"schema": schemas.flattened(content["schema"])})


def content(session: OpenSession, wait: Wait) -> Json:
    opened: Json = session.key.open(wait.sealed_question, wait.id)
    return opened


def close(session: OpenSession, wait: Wait, status: str, value: Any = None, by: Member | None = None) -> bool:
    """Returns False if it was closed already."""
    sealed = session.key.seal(value, f"{wait.id}:answer") if status == Wait.Status.ANSWERED else None
    still_open = Wait.unscoped.filter(id=wait.id, status="open")
    if not still_open.update(status=status, sealed_answer=sealed, answered_by=by, closed_at=clock.now()):
        return False
    if wait.audience == "customer":
        decided = {"approved": value["approved"]} if sealed and wait.kind == Wait.Kind.CONFIRMATION else {}
        ledger.append(session, "wait_closed", {"wait": wait.id, "status": status, **decided})
    elif wait.audience in Role.values:
        live.staff_work_changed(session.tenant)
        asked = content(session, wait)
        if asked.get("confirmation") and not (asked.get("escalates") and status == Wait.Status.EXPIRED):
            ledger.append(session, "approval_closed", {"wait": asked["confirmation"]})
    scheduling.requeue(session, wait.run_id, "suspended")
    return True


def answer(session: OpenSession, wait: Wait, value: Any, by: Member | None = None) -> bool:
    """The caller has checked the audience. Returns False if this same answer was already taken."""
    wait.refresh_from_db()
    value = remove_cards_in(value) if wait.audience == "customer" else remove_cards_from_record(value)
    if wait.status == Wait.Status.ANSWERED and wait.sealed_answer:
        if session.key.open(wait.sealed_answer, f"{wait.id}:answer") == value and wait.answered_by == by:
            return False
        raise Conflict("This has already been answered.")
    if wait.status != Wait.Status.OPEN or (wait.deadline and wait.deadline <= clock.now()):
        raise Conflict("This has expired." if wait.status in ("open", "expired") else "This was withdrawn.")
    if fault := schemas.fault(content(session, wait)["schema"], value):
        raise Invalid(fault)
    return close(session, wait, Wait.Status.ANSWERED, value, by)


def void(session: OpenSession, which: Q) -> None:
    for wait in Wait.of(session.tenant).filter(which, session_id=session.id, status="open"):
        close(session, wait, Wait.Status.VOIDED)


def closed_among(waits: Collection[str]) -> list[Closed]:
    """In the order in which they closed."""
    rows = Wait.unscoped.filter(id__in=waits).exclude(status="open").order_by("closed_at", "id")
    fields = ("id", "status", "sealed_answer", "answered_by__user__email", "answered_by__role")
    return [Closed(*row) for row in rows.values_list(*fields)]


def token_for(tenant: str, wait: str) -> str:
    return f"{wait}.{tenant_key(tenant).digest('wait token', wait)[:32]}"


def earliest_deadlines(tenant: str | None, limit: int) -> list[Wait]:
    waits = Wait.of(tenant) if tenant else Wait.unscoped.all()
    return list(
        waits.filter(status="open", deadline__isnull=False).order_by("deadline").defer("sealed_question")[:limit]
    )


def expire(wait: Wait) -> bool:
    """Every executor sweeps the same deadlines, so a session that is locked is left for the next sweep."""
    if not store.try_lock_session(wait.session_id):
        return False
    try:
        session = sessions.load(wait.tenant_id, wait.session_id)
    except (InvalidTag, sessions.SessionErased):
        # Left open, it would be found by every sweep. Its run is parked when it is claimed.
        Wait.unscoped.filter(id=wait.id, status="open").update(status=Wait.Status.EXPIRED, closed_at=clock.now())
        store.requeue(wait.run_id, "suspended")
        store.advance_session(wait.session_id)
        return True
    return close(session, wait, Wait.Status.EXPIRED)
