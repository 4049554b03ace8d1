import asyncio
import threading

import pytest

from approvals.actions import answer
from constal import Context, agent
from constal.lib.errors import Invalid
from constal.testing import Refused
from runs import controls
from tests.runs.bank import WRITES, Bank, payer
from tests.servers import until

FOUND = {"happened": True, "evidence": "It is on the statement.", "result": {"id": 1}}
NOT_FOUND = {"happened": False, "evidence": "It is not on the statement."}


@pytest.mark.parametrize("fault", ["drop", "error", "garbage"])
def test_an_idempotent_write_is_sent_again_with_the_same_key(banking, fault):
    h, bank = banking(bank=Bank(fault))
    run = h.start(payer, {}).finish()
    assert (run.output, len(bank.payments)) == (1, 1)
    assert len(bank.writes) == 2 and bank.writes[0].key == bank.writes[1].key
    assert [outcome["outcome"] for outcome in run.entries("outcome")] == ["unknown", "done"]


def test_an_idempotent_write_is_not_sent_after_its_key_may_be_forgotten(banking):
    h, bank = banking(bank=Bank("drop", "drop", key_lifetime=60))
    run = h.start(payer, {})
    h.advance(0.2)
    h.advance(60)
    assert [wait["kind"] for wait in run.waits] == ["settlement"] and len(bank.writes) <= 2


def test_a_refusal_after_an_ambiguous_attempt_proves_nothing(banking):
    h, bank = banking(bank=Bank("drop", *[Refused("Bad key.")] * 9))
    run = h.start(payer, {}).finish()
    assert (run.status, run.waits[0]["kind"], len(bank.payments)) == ("suspended", "settlement", 1)


@pytest.mark.parametrize("effect", WRITES)
def test_a_refusal_is_a_failure_and_one_that_may_pass_is_tried_again(banking, effect):
    h, bank = banking(bank=Bank(Refused("No funds."), Refused("Busy.", retryable=True, retry_after=30)))
    assert h.start(payer, {"effect": effect}).output == "Failed: No funds."
    run = h.start(payer, {"effect": effect})
    h.advance(25)
    assert run.status == "suspended"
    assert (run.finish().output, len(bank.payments)) == (1, 1)


def test_a_reconcilable_write_is_found_by_its_lookup(banking):
    h, bank = banking(bank=Bank("drop"))
    run = h.start(payer, {"effect": "reconcilable"})
    assert (run.output, len(bank.writes)) == (1, 1)
    assert run.entries("reconciliation")[0]["value"] == bank.payments[0]


def test_an_absent_write_is_sent_again_only_when_the_first_can_no_longer_land(banking):
    h, bank = banking(bank=Bank("error"))
    run = h.start(payer, {"effect": "reconcilable"})
    h.advance(25)
    assert len(bank.writes) == 1
    assert (run.finish().output, len(bank.payments)) == (1, 1)
    assert [entry["finding"] for entry in run.entries("reconciliation")] == ["absent", "absent"]


def test_an_absent_write_is_unknown_when_nothing_bounds_the_first(banking):
    h, bank = banking(bank=Bank("error", settles_within=None))
    run = h.start(payer, {"effect": "reconcilable"}).finish()
    assert (run.waits[0]["kind"], len(bank.writes)) == ("settlement", 1)


@pytest.mark.parametrize(("fault", "verdict", "output"), [("drop", FOUND, 1), ("error", NOT_FOUND, "Failed")])
def test_a_non_idempotent_write_waits_for_a_person_with_evidence(banking, fault, verdict, output):
    h, bank = banking(bank=Bank(fault))
    run = h.start(payer, {"effect": "non-idempotent"})
    h.advance(365 * 86400)
    assert (run.status, run.facts) == ("suspended", [])
    with pytest.raises(Invalid):
        run.answer(verdict | {"evidence": " "})
    run.answer(verdict)
    assert str(run.output).startswith(str(output))
    assert run.entries("settlement")[0]["evidence"] == verdict["evidence"]
    assert (len(bank.writes), len(run.facts)) == (1, verdict["happened"])


def test_while_a_write_is_unknown_that_customers_next_one_needs_staff(banking):
    h, bank = banking(bank=Bank("drop"))
    order = {"effect": "non-idempotent"}
    h.start(payer, order, customer="ann")
    again = h.start(payer, order, customer="ann")
    assert again.waits[0]["kind"] == "approval"
    assert h.start(payer, order, customer="bob").output == 2
    again.approve()
    assert (again.output, len(bank.payments)) == (3, 3)


