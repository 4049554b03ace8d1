"""A run is killed on each side of each of its commits, and judged by the outside service's own record."""

import asyncio
import itertools

import pytest

from constal import Context, Step, agent
from tests.runs.bank import WRITES, Bank, rule


@agent(id="child", version="1")
async def child(n: int, ctx: Context):
    await ctx.commit({"child": n})
    return n


@agent(id="worker", version="1")
async def worker(effect: str, ctx: Context):
    await ctx.invoke(ctx.resources.bank, "rates")
    await ctx.commit({"before": True})
    operation, arguments = ("rates", {}) if effect == "read-only" else (effect, {"amount": 5})
    await ctx.invoke(ctx.resources.bank, operation, arguments)
    await ctx.commit({"after": True})
    return "finished"


def crash_points(h):
    """Yields until a run makes fewer commits than the one chosen."""
    for commit in itertools.count(1):
        for after in (False, True):
            before = h.crashes
            h.crash_at(commit, after=after)
            yield
            if h.crashes == before:
                assert commit > 3
                return


def settle_truthfully(run, bank):
    while run.finish().waits:
        wait = run.waits[0]
        result = {"result": bank.payments[0]} if bank.payments else {}
        verdict = {"happened": bool(bank.payments), "evidence": "The statement.", **result}
        run.answer(verdict if wait["kind"] == "settlement" else {"approved": True})


@pytest.mark.parametrize("fault", [None, "drop"])
@pytest.mark.parametrize("effect", ["read-only", *WRITES])
def test_no_crash_repeats_a_write_or_reports_one_that_did_not_happen(banking, effect, fault):
    h, bank = banking(bank=Bank())
    for _ in crash_points(h):
        bank.payments.clear()
        bank.faults[:] = [fault]
        run = h.start(worker, effect)
        settle_truthfully(run, bank)
        receipts = [fact for fact in run.facts if "effect" in fact]
        assert len(receipts) == len(bank.payments) <= 1
        if effect == "read-only" or bank.payments:
            assert run.output == "finished"
            assert [fact for fact in run.facts if fact not in receipts] == [{"before": True}, {"after": True}]
        else:
            assert effect != "idempotent"
            assert (run.status, run.entries("settlement")[0]["happened"]) == ("failed", False)


def test_no_crash_doubles_or_loses_anything_that_the_customer_sees(banking, teller):
    h, bank = banking(model=teller, rules=[rule("ask_staff")])
    for _ in crash_points(h):
        bank.payments.clear()
        chat = h.chat("ann")
        chat.say("pay 400")
        settle_truthfully(chat.runs[0], bank)
        chat.say("hello")
        seen = [event["type"] for event in chat.events]
        assert seen == [
            "message",
            "confirmation",
            "wait_closed",
            "notice",
            "approval_closed",
            "receipt",
            "message",
            "message",
        ]
        assert len(bank.payments) == 1


@agent(id="counter", version="1", mode="durable")
class Counter:
    def init(self, request: None) -> list[int]:
        return []

    async def step(self, state: list[int], ctx: Context) -> Step[list[int]]:
        async def nested(token):
            return await ctx.spawn(child, len(state))

        found, _ = await asyncio.gather(ctx.step("nested", nested), ctx.sleep(5))
        return Step([*state, found], done=len(state) == 1)

    def output(self, state: list[int]) -> list[int]:
        return state


def test_no_crash_disturbs_steps_children_timers_or_stored_state(harness):
    h = harness(Counter, child)
    for _ in crash_points(h):
        run = h.start(Counter).finish()
        assert (run.output, run.facts) == ([0, 1], [{"child": 0}, {"child": 1}])
