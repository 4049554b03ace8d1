import asyncio
import gc
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from constal import Context, Failed, agent
from constal.testing import Harness
from tests.runs.bank import Bank, rule


def after(seconds, value):
    async def work(token):
        await asyncio.sleep(seconds)
        return value

    return work


@agent(id="racer", version="1")
async def racer(delays: list[float], ctx: Context):
    order = []

    async def branch(n):
        order.append(await ctx.step("work", after(delays[n], n)))

    await asyncio.gather(*map(branch, range(len(delays))))
    await ctx.commit({"order": order})
    await ctx.wait("Go on?")
    return order


def test_parallel_steps_finish_in_the_same_order_on_replay(harness):
    run = harness().start(racer, [0.3, 0.0, 0.15])
    run.approve()
    assert run.output == run.facts[0]["order"] == [1, 2, 0]


def test_the_winner_of_a_race_wins_again_on_replay(harness):
    @agent(id="first", version="1")
    async def first(_, ctx: Context):
        tasks = {asyncio.create_task(ctx.wait("Early?")): "answer", asyncio.create_task(ctx.sleep(60)): "timer"}
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        winners = sorted(tasks[task] for task in done)
        await ctx.commit({"winners": winners})
        await asyncio.gather(*tasks)
        await ctx.wait("Go on?")
        return winners

    h = harness()
    run = h.start(first)
    h.advance(61)
    run.approve()
    run.approve()
    assert run.output == ["timer"]


PLANS = st.recursive(
    st.sampled_from(["step", "sleep", "read", "write", "commit", "uuid", "wait"]),
    lambda inner: st.tuples(
        st.sampled_from(["each", "gather", "group", "inside"]), st.lists(inner, min_size=1, max_size=3)
    ),
    max_leaves=8,
)


@agent(id="planner", version="1")
async def planner(plan, ctx: Context):
    """Runs a tree of calls. Each commit holds all that has been seen so far, so any change of order would diverge."""

    async def follow(node, seen):
        match node:
            case "step":
                seen.append(await ctx.step("same name", after(random.random() / 100, random.random())))
            case "sleep":
                seen.append(await ctx.sleep(10))
            case "read":
                seen.append(await ctx.invoke(ctx.resources.bank, "rates"))
            case "write":
                seen.append((await ctx.invoke(ctx.resources.bank, "idempotent", {"amount": len(seen)}))["id"])
            case "commit":
                await ctx.commit({"seen": seen})
            case "uuid":
                seen.append(str(await ctx.uuid()))
            case "wait":
                seen.append((await ctx.wait("Same label", show=len(seen))).note)
            case ["each", nodes]:
                for inner in nodes:
                    await follow(inner, seen)
            case ["gather", nodes]:
                await asyncio.gather(*(follow(inner, seen) for inner in nodes))
            case ["group", nodes]:
                async with asyncio.TaskGroup() as group:
                    for inner in nodes:
                        group.create_task(follow(inner, seen))
            case ["inside", nodes]:
                seen.append(await ctx.step("outer", lambda token: follow(["gather", nodes], [])))
        return seen

    seen = await follow(plan, [])
    await ctx.commit({"all": seen})
    await ctx.sleep(10)
    return seen


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(PLANS, st.integers(1, 12), st.booleans())
def test_any_tree_of_calls_replays_to_the_same_result_through_a_crash(plan, commit, crash_after):
    bank = Bank()
    with Harness(resources={"bank": bank}, policy={"rules": [rule("allow")]}) as h:
        h.crash_at(commit, after=crash_after)
        run = h.start(planner, plan)
        while run.finish().waits:
            run.answer({"approved": True, "note": run.waits[0]["id"]})
        assert run.output == run.facts[-1]["all"]
        assert len(bank.payments) == str(plan).count("write")


def test_a_run_is_unloaded_when_its_branches_wait_on_each_other(harness):
    @agent(id="limited", version="1")
    async def limited(_, ctx: Context):
        gate = asyncio.Semaphore(1)

        async def ask(n):
            async with gate:
                return (await ctx.wait(f"Question {n}")).approved

        return await asyncio.gather(ask(1), ask(2))

    run = harness().start(limited)
    assert (run.status, len(run.waits)) == ("suspended", 1)
    run.approve()
    run.reject()
    assert run.output == [True, False]


def test_a_run_is_not_unloaded_while_a_branch_does_work_of_its_own(harness):
    @agent(id="busy", version="1")
    async def busy(_, ctx: Context):
        asking = asyncio.create_task(ctx.wait("Go on?"))
        await asyncio.sleep(0.1)
        await ctx.commit({"reached": True})
        return (await asking).approved

    run = harness().start(busy)
    assert run.facts == [{"reached": True}]
    run.approve()
    assert run.output is True


def test_suspending_raises_nothing_that_agent_code_can_catch_or_act_on(harness):
    @agent(id="careful", version="1")
    async def careful(_, ctx: Context):
        try:
            return await asyncio.gather(ctx.sleep(5), ctx.wait("Go on?"), return_exceptions=True)
        except Exception:
            return "caught"
        finally:
            await ctx.commit({"cleaned": True})

    run = harness().start(careful).finish()
    assert (run.status, run.facts) == ("suspended", [])
    run.approve()
    assert (run.output, run.facts) == ([None, {"approved": True, "note": ""}], [{"cleaned": True}])


