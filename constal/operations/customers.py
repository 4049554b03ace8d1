"""Exporting and erasing one customer, or one conversation. `by` is an admin, or None for the command line."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from approvals import learning, reveals
from approvals.queries import OpenHandoff, OpenWait
from approvals.sight import View
from approvals.veils import Allowance, Redacting, Veil
from constal.lib import clock
from constal.lib.errors import Invalid, NotFound
from constal.privacy.keys import customer_id, find_customer
from constal.sdk.values import Json
from constal.tenants import keys
from constal.tenants.actions import audit, require
from constal.tenants.models import Member, Role, Tenant
from runs import erasure, ledger, queries, sessions, waits
from runs.models import Handoff, Run, Session, Wait
from runs.sessions import OpenSession

_LONGEST_ID = 200
_ALL = 2**31 - 1


@dataclass(frozen=True)
class Subject:
    """Whose data it is: a customer's or, without one, a single session's."""

    tenant: str
    by: Member | None
    id: str
    """The session's id, or the keyed digest of the customer's. It is what the audit log keeps."""
    customer: str | None = None

    @property
    def kind(self) -> str:
        return "conversation" if self.customer is None else "customer"

    def sessions(self) -> list[str]:
        own = {"id": self.id} if self.customer is None else {"customer_id": self.id}
        rows = Session.of(self.tenant).filter(**own, erased_at=None).order_by("created_at", "id")
        return list(rows.values_list("id", flat=True))


def _check(tenant: str, by: Member | None, name: str) -> None:
    if by:
        require(by, Role.ADMIN)
    elif not (tenant.isprintable() and Tenant.objects.filter(id=tenant).exists()):
        raise NotFound(f'There is no tenant named "{tenant}".')
    if not 0 < len(name) <= _LONGEST_ID:
        raise Invalid(f"An id has 1 to {_LONGEST_ID} characters.")


def customer(tenant: str, by: Member | None, name: str) -> Subject:
    """By the id that they sign in with. One of whom nothing is held is refused, so that a slip is not a success."""
    _check(tenant, by, name)
    if find_customer(tenant, name) is None and not keys.naming(tenant, name):
        raise NotFound("Nothing is held about a customer with this id. It must be exactly the one they sign in with.")
    return Subject(tenant, by, customer_id(tenant, name), name)


def conversation(tenant: str, by: Member | None, session_id: str) -> Subject:
    """It opens nothing, so a damaged one can still be erased."""
    _check(tenant, by, session_id)
    subject = Subject(tenant, by, session_id)
    if not (session_id.isprintable() and subject.sessions()):
        raise NotFound("There is no such conversation, or it has been erased.")
    return subject


def erase(subject: Subject) -> erasure.Erased:
    tenant = subject.tenant
    with transaction.atomic():
        if subject.customer is None:
            erased = erasure.erase_sessions(tenant, [subject.id])
        else:
            erased = erasure.erase_customer(tenant, subject.id)
            keys.forget_customer(tenant, subject.customer)
        detail = f"sessions {erased.sessions}, runs stopped {erased.runs_stopped}, unknown {erased.writes_unknown}"
        audit(tenant, subject.by, f"{subject.kind}.erased", subject.id, detail)
    learning.forget_erased()
    erasure.scrub()
    return erased


def outcome(erased: erasure.Erased) -> str:
    text = f"Erased. Conversations and cases: {erased.sessions:,}. Runs stopped: {erased.runs_stopped:,}."
    if erased.writes_unknown:
        text += (
            f" Writes whose outcome is unknown: {erased.writes_unknown:,}."
            " They can no longer be settled here, so check with the service whether they happened."
        )
    return text


def export(subject: Subject, reason: str | None = None) -> Json:
    """Redacted, unless a reason is given. Each session that is given in the clear is audited as a reveal."""
    tenant, reason = subject.tenant, None if reason is None else reveals.checked_reason(reason)
    exported = []
    for name in subject.sessions():
        session = sessions.load(tenant, name)
        if reason:
            reveals.record(subject.by, session, reason)
        exported.append(_exported(session, clear=bool(reason)))
    audit(tenant, subject.by, f"{subject.kind}.exported", subject.id, "unredacted" if reason else "redacted")
    return {"exported_at": _time(clock.now()), "redacted": not reason, "sessions": exported}


def _time(at: datetime | None) -> str | None:
    return at.isoformat() if at else None


def _exported(session: OpenSession, *, clear: bool) -> Json:
    tenant, own = session.tenant, {"session_id": session.id}
    entries = ledger.read(session, ledger.Audience.STAFF, limit=_ALL)
    runs = [queries.OpenRun(row, session) for row in Run.of(tenant).filter(**own).order_by("created_at")]
    journals = [list(_journal(run)) for run in runs]
    asked = Wait.of(tenant).filter(**own, audience__in=["customer", *Role.values]).order_by("created_at")
    questions = [OpenWait(row, session, waits.content(session, row)) for row in asked]
    handoffs = [OpenHandoff.unseal(session, row) for row in Handoff.of(tenant).filter(**own).order_by("created_at")]
    view = View(session, Veil(), clock.now()) if clear else _redacted(session)
    principal = view.session.principal
    return {
        "id": session.id,
        "channel": session.channel,
        "customer": principal.customer,
        "principal": principal.id,
        "claims": principal.claims,
        "ledger": [vars(entry) | {"at": _time(entry.at)} for entry in map(view.entry, entries)],
        "handoffs": [
            {"at": _time(each.row.created_at), "reason": each.reason, "summary": each.summary}
            for each in map(view.handoff, handoffs)
        ],
        "waits": [
            {"id": each.row.id, "status": each.row.status, "question": each.content, "answer": each.answer}
            for each in map(view.wait, questions)
        ],
        "runs": [_run(view, run, journal) for run, journal in zip(runs, journals, strict=True)],
    }


def _redacted(session: OpenSession) -> View:
    learnt = learning.catch_up(session.tenant, [session], wholly=True)
    return View(session, Redacting(learnt.get(session.id), Allowance(math.inf)))


def _journal(run: queries.OpenRun) -> Iterator[queries.Recorded]:
    after: str | None = "0"
    while after:
        page = queries.journal_of(run, int(after))
        yield from page.items
        after = page.next


def _run(view: View, run: queries.OpenRun, journal: list[queries.Recorded]) -> Json:
    seen, steps = view.run(run), (view.recorded(run.row, each) for each in journal)
    return {
        **{name: getattr(run.row, name) for name in ("id", "agent", "version", "status")},
        "started_at": _time(run.row.created_at),
        "input": seen.input,
        "result": seen.result,
        "journal": [
            {"at": _time(step.at), "kind": step.entry.kind, "step": step.entry.step, "data": step.entry.data}
            for step in steps
        ],
    }
