from typing import Literal

import pytest
from pydantic import BaseModel

from constal import Context, agent
from tests.console.conftest import buttons, client_of, words
from tests.console.desk import LOST


class Address(BaseModel):
    city: str


class Review(BaseModel):
    grade: Literal[1, 2]
    days: int
    urgent: bool
    owner: str | None
    address: Address | None = None
    share: float = 1.0


@agent(id="review", version="1")
async def review(request: None, ctx: Context) -> Review:
    return await ctx.wait("Review the claim", schema=Review, show={"claim": "C-7"})


@agent(id="publish", version="1")
async def publish(request: None, ctx: Context) -> bool:
    return (await ctx.wait("Publish it?")).approved


@agent(id="tag", version="1")
async def tag(request: None, ctx: Context) -> list[str]:
    return await ctx.wait("Which tags?", schema=list[str])


def answer(client, wait, **fields):
    return client.post(f"/console/waits/{wait}/answer/", {f"answer.{name}": text for name, text in fields.items()})


def test_an_approval_shows_all_that_its_decision_needs(desk, owner):
    response = owner.get(f"/console/approvals/{desk.refund(400).waits[0]['id']}/")
    call = 'Amount $400.00 shop.refund.create {"amount": 400}'
    for text in (call, "This is above $100.", "large-refund", "Status delivered", "Ann Lee Verified", "Due in"):
        assert text in words(response)
    assert buttons(response) == ["Approve", "Reject"]


@pytest.mark.parametrize(("approved", "ending", "refunds"), [("true", "Approved", [400]), ("false", "Rejected", [])])
def test_a_decision_takes_effect_and_keeps_its_note(desk, owner, approved, ending, refunds):
    decided = answer(owner, desk.refund(400).waits[0]["id"], approved=approved, note="I saw the photos.")
    desk.harness.settle()
    page = owner.get(decided.url)
    assert all(text in words(page) for text in (f"{ending} by Admin", "I saw the photos.", "Nothing to decide"))
    assert (desk.refunds, buttons(page)) == (refunds, [])


def test_a_lower_role_sees_an_approval_and_cannot_decide_it(desk, teammate):
    wait = desk.refund(400).waits[0]["id"]
    page = teammate.get(f"/console/approvals/{wait}/")
    assert "needs the approver role" in words(page) and buttons(page) == []
    assert answer(teammate, wait, approved="true").status_code == 403


def test_a_late_or_missing_decision_is_refused_with_its_note(desk, owner):
    wait = desk.refund(400).waits[0]["id"]
    assert "needs an answer" in words(answer(owner, wait, note="Fine"), 422)
    desk.harness.advance(365 * 86400)
    refused = words(answer(owner, wait, approved="true", note="Too slow"), 409)
    assert "expired" in refused and "Too slow" in refused
    assert "Nobody answered in time" in words(owner.get(f"/console/approvals/{wait}/"))


def test_a_question_is_a_form_drawn_from_its_schema(desk, teammate):
    run = desk.start(review)
    wait, typed = run.waits[0]["id"], {"grade": "2", "days": "3", "urgent": "false", "address": '{"city": "Oslo"}'}
    assert "Claim C-7 Grade Choose… 1 2 Days Urgent Yes No" in words(teammate.get(f"/console/approvals/{wait}/"))
    for bad in ({"days": "x"}, {"days": "1.5"}, {"grade": "9"}, {"share": "nan"}, {"address": "[" * 9999}):
        assert answer(teammate, wait, **typed | bad).status_code == 422
    answer(teammate, wait, **typed, share=".5")
    assert Review(**run.finish().output) == Review(
        grade=2, days=3, urgent=False, owner=None, address=Address(city="Oslo"), share=0.5
    )


def test_a_yes_or_no_question_has_two_buttons(desk, teammate):
    run = desk.start(publish)
    assert buttons(teammate.get(f"/console/approvals/{run.waits[0]['id']}/")) == ["Approve", "Reject"]
    answer(teammate, run.waits[0]["id"], approved="false")
    assert run.finish().output is False


def test_an_answer_that_is_no_object_has_one_field(desk, teammate):
    run = desk.start(tag)
    assert "Answer JSON" in words(teammate.get(f"/console/approvals/{run.waits[0]['id']}/"))
    answer(teammate, run.waits[0]["id"], value='["a"]')
    assert run.finish().output == ["a"]


def test_an_unknown_outcome_is_settled_with_evidence_in_a_queue_of_its_own(desk):
    chat, approver = desk.refund(LOST), client_of(desk.member("approver"))
    wait = chat.waits[0]["id"]
    assert "Nothing to decide" in words(approver.get("/console/approvals/"))
    assert "Attempt 1 Unknown. The connection dropped." in words(approver.get(f"/console/unknown/{wait}/"))
    assert answer(approver, wait, happened="true", evidence=" ").status_code == 422
    settled = answer(approver, wait, happened="true", evidence="It is on the statement.", result='{"id": "R-9"}')
    desk.harness.settle()
    assert "Settled by Approver" in words(approver.get(settled.url))
    assert "Settled: it happened" in words(approver.get(f"/console/runs/{chat.runs[0].id}/"))
    assert (desk.refunds, [fact["kind"] for fact in chat.facts]) == ([LOST], ["receipt"])