def test_a_dedupe_key_gives_the_recorded_outcome_only_for_the_same_call_and_owner(banking):
    h, bank = banking()
    order = {"effect": "non-idempotent", "key": "invoice-7"}
    assert [h.start(payer, order, customer="ann").output for _ in range(2)] == [1, 1]
    assert h.start(payer, order | {"amount": 6}, customer="ann").output.startswith("Denied")
    assert h.start(payer, order, customer="bob").output.startswith("Denied")
    assert len(bank.writes) == 1


def test_a_proven_failure_frees_the_key(banking):
    h, _ = banking(bank=Bank(Refused("No funds.")))
    assert [h.start(payer, {"key": "k"}).output for _ in range(2)] == ["Failed: No funds.", 1]


def test_runs_racing_on_one_key_make_one_write(banking):
    h, bank = banking()
    runs = [h.start(payer, {"effect": "non-idempotent", "key": "k"}, settle=False) for _ in range(8)]
    assert [run.finish().output for run in runs] == [1] * 8
    assert len(bank.writes) == 1


def test_a_duplicate_event_starts_no_second_run(banking):
    h, bank = banking()
    first, second = (h.start(payer, {"effect": "non-idempotent"}, event_id="e1") for _ in range(2))
    assert (first.id, len(first.entries("intent")), len(bank.writes)) == (second.id, 1, 1)


def slow(bank, effect):
    """Make a write hang until the returned event is set."""
    release = threading.Event()

    @bank.operation(effect)
    async def pay(call):
        await asyncio.to_thread(release.wait, 20)
        return bank._pay(call)

    return release


def test_cancelling_a_run_keeps_the_outcome_of_its_write_in_flight(banking):
    h, bank = banking()
    release = slow(bank, "non-idempotent")
    run = h.start(payer, {"effect": "non-idempotent"}, settle=False)
    until(lambda: bank.writes)
    controls.cancel(h.tenant, run.id)
    assert run.waits[0]["kind"] == "settlement"
    release.set()
    h.settle()
    assert (run.status, run.waits, run.facts[0]["text"]) == ("cancelled", [], "Paid $5.00.")


def test_a_late_outcome_reopens_a_settlement_that_it_contradicts(banking):
    h, bank = banking()
    release = slow(bank, "non-idempotent")
    run = h.start(payer, {"effect": "non-idempotent"}, settle=False)
    until(lambda: bank.writes)
    controls.cancel(h.tenant, run.id)
    answer(h.member(), run.waits[0]["id"], NOT_FOUND)
    release.set()
    h.settle()
    assert "has since reported success" in run.waits[0]["reason"]


def test_agent_code_cannot_cancel_a_write_that_has_been_sent(banking):
    @agent(id="impatient", version="1")
    async def impatient(_, ctx: Context):
        paying = asyncio.create_task(ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 5}))
        await asyncio.to_thread(until, lambda: bank.writes)
        paying.cancel()
        release.set()

    h, bank = banking()
    release = slow(bank, "non-idempotent")
    run = h.start(impatient)
    assert (run.status, run.waits, len(run.facts)) == ("completed", [], 1)


def test_a_write_whose_branch_is_cancelled_inside_a_step_still_reaches_a_person(banking):
    @agent(id="grouped", version="1")
    async def grouped(_, ctx: Context):
        async def work(token):
            paying = asyncio.create_task(ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 5}))
            await asyncio.to_thread(until, lambda: bank.writes)
            paying.cancel()
            release.set()

        await ctx.step("work", work)
        await ctx.sleep(3600)

    h, bank = banking(bank=Bank("drop"))
    release = slow(bank, "non-idempotent")
    run = h.start(grouped)
    assert (run.status, [wait["kind"] for wait in run.waits]) == ("suspended", ["settlement"])


@pytest.mark.parametrize("slow_part", ["card", "child"])
def test_cancelling_a_task_withdraws_its_card_or_its_child(banking, slow_part):
    @agent(id="late-payer", version="1")
    async def late_payer(_, ctx: Context):
        await ctx.sleep(120)
        await ctx.commit({"child": "went on"})

    @agent(id="timed", version="1")
    async def timed(_, ctx: Context):
        card = slow_part == "card"
        task = asyncio.ensure_future(
            ctx.invoke(ctx.resources.bank, "idempotent", {"amount": 5}) if card else ctx.spawn(late_payer)
        )
        await ctx.sleep(60)
        task.cancel()
        await ctx.sleep(3000)

    h, _ = banking(timed)
    chat = h.chat("ann")
    chat.say("go")
    h.advance(61)
    assert chat.waits == []
    assert (chat.runs[0].finish().status, chat.facts) == ("completed", [])
