import asyncio

import pytest

from constal import Context, Failed, agent
from constal.testing import ScriptedModel


@agent(id="square", version="1")
async def square(n: int, ctx: Context) -> int:
    await ctx.sleep(n)
    if n == 13:
        raise ValueError("unlucky")
    await ctx.commit({"squared": n})
    return n * n


@agent(id="summer", version="1")
async def summer(numbers: list[int], ctx: Context):
    try:
        return sum(await asyncio.gather(*(ctx.spawn(square, n) for n in numbers)))
    except Failed as error:
        return str(error)


def test_children_run_once_and_are_joined_across_a_restart(harness):
    h = harness(summer, square)
    run = h.start(summer, [30, 10, 20])
    h.advance(15)
    h.restart()
    assert (run.finish().output, run.facts) == (1400, [{"squared": n} for n in (10, 20, 30)])


def test_a_childs_failure_reaches_its_parent(harness):
    assert harness().start(summer, [13]).finish().output == "ValueError: unlucky"


def test_a_run_outlasts_a_child_that_it_never_awaits(harness):
    @agent(id="careless", version="1")
    async def careless(_, ctx: Context):
        ctx.spawn(square, 5)

    run = harness().start(careless).finish()
    assert (run.status, run.facts) == ("completed", [{"squared": 5}])


def test_cancelling_or_pausing_a_run_does_the_same_to_its_children(harness):
    h = harness()
    cancelled, paused = h.start(summer, [5]), h.start(summer, [5])
    cancelled.cancel()
    paused.pause()
    h.advance(60)
    assert (cancelled.facts, paused.facts, paused.status) == ([], [], "paused")
    paused.resume()
    assert paused.output == 25


@agent(id="delegate", version="1")
async def delegate(chain: list[dict], ctx: Context):
    if chain:
        return await ctx.spawn(delegate, chain[1:], **chain[0])
    await ctx.turn(tools=["pay", "rates"])
    return "bank" in ctx.resources


@pytest.mark.parametrize(
    ("chain", "tools", "bank"),
    [
        ([{}], ["pay", "rates"], True),
        ([{"tools": ["rates"]}, {}], ["rates"], True),
        ([{"bindings": ["bank.rates"]}, {"bindings": ["bank"]}], ["rates"], True),
        ([{"bindings": []}, {}], [], False),
    ],
)
def test_a_child_never_has_more_than_its_parent(banking, chain, tools, bank):
    h, _ = banking(model=["Done."])
    assert h.start(delegate, chain).output is bank
    assert [spec.name for spec in h.model.prompts[0].tools] == tools


@pytest.mark.parametrize("kind", ["tools", "bindings"])
def test_asking_for_more_than_the_parent_has_is_denied(banking, kind):
    wider = {"tools": ["pay"], "bindings": ["bank"]}[kind]
    assert "which its parent lacks" in banking()[0].start(delegate, [{kind: []}, {kind: wider}]).error


def test_nesting_is_bounded(harness):
    assert "nested 10 deep" in harness().start(delegate, [{}] * 11).error


def test_a_child_has_its_own_budget_no_larger_than_its_parents(harness):
    @agent(id="talker", version="1")
    async def talker(_, ctx: Context):
        for spoken in range(10):
            try:
                await ctx.turn()
            except Failed:
                return spoken
        return "unbounded"

    @agent(id="boss", version="1")
    async def boss(_, ctx: Context):
        spoken = [await ctx.spawn(talker, limits={"rounds": rounds}) for rounds in (1, 9)]
        return [*spoken, (await ctx.turn()).text]

    assert harness(model=ScriptedModel(then="Hi."), limits={"rounds": 3}).start(boss).output == [1, 3, "Hi."]
