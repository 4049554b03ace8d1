import asyncio
import threading

from approvals.actions import answer
from runs import controls
from tests.runs.bank import Bank, payer, policy, rule
from tests.servers import until


def test_an_attempt_that_ends_in_doubt_after_it_was_settled_as_not_done_reopens_the_settlement(harness):
    bank, thawed = Bank("drop"), threading.Event()

    @bank.operation("non-idempotent")
    async def pay_late(call):
        await asyncio.to_thread(thawed.wait, 20)
        return bank._pay(call)

    h = harness(payer, resources={"bank": bank}, policy=policy(rule("allow")))
    run = h.start(payer, {"effect": "non-idempotent"}, settle=False)
    until(lambda: bank.writes)
    controls.cancel(h.tenant, run.id)
    answer(h.member(), run.waits[0]["id"], {"happened": False, "evidence": "It is not on the statement."})
    thawed.set()
    h.settle()
    assert (len(bank.payments), [wait["kind"] for wait in run.waits]) == (1, ["settlement"])
