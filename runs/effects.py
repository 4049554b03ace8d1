"""The record of writes to outside services. Every change needs the lock of the effect's session.

An outcome is evidence, so it is stored whether or not the executor that saw it still holds the run.
"""

from dataclasses import asdict, dataclass, field
from typing import Any

from django.db.models import F, Q

from constal.lib import clock, display, ids
from constal.privacy.models import Customer
from constal.sdk.adapter import Done, Outcome, Refused, Unknown
from constal.sdk.values import Json
from runs import ledger, sessions, store, waits
from runs.models import Effect, Wait
from runs.sessions import OpenSession

Status = Effect.Status
MAX_REFUSALS = 3
SETTLEMENT: Json = {
    "type": "object",
    "properties": {
        "happened": {"type": "boolean", "title": "Did it take effect?"},
        "evidence": {"type": "string", "title": "How do you know?", "pattern": r"\S", "maxLength": 2000},
        "result": {"title": "The service's record"},
    },
    "required": ["happened", "evidence"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Intent:
    """A write as the table knows it. `call` is sealed: its title, fields, arguments and receipt template."""

    target: str
    key: str
    arguments: str
    call: Json


@dataclass
class Record:
    """An effect, unsealed."""

    id: str
    run: str
    call: Json
    first_sent: float
    status: str = Status.INTENDED.value
    attempts: int = 1
    reports: list[Json] = field(default_factory=list)
    """How attempts ended. One with no report may still be in flight, even from a worker that seems dead."""
    value: Any = None
    reason: str = ""
    settlement: str | None = None
    """The id of the latest wait in which a person was asked."""
    verdict: Json | None = None
    """That person's answer, and who they are."""

    @property
    def untouched(self) -> bool:
        """Whether every attempt is proven to have changed nothing."""
        return sum(report["outcome"] == "refused" for report in self.reports) == self.attempts


def load(session: OpenSession, effect: str) -> Record:
    return Record(**session.key.open(Effect.unscoped.values_list("sealed", flat=True).get(id=effect), effect))


def _save(session: OpenSession, record: Record) -> Record:
    freed = {"key": None} if record.status == Status.FAILED else {}
    sealed = session.key.seal(asdict(record), record.id)
    # Erasure marks an open write unknown. An attempt that ends afterwards without an outcome leaves it so.
    status = F("status") if record.status == Status.INTENDED else record.status
    Effect.unscoped.filter(id=record.id).update(status=status, sealed=sealed, **freed)
    return record


@dataclass(frozen=True)
class Twin:
    """An earlier effect with the same key. `record` is None if its arguments or owner differ, or it has been erased."""

    record: Record | None


def find(session: OpenSession, intent: Intent) -> Twin | None:
    row = Effect.of(session.tenant).filter(key=intent.key).select_related("session").first()
    if row is None:
        return None
    if row.session.erased_at or (row.arguments, row.owner) != (intent.arguments, session.customer or ""):
        return Twin(None)
    return Twin(Record(**sessions.load(row.tenant_id, row.session_id).key.open(row.sealed, row.id)))


def in_doubt(session: OpenSession, target: str) -> bool:
    """Whether this caller has a write to the target whose outcome is unknown. Locks the customer."""
    unknown = Effect.of(session.tenant).filter(
        owner=session.customer or "", target=target, status="unknown", session__erased_at=None
    )
    if session.customer:
        Customer.unscoped.select_for_update(no_key=True).values_list("id").get(id=session.customer)
        return unknown.exists()
    return session.conversation and unknown.filter(session_id=session.id).exists()


def intend(session: OpenSession, run: str, intent: Intent) -> Record | None:
    """Returns None if the key is taken."""
    record = Record(ids.new("eff"), run, intent.call, clock.now().timestamp())
    created = store.insert_effect(
        id=record.id,
        tenant_id=session.tenant,
        session_id=session.id,
        run_id=run,
        target=intent.target,
        owner=session.customer or "",
        key=intent.key,
        arguments=intent.arguments,
        status=record.status,
        sealed=session.key.seal(asdict(record), record.id),
    )
    return record if created else None


def attempt_again(session: OpenSession, seen: Record) -> tuple[Record, bool]:
    """Count another attempt, unless something has been learnt since the record was read."""
    record = load(session, seen.id)
    if record != seen:
        return record, False
    record.attempts += 1
    return _save(session, record), True


def report(session: OpenSession, effect: str, attempt: int, outcome: Outcome) -> Record:
    record = load(session, effect)
    if any(earlier["attempt"] == attempt for earlier in record.reports):
        return record
    record.reports.append(
        {
            "attempt": attempt,
            "outcome": type(outcome).__name__.lower(),
            "at": clock.now().timestamp(),
            **asdict(outcome),
        }
    )
    is_open = record.status in (Status.INTENDED, Status.UNKNOWN)
    if isinstance(outcome, Done):
        if is_open:
            return succeed(session, record, outcome.value)
        if record.status == Status.FAILED:
            return doubt(session, record, "It was settled as not done, but the service has since reported success.")
    elif isinstance(outcome, Refused) and record.untouched:
        if record.status == Status.DONE:
            return doubt(session, record, "It was settled as done, but the service has since refused it.")
        if record.status == Status.UNKNOWN or (is_open and (not outcome.retryable or record.attempts >= MAX_REFUSALS)):
            return fail(session, record, outcome.reason)
    elif isinstance(outcome, Unknown) and record.status == Status.FAILED:
        return doubt(session, record, "It was settled as not done while an attempt was still under way.")
    return _save(session, record)


def succeed(session: OpenSession, record: Record, value: Any, *, from_service: bool = True) -> Record:
    """Commit the fact, which is also the customer's receipt."""
    call = record.call
    record.status, record.value = Status.DONE.value, value
    text = display.render(call["receipt"], value) if call["receipt"] and from_service else f"Done: {call['title']}."
    shown = {name: call[name] for name in ("title", "fields", "operation", "arguments")}
    if from_service and call["reference"]:
        shown["reference"] = display.render(call["reference"], value)
    ledger.append(session, "receipt", {"kind": "receipt", "text": text, **shown, "effect": record.id})
    return _conclude(session, record)


def fail(session: OpenSession, record: Record, reason: str) -> Record:
    record.status, record.reason = Status.FAILED.value, reason
    ledger.notify(session, f"{record.call['title']}: this did not go through, and nothing was changed. {reason}")
    return _conclude(session, record)


def _conclude(session: OpenSession, record: Record) -> Record:
    if record.settlement:
        waits.void(session, Q(id=record.settlement))
    return _save(session, record)


def doubt(session: OpenSession, record: Record, reason: str) -> Record:
    """Mark the outcome unknown, and ask a person to settle it."""
    record.status, record.reason, record.settlement = Status.UNKNOWN.value, reason, ids.new("wait")
    shown = {name: record.call[name] for name in ("title", "fields", "operation", "arguments")}
    content = {**shown, "reason": reason, "schema": SETTLEMENT}
    question = waits.Question(record.settlement, Wait.Kind.SETTLEMENT, "approver", None, record.id, content)
    waits.open_wait(session, record.run, question)
    ledger.notify(
        session, f"{record.call['title']}: we could not confirm whether this went through. A person will check."
    )
    return _save(session, record)


def settle(session: OpenSession, effect: str, answer: Json, by: str) -> None:
    """Apply a person's answer to a settlement wait."""
    record = load(session, effect)
    record.verdict = answer | {"by": by}
    if answer["happened"]:
        succeed(session, record, answer.get("result", {}), from_service=False)
    else:
        fail(session, record, "A person checked with the service.")


def doubt_abandoned(session: OpenSession, run: str) -> None:
    """A run that ends can no longer recover its writes, so each open one goes to a person."""
    left = Effect.of(session.tenant).filter(session_id=session.id, run_id=run, status="intended")
    for effect in left.values_list("id", flat=True):
        abandon(session, effect)


def abandon(session: OpenSession, effect: str) -> None:
    record = load(session, effect)
    if record.status == Status.INTENDED and record.untouched:
        fail(session, record, "It was stopped before the service accepted it.")
    elif record.status == Status.INTENDED:
        doubt(session, record, "It was cancelled, or its run ended, before the outcome was known.")
