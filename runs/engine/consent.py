"""Getting the decisions that policy asks for, each bound to the exact call."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from constal.catalog import stops
from constal.catalog.policy import Verdict
from constal.lib import canonical, clock, ids
from constal.sdk.errors import Denied, Rejected, StepError, TakenOver
from constal.sdk.values import Json
from constal.tenants.models import Member, tenant_key
from runs import handoffs, ledger, requests, waits
from runs.engine import decisions
from runs.engine.calls import Prepared
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps
from runs.models import Wait

TAKEN_OVER = "A person has taken over this conversation."
_CONFIRMATION, _APPROVAL = Wait.Kind.CONFIRMATION.value, Wait.Kind.APPROVAL.value
_FIRST_STAGE = ":first"
_DOUBT = Verdict("ask_staff", None, "An earlier request like this one, for the same caller, has an unknown outcome.")


@dataclass(frozen=True)
class Approval:
    """A staff member's yes to a wait that showed this call."""

    wait: str
    by: str
    role: str


class Consent:
    """Built afresh on each resume, from the step's notes.

    A wait's name holds a mark of the call and its card, so a yes does not carry over to a call that has changed.
    """

    def __init__(self, steps: Steps, step: JournalStep, call: Prepared, given: Approval | None) -> None:
        self._steps, self._step, self._call, self._given = steps, step, call, given
        self._mark = ""
        self.finding = decisions.Finding()
        self.doubted = False
        """An earlier write to this target is unknown, so staff must see this one."""

    def _answers(self, prefix: str) -> list[Json]:
        return [note for note in self._steps.notes(self._step, "answer") if note["name"].startswith(prefix)]

    def _yes(self, prefix: str) -> Json | None:
        return next((note for note in reversed(self._answers(prefix)) if note.get("approved")), None)

    @property
    def pressed(self) -> bool:
        """Whether the customer's latest word on this step was the button."""
        return any(note.get("approved") for note in self._answers(_CONFIRMATION)[-1:])

    @property
    def approval(self) -> Approval | None:
        yes = self._yes(f"{_APPROVAL}:{self._mark}")
        return Approval(yes["wait"], yes["by"], yes["role"]) if yes else self._given

    @property
    def clears_doubt(self) -> bool:
        return self._yes(f"{_APPROVAL}:{self._mark}:doubt") is not None

    def approved_by(self, role: str, rules: Iterable[str]) -> bool:
        """Whether somebody with the role has said yes to each rule. Agent code's own approval stands for them all."""
        if self._given and Member(role=self._given.role).acts_as(role):
            return True
        answers = [note for note in self._answers(f"{_APPROVAL}:{self._mark}") if note.get("approved")]
        names = [note["name"] for note in answers if Member(role=note["role"]).acts_as(role)]
        return all(any(f"({rule})" in name for name in names) for rule in rules)

    async def resume(self) -> None:
        """Take up the waits that are already open or answered, before any fresh decision."""
        for note in self._steps.notes(self._step, "wait"):
            if note["kind"] in (_CONFIRMATION, _APPROVAL):
                await self._ask(note["name"], waits.Question(note["wait"], note["kind"]))

    async def obtain(self) -> None:
        """Decide, and after every wait decide again, until nothing more is asked for."""
        call = self._call
        while True:
            await self._check_switches()
            self._check_identity()
            self.finding = await decisions.decide(self._steps, self._step, call)
            verdict = self.finding.verdict
            if verdict.then == "deny":
                raise Denied(verdict.reason, rule=verdict.rule, told=await self._passed_on(verdict))
            button = verdict.needs_customer or (self._steps.session.conversation and call.operation.writes)
            if not (button or self.doubted or verdict.then == "ask_staff"):
                return
            self._mark = canonical.digest([call.target, call.bound.revision, call.arguments, self.finding.card])[:16]
            if button and not self._yes(f"{_CONFIRMATION}:{self._mark}"):
                await self._ask_customer(verdict)
            elif self.doubted and not self.clears_doubt:
                await self._ask_staff(_DOUBT, "doubt")
            elif verdict.then == "ask_staff" and not self.approved_by(verdict.role, verdict.for_staff):
                await self._ask_staff(verdict, "".join(f"({rule})" for rule in verdict.for_staff) + verdict.role)
            else:
                return

    async def _passed_on(self, verdict: Verdict) -> bool:
        """Past a limit, the customer is told why and goes to a person, who may be able to do more."""
        session = self._steps.session

        def change(held: bool) -> bool:
            if not held:
                ledger.notify(session, f"{self._call.card['title']}: this was not done. {verdict.reason}")
            return handoffs.hand_off(session, handoffs.Cause("limit", f"The request passed the limit {verdict.rule}."))

        return verdict.handoff and session.conversation and await self._steps.recorder.commit(change)

    def is_stopped(self, stopped: stops.Stops) -> bool:
        tools = [grant.tool for grant in self._step.branch.grants]
        return not stopped.isdisjoint([stops.AGENT, self._call.qualified, *tools])

    async def _check_switches(self) -> None:
        if self.is_stopped(self._steps.stops):
            raise await stopped(self._steps)

    def _check_identity(self) -> None:
        """A confirmed call keeps its identity until its last wait's deadline."""
        expires = self._steps.session.principal.expires
        if expires and expires <= clock.now() and decisions.rests_on_identity(self._steps.pinned, self._call):
            deadlines = [note["deadline"] for note in self._steps.notes(self._step, "wait") if self.pressed]
            if max([expires, *map(datetime.fromisoformat, filter(None, deadlines))]) <= clock.now():
                raise Denied("Your sign-in has expired. Please sign in again.")

    def _question(self, kind: str, audience: str, timeout: float, shown: Json) -> waits.Question:
        session, call = self._steps.session, self._call
        digest = partial(tenant_key(session.tenant).digest, session.customer or session.id, call.target)
        same = call.operation.same_request
        request = {"request": digest([call.given.get(name) for name in same or ()]), "keyed": same is not None}
        content = self.finding.card | shown | request | {"schema": waits.APPROVED}
        return waits.Question(ids.new("wait"), kind, audience, timeout, digest(call.arguments), content)

    async def _ask_customer(self, verdict: Verdict) -> None:
        if not self._steps.session.conversation:
            raise Denied("Policy asks the customer to confirm, and this run has no conversation.", rule=verdict.rule)
        question = self._question(_CONFIRMATION, "customer", self._steps.pinned.spec.confirmation_timeout, {})
        await self._ask(f"{_CONFIRMATION}:{self._mark}", question)

    async def _ask_staff(self, verdict: Verdict, why: str) -> None:
        name = f"{_APPROVAL}:{self._mark}:{why}"
        earlier = self._answers(name)
        if any(note.get("approved") for note in earlier):
            raise Denied("The person who approved this lacks the role that policy asks for.", rule=verdict.rule)
        card = self._yes(f"{_CONFIRMATION}:{self._mark}")
        reason = " ".join(dict.fromkeys(filter(None, [verdict.reason, *verdict.for_staff.values()])))
        shown: Json = {"rule": ", ".join(verdict.for_staff) or None, "reason": reason, "evidence": self.finding.lookups}
        shown |= {"crn": self._call.bound.crn, "confirmed": bool(card), "confirmation": card and card["wait"]}
        if verdict.escalate_after and not earlier:
            question = self._question(_APPROVAL, verdict.role, verdict.escalate_after, shown | {"escalates": True})
            await self._ask(name + _FIRST_STAGE, question)
        elif earlier:
            role = verdict.escalate_to if Member(role=verdict.escalate_to).acts_as(verdict.role) else verdict.role
            left = verdict.timeout - (verdict.escalate_after or 0)
            await self._ask(name, self._question(_APPROVAL, role, left, shown | {"escalated": True}))
        else:
            await self._ask(name, self._question(_APPROVAL, verdict.role, verdict.timeout, shown))

    def _opening(self, question: waits.Question, held: bool) -> None:
        if held and not question.content.get("escalated"):
            raise TakenOver(TAKEN_OVER)
        requests.make_room(self._steps.session, self._steps.run.id, question)

    async def _ask(self, name: str, question: waits.Question) -> None:
        steps, step, kind = self._steps, self._step, question.kind
        answer = next((note for note in self._answers(name) if note["name"] == name), None)
        if answer is None:
            closed = await steps.ask(step, name, question, partial(self._opening, question))
            who = {"by": closed.by or "customer", "role": closed.role} if closed.status == Wait.Status.ANSWERED else {}
            ending = {"name": name, "wait": closed.id, "kind": kind, "status": closed.status}
            answer = steps.recorder.add(step, "answer", ending | who | (closed.answer(steps.session) or {}))
        escalating = name.endswith(_FIRST_STAGE) and answer["status"] == Wait.Status.EXPIRED
        if not answer.get("approved") and not escalating:
            raise _refusal(kind, answer["status"])


async def stopped(steps: Steps) -> Denied:
    """The customer who wanted something that has been switched off goes to a person."""
    if steps.session.conversation:
        await steps.recorder.commit(lambda held: handoffs.hand_off(steps.session, handoffs.STOPPED))
    return Denied("This has been switched off for now.", rule="stopped")


def _refusal(kind: str, status: str) -> StepError:
    if status == Wait.Status.VOIDED:
        return TakenOver(TAKEN_OVER)
    if status == Wait.Status.REPLACED:
        return Rejected("A later request replaced it.", told=kind == _CONFIRMATION)
    if kind == _APPROVAL:
        reasons = {"answered": "Our team did not approve it.", "dismissed": "You withdrew it."}
        return Rejected(reasons.get(status, "It was not approved in time."))
    return Rejected("It was not confirmed in time." if status == "expired" else "Cancelled. Nothing was changed.")
