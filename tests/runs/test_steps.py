import sys
from dataclasses import dataclass
from datetime import date
from typing import Any

import pytest
from pydantic import BaseModel, Field

from constal import Context, Retry, Step, agent
from constal.lib.errors import Invalid
from constal.testing import Refused
from tests.runs.bank import Bank


class Quote(BaseModel):
    total_due: int = Field(ge=0, alias="totalDue")
    day: date


def test_a_step_is_retried_with_one_token_and_durable_pauses(harness):
    tokens = []

    async def flaky(token):
        tokens.append(token)
        if len(tokens) < 3:
            raise ConnectionError
        return {"totalDue": 3, "day": "2030-01-02"}

    @agent(id="quoter", version="1")
    async def quoter(_, ctx: Context):
        quote = await ctx.step("quote", flaky, output=Quote, retry=Retry(attempts=3, delay=60))
        await ctx.sleep(1)
        return quote.day.year + quote.total_due

    h = harness()
    run = h.start(quoter)
    h.advance(61)
    h.restart()
    h.advance(100)
    assert (run.status, len(tokens)) == ("suspended", 2)
    assert (run.finish().output, len(tokens), len(set(tokens))) == (2033, 3, 1)


@pytest.mark.parametrize(
    ("retry", "attempts"), [(None, 1), (4, 4), (Retry(5, on=(KeyError,)), 1), (Retry(2, delay=0), 2)]
)
def test_a_step_gives_up_as_its_policy_says(harness, retry, attempts):
    tried = []

    async def broken(token):
        tried.append(token)
        raise OSError("down")

    @agent(id="doomed", version="1")
    async def doomed(_, ctx: Context):
        await ctx.step("broken", broken, retry=retry)

    run = harness().start(doomed).finish()
    assert (run.status, run.error, len(tried)) == ("failed", "OSError: down", attempts)


def test_another_attempt_repeats_only_the_calls_that_failed(banking):
    @agent(id="bundled", version="1")
    async def bundled(_, ctx: Context):
        async def work(token):
            text = (await ctx.turn(objective="Write.")).text
            await ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 1})
            await ctx.commit({"paid": 1})
            await ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 2})
            return text

        return await ctx.step("bundle", work, retry=3)

    h, bank = banking(model=["Once."], bank=Bank(None, Refused("Not yet.")))
    run = h.start(bundled).finish()
    assert (run.output, len(h.model.prompts)) == ("Once.", 1)
    assert [payment["amount"] for payment in bank.payments] == [1, 2]
    assert run.facts.count({"paid": 1}) == 1


@pytest.mark.parametrize(
    ("value", "output", "cause"),
    [
        ({"totalDue": -1, "day": "2030-01-02"}, Quote, "totalDue: Input should be greater"),
        (Quote.model_construct(total_due=-1, day=date.min), Quote, "totalDue: Input should be greater"),
        (object(), None, "must be JSON"),
        (float("nan"), None, "must be JSON"),
        ("x" * 9_000_000, None, "larger than 8 MB"),
    ],
    ids=["invalid", "unchecked", "object", "nan", "huge"],
)
def test_a_result_that_cannot_be_saved_fails_the_step_and_says_why(harness, value, output, cause):
    async def work(token):
        return value

    @agent(id="saver", version="1")
    async def saver(_, ctx: Context):
        await ctx.step("work", work, output=output)

    assert cause in harness().start(saver).error


def test_inputs_and_outputs_are_validated(harness):
    @agent(id="typed", version="1")
    async def typed(quote: Quote, ctx: Context) -> int:
        return quote.day.year if quote.total_due else "nothing"

    h = harness()
    with pytest.raises(Invalid, match="day: Field required"):
        h.start(typed, {"totalDue": 1})
    assert h.start(typed, {"totalDue": 1, "day": "2030-01-02"}).output == 2030
    assert "output of typed" in h.start(typed, {"totalDue": 0, "day": "2030-01-02"}).error


def test_an_agent_that_exits_the_interpreter_fails_alone(harness):
    @agent(id="quitter", version="1")
    async def quitter(code, ctx: Context):
        return sys.exit(code) if code else "stayed"

    h = harness()
    assert (h.start(quitter, 3).error, h.start(quitter, 0).output) == ("SystemExit: 3", "stayed")


class Tally(BaseModel):
    count: int = Field(0, le=100)
    goal: int


def tallying(entered):
    @agent(id="tally", version="1", mode="durable")
    class Tallier:
        def init(self, goal: int) -> Tally:
            return Tally(goal=goal)

        async def step(self, state: Tally, ctx: Context) -> Step[Tally]:
            entered.append(state.count)
            await ctx.sleep(10)
            state.count += 1 if state.goal else 1000
            return Step(state, done=state.count == state.goal)

        def output(self, state: Tally) -> int:
            return state.count

    return Tallier


def test_a_durable_agent_resumes_from_its_last_state_and_not_from_its_start(harness):
    entered = []
    assert harness().start(tallying(entered), 6).finish().output == 6
    assert entered == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]


def test_state_is_validated_when_it_is_stored(harness):
    assert "state of tally" in harness().start(tallying([]), 0).finish().error


def test_a_durable_agent_keeps_one_budget_across_its_steps(harness):
    @agent(id="chatty", version="1", mode="durable")
    class Chatty:
        def init(self, request):
            return 0

        async def step(self, state, ctx):
            await ctx.turn(objective="More.")
            await ctx.sleep(1)
            return Step(state + 1)

        def output(self, state):
            return state

    h = harness(model=["a"] * 9, limits={"rounds": 3})
    assert "limit of 3 (rounds)" in h.start(Chatty).finish().error
    assert len(h.model.prompts) == 3


@dataclass
class Bare:
    count: int


@pytest.mark.parametrize(
    ("state", "kind", "works"),
    [
        ({7: 1}, Any, False),
        ({"day": date.min}, dict, False),
        ({date.min: {1}}, dict[date, set[int]], True),
        (Bare(1), Any, True),
        ({"pair": [1, 2]}, Any, True),
    ],
)
def test_state_comes_back_as_it_was_or_is_refused(harness, state, kind, works):
    @agent(id="keeper", version="1", mode="durable")
    class Keeper:
        def init(self, request) -> kind:
            return state

        async def step(self, state, ctx: "OnlyForTypeCheckers"):  # noqa: F821
            await ctx.sleep(1)
            return Step(state, done=True)

        def output(self, kept):
            return kept == state

    run = harness().start(Keeper).finish()
    assert run.output is True if works else "Annotate what `init` returns" in run.error
