import asyncio
import threading

import pytest
from django.apps import apps
from django.db import transaction

from approvals import actions as staff
from constal import Context, agent
from constal.lib.errors import Invalid
from constal.testing import ScriptedModel, calls
from runs import handoffs, ledger
from runs.models import Handoff
from tests.runs.bank import rule
from tests.servers import until
from tests.threads import at_once


def test_a_message_delivered_twice_is_stored_and_answered_once(banking, teller):
    h, _ = banking(model=teller)
    chat = h.chat()
    at_once(4, lambda n: chat.say("hello", event_id="e1", settle=False))
    chat.say("something else", event_id="e1")
    assert [event["text"] for event in chat.events] == ["hello", "Hello."]


@pytest.mark.parametrize(
    "text", ["", " \n", "a\0b", "\ud800", "x" * 4001], ids=["empty", "blank", "nul", "half", "long"]
)
def test_a_bad_message_is_refused_and_stores_nothing(harness, text):
    chat = harness().chat()
    with pytest.raises(Invalid):
        chat.say(text)
    assert chat.events == []


def test_a_sessions_runs_execute_one_at_a_time_in_order(harness):
    log = []

    @agent(id="orderly", version="1")
    async def orderly(message, ctx: Context):
        log.append(f"<{message}")
        await asyncio.sleep(0.02)
        log.append(f"{message}>")
        return [seen.text for seen in (await ctx.ledger.view()).messages]

    h = harness(orderly)
    chat = h.chat()
    for text in "abc":
        chat.say(text, settle=False)
    h.settle()
    assert log == ["<a", "a>", "<b", "b>", "<c", "c>"]
    assert [run.output for run in chat.runs] == [[], ["a"], ["a", "b"]]


def test_a_plain_turn_takes_one_commit_after_its_claim(banking, teller):
    h, _ = banking(model=teller)
    spent = []
    for _ in range(5):
        before = h.commits
        h.chat().say("hello")
        spent.append(h.commits - before)
    assert min(spent) == 1


@agent(id="viewer", version="1")
async def viewer(bounds: dict, ctx: Context):
    for n in range(6):
        await ctx.commit({"n": n, "text": "x" * (4000 if n == 4 else 60)})
    history = await ctx.ledger.view("facts", **bounds)
    await ctx.commit({"n": 6})
    await ctx.sleep(1)
    return [[fact["n"] for fact in history.facts], history.cut]


@pytest.mark.parametrize(
    ("bounds", "seen"),
    [({}, [[0, 1, 2, 3, 4, 5], False]), ({"entries": 2}, [[4, 5], True]), ({"tokens": 45}, [[3, 5], True])],
)
def test_a_view_is_bounded_records_its_cut_and_replays_as_first_seen(harness, bounds, seen):
    run = harness().start(viewer, bounds).finish()
    assert run.output == seen
    assert bool(run.entries("view")[0]["view"]["cut"]) == seen[1]


def test_staff_notes_reach_neither_the_model_nor_the_customer(banking, teller):
    h, _ = banking(model=teller)
    chat = h.chat()
    with transaction.atomic():
        ledger.append(chat.session, "message", {"role": "staff", "text": "private remark"}, "staff")
    chat.say("hello")
    assert "private remark" not in str([teller.prompts, chat.events])


def test_the_journal_does_not_grow_with_the_conversation(harness):
    h = harness(model=ScriptedModel(then="word " * 50))
    chat = h.chat()
    for _ in range(25):
        chat.say("question " * 50)
    early, late = (len(str(chat.runs[n].journal)) for n in (1, 24))
    assert len(h.model.prompts[-1].history.messages) > 30 and late < early * 1.05


def test_nothing_a_customer_said_or_is_can_be_read_from_the_tables(banking, teller):
    h, _ = banking(model=teller)
    chat = h.chat("marker-id", claims={"email": "marker@example.com"})
    chat.say("account marker-id", event_id="marker-event")
    chat.say("pay 31337.25")
    chat.approve()
    chat.say("handoff")
    stored = [
        bytes(value) if isinstance(value, memoryview) else value
        for model in apps.get_models()
        if hasattr(model, "of")
        for row in model.of(h.tenant).values_list()
        for value in row
    ]
    assert len(stored) > 200 and "marker" not in str(stored) and "31337.25" not in str(stored)


def test_a_handoff_is_made_and_announced_with_a_summary_and_silences_the_agent(banking, teller):
    h, bank = banking(model=teller)
    chat, sam = h.chat("ann"), h.member("support")
    for text in ("account ann", "pay 5", "handoff"):
        chat.say(text)
    row = Handoff.of(h.tenant).get()
    assert "“account ann”" in chat.session.key.open(row.sealed, row.id)["summary"]
    assert chat.facts[0]["text"] == "ann is open"
    assert [event["status"] for event in chat.events[-2:]] == ["voided", "waiting"]
    rounds = len(teller.prompts)
    chat.say("pay 6")
    staff.claim(sam, chat.session_id)
    staff.reply(sam, chat.session_id, "r1", "Sam here.")
    staff.hand_back(sam, chat.session_id)
    h.settle()
    assert (len(teller.prompts), chat.replies, bank.writes) == (rounds, ["ann is open"], [])
    chat.say("hello")
    assert (chat.replies[-1], Handoff.of(h.tenant).count()) == ("Hello.", 1)


@pytest.mark.parametrize("line", ["Too late.", "pay"])
def test_a_takeover_in_mid_round_stops_the_reply_and_the_write(banking, line):
    taken = threading.Event()

    async def slowly(prompt):
        await asyncio.to_thread(taken.wait, 20)
        return calls("pay", amount=5) if line == "pay" else line

    h, bank = banking(model=[slowly])
    chat = h.chat("ann")
    chat.say("hello", settle=False)
    chat.say("and this", settle=False)
    until(lambda: h.model.prompts)
    with transaction.atomic():
        handoffs.hand_off(chat.session, handoffs.Cause("staff", "Staff stepped in."))
    taken.set()
    h.settle()
    assert [event["type"] for event in chat.events] == ["message", "message", "handoff"]
    assert (bank.writes, len(h.model.prompts)) == ([], 1)


def test_a_confirmed_call_stays_with_staff_after_a_handoff_and_gives_its_receipt(banking, teller):
    h, bank = banking(model=teller, rules=[rule("ask_staff")])
    chat = h.chat("ann")
    chat.say("pay 400")
    chat.approve()
    chat.say("handoff")
    chat.approve()
    assert (len(bank.payments), chat.events[-1]["type"], chat.replies) == (1, "receipt", [])
