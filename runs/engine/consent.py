"""Getting the decisions that policy asks for, each bound to the exact call."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from constal.catalog.policy import Verdict
from constal.lib import clock, ids
from constal.sdk.errors import Denied, Rejected, StepError, TakenOver
from constal.sdk.values import Json
from constal.tenants.models import Member, tenant_key
from runs import ledger, waits
from runs.engine import decisions
from runs.engine.calls import Prepared
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps
from runs.models import Wait

TAKEN_OVER = "A person has taken over this conversation."
_CONFIRMATION, _APPROVAL = Wait.Kind.CONFIRMATION.value, Wait.Kind.APPROVAL.value


@dataclass(frozen=True)
class Approval:
    """A staff member's yes to a wait that showed this call."""

    wait: str
    by: str
    role: str


class Consent:
    """Built afresh on each resume, from the step's notes."""

    def __init__(self, steps: Steps, step: JournalStep, call: Prepared, approval: Approval | None) -> None:
        self._steps, self._step, self._call = steps, step, call
        session = steps.session
        self._subject = tenant_key(session.tenant).digest(session.customer or session.id, call.target, call.arguments)
        self._asked = [note for note in steps.notes(step, "wait") if self._subject[:8] in note["name"].split(":")]
        self.approval = approval
        self.confirmed = False
        self.doubted = False
        """An earlier write to this target is unknown, so staff must see this one."""
        self.clears_doubt = False

    async def resume(self) -> None:
        """Take up the waits that are already open or answered, before any fresh decision."""
        for note in self._asked:
            await self._ask(note["name"], waits.Question(note["wait"], note["kind"]))

    async def obtain(self) -> None:
        """Decide, and after every wait decide again, until nothing more is asked for."""
        while True:
            self._check_identity()
            verdict, evidence = await decisions.decide(self._steps, self._step, self._call)
            if verdict.then == "deny":
                raise Denied(verdict.reason, rule=verdict.rule)
            session = self._steps.session
            if not self.confirmed and (
                verdict.needs_customer or (session.conversation and self._call.operation.writes)
            ):
                await self._ask_customer(verdict)
            elif self.doubted and not self.clears_doubt:
                reason = "An earlier request like this one, for the same caller, has an unknown outcome."
                await self._ask_staff(Verdict("ask_staff", None, reason), evidence, "doubt")
            elif verdict.then == "ask_staff" and not self._approved_by(verdict.role):
                await self._ask_staff(verdict, evidence, verdict.role)
            else:
                return

    def _approved_by(self, role: str) -> bool:
        return self.approval is not None and Member(role=self.approval.role).acts_as(role)

    def _check_identity(self) -> None:
        """A confirmed call keeps its identity until its last wait's deadline."""
        expires = self._steps.session.principal.expires
        if self._call.operation.personal and expires:
            deadlines = [note["deadline"] for note in self._steps.notes(self._step, "wait") if self.confirmed]
            if max([expires, *map(datetime.fromisoformat, filter(None, deadlines))]) <= clock.now():
                raise Denied("Your sign-in has expired. Please sign in again.")

    async def _ask_customer(self, verdict: Verdict) -> None:
        if not self._steps.session.conversation:
            raise Denied(
                "Policy asks for the customer's confirmation, and this run has no conversation.", rule=verdict.rule
            )
        content = self._call.card | {"schema": waits.APPROVED}
        timeout = self._steps.pinned.spec.confirmation_timeout
        question = waits.Question(ids.new("wait"), _CONFIRMATION, "customer", timeout, self._subject, content)
        await self._ask(f"{_CONFIRMATION}:{self._subject[:8]}", question)

    async def _ask_staff(self, verdict: Verdict, evidence: Json, why: str) -> None:
        name = f"{_APPROVAL}:{self._subject[:8]}:{why}"
        if any(note["name"] == name for note in self._steps.notes(self._step, "answer")):
            raise Denied("The person who approved this does not have the role that policy asks for.", rule=verdict.rule)
        shown = {"rule": verdict.rule, "reason": verdict.reason, "evidence": evidence, "crn": self._call.bound.crn}
        content = self._call.card | shown | {"schema": waits.APPROVED, "confirmed": self.confirmed}
        await self._ask(
            name, waits.Question(ids.new("wait"), _APPROVAL, verdict.role, verdict.timeout, self._subject, content)
        )

    def _opening(self, kind: str, held: bool) -> None:
        session = self._steps.session
        if held:
            raise TakenOver(TAKEN_OVER)
        if kind == _APPROVAL:
            ledger.notify(
                session, f"{self._call.card['title']}: this needs approval from our team. We will tell you here."
            )
        elif (
            Wait.of(session.tenant)
            .filter(Q(session_id=session.id) | Q(kind=_APPROVAL), subject=self._subject, status="open")
            .exists()
        ):
            raise Rejected("This same request is already waiting for an answer.")

    async def _ask(self, name: str, question: waits.Question) -> None:
        steps, step, kind = self._steps, self._step, question.kind
        answer = next((note for note in steps.notes(step, "answer") if note["name"] == name), None)
        if answer is None:
            closed = await steps.ask(step, name, question, lambda held: self._opening(kind, held))
            who = {"by": closed.by or "customer", "role": closed.role} if closed.status == Wait.Status.ANSWERED else {}
            ending = {"name": name, "wait": closed.id, "kind": kind, "status": closed.status}
            answer = steps.recorder.add(step, "answer", ending | who | (closed.answer(steps.session) or {}))
        if not answer.get("approved"):
            raise _refusal(kind, answer["status"])
        if kind == _CONFIRMATION:
            self.confirmed = True
        else:
            self.approval = Approval(answer["wait"], answer["by"], answer["role"])
            self.clears_doubt |= name.endswith(":doubt")


def _refusal(kind: str, status: str) -> StepError:
    if kind == _APPROVAL:
        return Rejected("Our team did not approve it." if status == "answered" else "It was not approved in time.")
    if status == Wait.Status.VOIDED:
        return TakenOver(TAKEN_OVER)
    return Rejected("Cancelled. Nothing was changed." if status == "answered" else "It was not confirmed in time.")
