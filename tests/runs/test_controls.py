import asyncio
import threading

import pytest

from constal import Context, Failed, agent
from constal.lib.errors import Conflict, NotFound
from constal.testing import Refused, calls
from runs import controls
from tests.runs.bank import Bank, payer
from tests.servers import until


def stepper(log, release):
    @agent(id="stepper", version="1")
    async def run(_, ctx: Context):
        async def work(token):
            log.append("started")
            try:
                while not release.is_set():
                    await asyncio.sleep(0.01)
            except asyncio.CancelledError:
                log.append("signalled")
                raise

        await ctx.step("first", work)
        await ctx.step("second", work)

    return run


def test_a_pause_lets_the_running_step_finish_and_starts_no_other(harness):
    log, release, h = [], threading.Event(), harness()
    run = h.start(stepper(log, release), settle=False)
    until(lambda: log)
    controls.pause(h.tenant, run.id)
    release.set()
    h.settle()
    assert (run.status, log) == ("paused", ["started"])
    run.resume()
    assert (run.status, log) == ("completed", ["started", "started"])


def test_a_cancel_signals_the_running_call(harness):
    log, h = [], harness()
    run = h.start(stepper(log, threading.Event()), settle=False)
    until(lambda: log)
    run.cancel()
    until(lambda: log == ["started", "signalled"])
    assert run.status == "cancelled"
    with pytest.raises(Conflict, match="already ended"):
        run.resume()


def test_another_tenant_cannot_control_a_run(harness):
    run = harness().start(versioned("1"))
    with pytest.raises(NotFound):
        controls.cancel(harness().tenant, run.id)


@agent(id="two-payments", version="1")
async def two_payments(_, ctx: Context):
    text = (await ctx.turn(objective="Pay.", tools=["pay"])).text
    decision = await ctx.wait("Again?")
    await ctx.commit({"approved": decision.approved})
    await ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 2})
    return text


def test_a_retry_is_a_linked_run_that_repeats_nothing_completed(banking):
    h, bank = banking(model=[calls("pay", amount=1), "Paid."], bank=Bank(None, Refused("No."), Refused("Still no.")))
    first = h.start(two_payments)
    first.approve()
    second = first.retry()
    third = second.retry()
    assert (first.status, second.status, third.output) == ("failed", "failed", "Paid.")
    assert first.retry().id == second.id
    assert ([payment["amount"] for payment in bank.payments], len(h.model.prompts)) == ([1, 2], 2)
    assert third.facts.count({"approved": True}) == 1


def test_a_retry_gets_past_a_model_that_had_gone_wrong(banking):
    h, _ = banking(model=[*[calls("absent")] * 3, "Fine now."])
    failed = h.start(two_payments)
    retried = failed.retry()
    retried.approve()
    assert (failed.status, retried.output) == ("failed", "Fine now.")


def test_a_retry_waits_for_the_unknown_write_of_the_run_it_follows(banking):
    h, bank = banking(model=["Hello."], bank=Bank("drop"))
    first = h.start(two_payments)
    first.approve()
    first.cancel()
    second = first.retry()
    h.advance(5)
    assert (second.status, len(bank.writes)) == ("suspended", 1)
    second.answer({"happened": True, "evidence": "The statement."})
    assert (second.finish().output, len(bank.writes)) == ("Hello.", 1)


def versioned(version, label="Go on?"):
    @agent(id="claims", version=version)
    async def claims(_, ctx: Context):
        await ctx.wait(label)
        return [version, ctx.instructions]

    return claims


def test_a_run_stays_on_its_version_and_revision_through_a_deploy(harness):
    h = harness(versioned("1"), versioned("2"), instructions="old")
    chat = h.chat()
    chat.say("first")
    assert h.deploy(version="2", instructions="new") == []
    h.advance(30 * 86400)
    chat.say("second")
    chat.approve()
    chat.approve()
    assert [run.output for run in chat.runs] == [["1", "old"], ["2", "new"]]


def test_apply_warns_of_a_missing_version_whose_runs_park_until_moved(harness):
    old = versioned("1")
    h = harness(old, versioned("2"))
    run = h.start(old)
    del h.agents["claims", "1"]
    assert "1 unfinished run(s) of claims 1" in h.deploy(version="2")[0]
    run.approve()
    assert run.status == "parked" and "no agent claims 1" in run.error
    run.move("2")
    assert run.output == ["2", ""]


def test_a_run_that_cannot_replay_on_a_new_version_can_be_retried_on_it(harness):
    old = versioned("1")
    run = harness(old, versioned("2", "Reworded?")).start(old)
    run.move("2")
    run.approve()
    assert run.status == "parked"
    retried = run.retry()
    retried.approve()
    assert (run.status, retried.output) == ("cancelled", ["2", ""])


def persistent(in_step):
    """Makes up for a refused payment with another, and then fails once."""
    broken = [True]

    @agent(id="persistent", version="1")
    async def run(_, ctx: Context):
        async def work(token):
            try:
                await ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 5})
            except Failed:
                await asyncio.gather(ctx.invoke(ctx.resources.bank, "reconcilable", {"amount": 5}), ctx.sleep(1))
            if broken and broken.pop():
                raise OSError

        await (ctx.step("work", work, retry=2) if in_step else work(""))

    return run


@pytest.mark.parametrize("in_step", [False, True])
def test_a_failure_that_a_later_write_made_up_for_is_not_tried_again(banking, in_step):
    h, bank = banking(bank=Bank(Refused("No.")))
    run = h.start(persistent(in_step)).finish()
    run = run if in_step else run.retry().finish()
    assert (run.status, len(bank.payments)) == ("completed", 1)


def test_a_failure_is_tried_again_when_only_branches_beside_it_went_on_to_write(banking):
    @agent(id="payroll", version="1")
    async def payroll(_, ctx: Context):
        async def pay(n):
            await ctx.sleep(n * 10)
            await ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": n})

        for result in await asyncio.gather(pay(1), pay(2), return_exceptions=True):
            if result:
                raise result

    h, bank = banking(bank=Bank(Refused("No.")))
    assert h.start(payroll).finish().retry().finish().status == "completed"
    assert [payment["amount"] for payment in bank.payments] == [2, 1]


def test_a_moved_run_recovers_its_write_under_the_revision_that_made_it(banking):
    h, bank = banking(bank=Bank("drop"))
    run = h.start(payer, {"effect": "non-idempotent"})
    bank.operations["non-idempotent"] = bank.operations["non-idempotent"].model_copy(
        update={"input": {"required": ["x"]}}
    )
    h.deploy()
    run.move("1")
    run.answer({"happened": True, "evidence": "The statement.", "result": {"id": 1}})
    assert run.output == 1
