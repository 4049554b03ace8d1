"""`ctx.wait` and `ctx.token`: questions that agent code asks."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pydantic

from constal.lib import clock, display, ids, schemas
from constal.sdk.context import Proposal
from constal.sdk.errors import Denied, Failed, Rejected, TakenOver, WaitTimeout
from constal.sdk.values import Json
from runs import ledger, waits
from runs.engine import calls
from runs.engine.consent import TAKEN_OVER
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps, storable
from runs.models import Wait

AUDIENCES = {"customer": "customer", "staff": "support", "approver": "approver", "admin": "admin"}
MAX_SECONDS = 100 * 365 * 86400


def checked_seconds(seconds: float | None) -> float | None:
    if seconds is not None and not (isinstance(seconds, int | float) and seconds <= MAX_SECONDS):
        raise ValueError(f"Give a time as a number of seconds, up to 100 years; not {seconds!r}.")
    return seconds and max(seconds, 0)


@dataclass(frozen=True)
class Form:
    title: str
    schema: Json
    audience: str
    show: Any = None
    timeout: float | None = None
    kind: pydantic.TypeAdapter[Any] | None = None
    """Checks what JSON Schema cannot say. An answer that it refuses is asked for again."""
    subject: str = ""
    known: Json | None = None
    """The arguments that its task has so far. With them, it replaces an open form of the same subject."""
    notice: str = ""
    """Said to the customer when it opens."""


async def ask(steps: Steps, form: Form) -> Json:
    """Returns the answer's "value", its "wait", and who gave it: "by" and "role"."""
    show = storable(form.show, "`show`")

    def opening(held: bool) -> None:
        if held and (form.audience == "customer" or form.notice):
            raise TakenOver(TAKEN_OVER)
        if form.notice:
            ledger.notify(steps.session, form.notice)
        if form.known is not None:
            for earlier in Wait.of(steps.session.tenant).filter(subject=form.subject, status="open"):
                waits.close(steps.session, earlier, Wait.Status.REPLACED)

    async def work(step: JournalStep) -> Json:
        if form.audience == "customer" and not steps.session.conversation:
            raise Denied('This run has no conversation, so there is no customer to ask. Use audience="staff".')
        content = {"title": form.title, "schema": form.schema, "known": form.known, **_shown(steps, form.show, show)}
        asked = max(len(steps.notes(step, "wait")) - 1, 0)
        timeout = form.timeout
        while True:
            question = waits.Question(
                ids.new("wait"), Wait.Kind.QUESTION, AUDIENCES[form.audience], timeout, form.subject, content
            )
            closed = await steps.ask(step, f"question:{asked}", question, opening)
            answer = _answer(steps, form.title, closed)
            if not (fault := _fault(form.kind, answer["value"])):
                return answer
            asked, timeout = asked + 1, _time_left(steps.notes(step, "wait")[0]["deadline"])
            content = content | {"fields": [*content["fields"], {"label": "Please correct", "value": fault}]}

    step = steps.next(f"wait:{form.title}", [form.audience, show])
    return await steps.perform("answer", step, work, {"title": form.title, "audience": form.audience})


def _time_left(deadline: str | None) -> float | None:
    return (datetime.fromisoformat(deadline) - clock.now()).total_seconds() if deadline else None


def _shown(steps: Steps, original: object, show: Any) -> Json:
    if isinstance(original, Proposal):
        bound = steps.pinned.bound(original.binding)
        call = calls.prepare(bound, original.operation, show["arguments"], steps.session.principal)
        card = call.card
        return {
            "fields": [{"label": "Action", "value": card.pop("title")}, *card.pop("fields")],
            **card,
            "crn": bound.crn,
        }
    return {"fields": display.rows(show if isinstance(show, dict) else {} if show is None else {"details": show})}


def _answer(steps: Steps, title: str, closed: waits.Closed) -> Json:
    if closed.status == Wait.Status.EXPIRED:
        raise WaitTimeout(f'Nobody answered "{title}" in time.')
    if closed.status == Wait.Status.DISMISSED:
        raise Rejected("Cancelled. Nothing was changed.")
    if closed.status == Wait.Status.REPLACED:
        raise Rejected("A later request replaced it.", told=True)
    if closed.status == Wait.Status.VOIDED:
        raise TakenOver(TAKEN_OVER)
    return {
        "value": closed.answer(steps.session),
        "wait": closed.id,
        "by": closed.by or "customer",
        "role": closed.role,
    }


def _fault(kind: pydantic.TypeAdapter[Any] | None, value: Any) -> str | None:
    try:
        if kind:
            schemas.load(kind, value)
    except pydantic.ValidationError as error:
        return schemas.explain(error)
    return None


async def open_token(steps: Steps, title: str, schema: Json, timeout: float | None) -> str:
    """The token comes from the run's origin, so one that a completed step sent out still works after a retry."""
    step = steps.next(f"token:{title}")
    wait = ids.derived("wait", steps.run.origin, step.id)
    question = waits.Question(wait, Wait.Kind.TOKEN, "token", timeout, "", {"title": title, "schema": schema})
    steps.left_open = True

    def change(held: bool) -> Json:
        return {"title": title, "wait": wait, "deadline": waits.open_wait(steps.session, steps.run.id, question)}

    await steps.transact("token", step, change)
    return waits.token_for(steps.session.tenant, wait)


async def await_token(steps: Steps, token: str, kind: pydantic.TypeAdapter[Any]) -> Json:
    wait = token.partition(".")[0]

    async def work(step: JournalStep) -> Json:
        found = Wait.of(steps.session.tenant).filter(id=wait, session_id=steps.session.id)
        row = await steps.recorder.read(found.first)
        if row is None or (row.run_id != steps.run.id and row.status == Wait.Status.OPEN):
            raise Denied("Wait only on a token that this run made with `ctx.token`.")
        title = waits.content(steps.session, row)["title"]
        steps.note_change(step, "wait", {"name": "token", "wait": wait, "kind": row.kind, "title": title})
        answer = _answer(steps, title, await steps.replay.until_closed(step, wait))
        if fault := _fault(kind, answer["value"]):
            raise Failed(f'The answer to "{title}" is not valid. {fault}')
        return answer | {"title": title, "by": "token"}

    return await steps.perform("answer", steps.next("wait:token", wait), work)
