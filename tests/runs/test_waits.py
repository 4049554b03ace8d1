import asyncio
import threading

import pytest
from pydantic import BaseModel, field_validator

from approvals import actions as staff
from channels_app.actions import answer_token
from constal import Context, WaitTimeout, agent
from constal.lib import clock
from constal.lib.errors import Conflict, Invalid, Unauthenticated
from runs import controls
from tests.servers import until
from tests.threads import at_once


class Amount(BaseModel):
    value: int

    @field_validator("value")
    @classmethod
    def lucky(cls, value):
        assert value != 13, "unlucky"
        return value


@agent(id="asker", version="1")
async def asker(_, ctx: Context):
    try:
        return {"answer": await ctx.wait("How much?", schema=Amount | None, timeout=60)}
    except WaitTimeout:
        await ctx.sleep(1)
        return "timed out"


def test_an_answer_is_checked_and_says_who_gave_it(harness):
    @agent(id="who", version="1")
    async def who(_, ctx: Context):
        answer = await ctx.wait("How much?", schema=Amount, show={"asked_for": 9})
        return [answer.value, ctx.answered_by(answer)]

    h = harness()
    run = h.start(who)
    assert run.waits[0]["fields"] == [{"label": "Asked for", "value": "9"}]
    with pytest.raises(Invalid, match="value"):
        run.answer({"value": "many"})
    run.answer({"value": 13})
    assert "unlucky" in run.waits[0]["fields"][-1]["value"]
    run.answer({"value": 7}, role="support")
    assert run.output == [7, h.member("support").user.email]


def test_a_timeout_is_recorded_and_is_not_a_null_answer(harness):
    h = harness()
    answered, ignored = h.start(asker), h.start(asker)
    wait = ignored.waits[0]["id"]
    answered.answer(None)
    h.advance(61)
    with pytest.raises(Conflict, match="expired"):
        staff.answer(h.member(), wait, {"value": 1})
    assert (answered.output, ignored.finish().output) == ({"answer": None}, "timed out")
    assert ignored.entries("answer")[0]["error"] == "WaitTimeout"


def test_waits_with_one_label_are_told_apart_and_an_old_answer_satisfies_no_later_one(harness):
    @agent(id="twice", version="1")
    async def twice(_, ctx: Context):
        both = await asyncio.gather(*(ctx.wait("How much?", schema=Amount, show=n) for n in (1, 2)))
        return [answer.value for answer in (*both, await ctx.wait("How much?", schema=Amount, show=1))]

    h = harness()
    run = h.start(twice)
    first, second = sorted(run.waits, key=lambda wait: wait["fields"][0]["value"])
    for wait, value in ((second, 20), (first, 10), (first, 10)):
        staff.answer(h.member(), wait["id"], {"value": value})
        h.settle()
    assert run.status == "suspended"
    run.answer({"value": 30})
    assert run.output == [10, 20, 30]


@pytest.mark.parametrize("rival", ["timeout", "cancel"])
def test_an_answer_racing_a_timeout_or_cancel_has_one_ending(harness, rival):
    h = harness()
    member = h.member()
    for _ in range(5):
        run = h.start(asker)
        wait = run.waits[0]["id"]
        rivals = {"timeout": lambda: clock.advance(60), "cancel": lambda run=run: controls.cancel(h.tenant, run.id)}
        actions = [lambda wait=wait: staff.answer(member, wait, {"value": 1}), rivals[rival]]
        refused, _ = at_once(2, lambda n, actions=actions: actions[n]())
        run.finish()
        assert refused is None or isinstance(refused, Conflict)
        if rival == "timeout":
            assert run.output == ("timed out" if refused else {"answer": {"value": 1}})
        else:
            assert run.status in (["cancelled"] if refused else ["cancelled", "completed"]) and not run.waits


def test_a_token_takes_one_answer_even_before_its_wait_opens(harness):
    tokens = []

    @agent(id="checkout", version="1")
    async def checkout(_, ctx: Context):
        token = await ctx.token("Payment", schema=Amount, timeout=60)

        async def notify(step_token):
            tokens.append(token.value)

        await ctx.step("notify", notify)
        await ctx.sleep(5)
        return (await ctx.wait(token)).value

    run = harness().start(checkout)
    with pytest.raises(Unauthenticated):
        answer_token(tokens[0][:-1] + ("1" if tokens[0].endswith("0") else "0"), {"value": 1})
    with pytest.raises(Invalid):
        answer_token(tokens[0], {})
    answer_token(tokens[0], {"value": 42})
    with pytest.raises(Conflict):
        answer_token(tokens[0], {"value": 43})
    assert run.finish().output == 42


def test_an_answer_reaches_a_run_that_another_branch_keeps_loaded(harness):
    answered = threading.Event()

    @agent(id="split", version="1")
    async def split(_, ctx: Context):
        async def ask():
            await ctx.wait("Go on?")
            answered.set()

        return await asyncio.gather(ask(), ctx.step("slow", lambda token: asyncio.to_thread(answered.wait, 20)))

    run = harness().start(split, settle=False)
    until(lambda: run.waits)
    run.approve()
    assert run.output == [None, True]


def test_a_sleeping_run_is_woken_by_the_database_alone(harness):
    @agent(id="sleeper", version="1")
    async def sleeper(_, ctx: Context):
        await ctx.sleep(30 * 86400)

    h = harness()
    run = h.start(sleeper)
    h.restart()
    h.advance(29 * 86400)
    assert run.status == "suspended"
    clock.advance(86401)
    until(lambda: run.status == "completed")


def test_a_run_that_ends_withdraws_its_open_questions(harness):
    @agent(id="hasty", version="1")
    async def hasty(_, ctx: Context):
        tasks = [asyncio.create_task(ctx.wait("Still there?")), asyncio.create_task(ctx.sleep(5))]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)

    run = harness().start(hasty).finish()
    assert (run.status, run.waits) == ("completed", [])