@pytest.mark.parametrize(
    ("change", "sides"),
    [
        ({"first": "renamed"}, ["step:first", "step:renamed"]),
        ({"amount": 6}, ["bank.idempotent", "other arguments"]),
        ({"stop": True}, ["step:first", "ended without it"]),
        ({"extra": True}, ["step:first", "bank.non-idempotent"]),
    ],
)
def test_a_diverging_replay_parks_with_both_sides_and_starts_no_effect(banking, change, sides):
    code = {"first": "first", "amount": 5}

    @agent(id="edited", version="1")
    async def edited(_, ctx: Context):
        if "stop" in code:
            return
        if "extra" in code:
            await ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 1})
        await ctx.step(code["first"], after(0, 1))
        await ctx.invoke(ctx.resources.bank, "idempotent", {"amount": code["amount"]})
        await ctx.wait("Go on?")

    h, bank = banking()
    run = h.start(edited)
    original = dict(code)
    code |= change
    run.approve()
    assert run.status == "parked" and all(side in run.error for side in sides)
    code.clear()
    code |= original
    run.resume()
    assert (run.status, len(bank.writes)) == ("completed", 1)


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "é😀\r\n", "%s {lock} '"])
def test_awkward_text_survives_every_stored_place(harness, text):
    @agent(id="echo", version="1")
    async def echo(value, ctx: Context):
        stepped = await ctx.step(value, after(0, {value: value}))
        await ctx.commit(stepped)
        await ctx.wait(value, show=value)
        return [stepped, *(await ctx.ledger.view("facts")).facts]

    run = harness().start(echo, text)
    run.approve()
    assert run.output == [{text: text}] * 2


def test_time_and_ids_are_the_same_on_replay(harness):
    @agent(id="stamped", version="1")
    async def stamped(_, ctx: Context):
        first = [await ctx.now(), await ctx.uuid()]
        await ctx.commit({"first": first})
        await ctx.sleep(3600)
        return first, (await ctx.now() - first[0]).total_seconds()

    run = harness().start(stamped).finish()
    assert run.output[0] == run.facts[0]["first"] and run.output[1] >= 3600


def test_a_failure_is_replayed_as_the_same_error(harness):
    attempts = []

    async def broken(token):
        attempts.append(token)
        raise KeyError("lost")

    @agent(id="recovering", version="1")
    async def recovering(_, ctx: Context):
        try:
            await ctx.step("broken", broken)
        except Failed as error:
            await ctx.wait("Go on?")
            return str(error)

    run = harness().start(recovering)
    run.approve()
    assert (run.output, len(attempts)) == ("KeyError: 'lost'", 1)


@pytest.mark.parametrize("wrap", [asyncio.create_task, None])
def test_as_completed_replays_with_tasks_and_refuses_coroutines(harness, wrap):
    @agent(id="eager", version="1")
    async def eager(_, ctx: Context):
        async def price(n):
            return [n, await ctx.step("price", after((8 - n) / 100, n * 10))]

        prices = [await done for done in asyncio.as_completed([wrap(price(n)) if wrap else price(n) for n in range(8)])]
        await ctx.sleep(5)
        return sorted(prices)

    run = harness().start(eager).finish()
    assert run.output == [[n, n * 10] for n in range(8)] if wrap else "asyncio.create_task" in run.error


SHARED = asyncio.Semaphore(1)


def test_a_lock_that_another_run_holds_does_not_suspend_this_one(harness):
    @agent(id="sharing", version="1")
    async def sharing(_, ctx: Context):
        async def limited():
            async with SHARED:
                await ctx.step("work", after(0.2, None))
            await ctx.commit({"worked": True})

        await asyncio.gather(limited(), ctx.wait("Go on?"))

    h = harness()
    runs = [h.start(sharing, settle=False) for _ in range(2)]
    h.settle()
    assert [run.facts for run in runs] == [[{"worked": True}]] * 2


def test_an_exception_that_nobody_awaits_is_not_logged(harness, caplog):
    @agent(id="forgetful", version="1")
    async def forgetful(_, ctx: Context):
        async def fail():
            raise ValueError("jane@example.com")

        task = asyncio.create_task(fail())
        asyncio.get_running_loop().call_soon(int, "jane@example.com")
        await ctx.sleep(5)
        return task.done()

    assert harness().start(forgetful).finish().output is True
    gc.collect()
    assert "raised ValueError" in caplog.text and "jane" not in caplog.text


def test_a_set_is_stored_in_one_order(harness):
    class Tagged(BaseModel):
        tags: set[str]

    @agent(id="tagger", version="1")
    async def tagger(_, ctx: Context):
        await ctx.commit(Tagged(tags=set("sortingx")))
        return {"tags": set("sortingx")}

    run = harness().start(tagger)
    assert run.output == run.facts[0] == {"tags": sorted("sortingx")}
