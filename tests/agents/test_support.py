"""The built-in assistant, with a scripted model and a knowledge base that knows only about fees."""

import asyncio
import threading

import pytest

from approvals import actions as staff
from constal import Context, agent
from constal.lib.errors import Conflict, Invalid
from constal.sdk.model import Reply, ToolCall
from constal.testing import Fake, ModelError, Refused, ScriptedModel, calls
from runs import live
from runs.models import Episode, Handoff
from tests.runs.bank import PAYMENT, TOOLS, Bank, policy, rule
from tests.servers import until

FEES = {"source": "fees.md", "title": "Fees", "text": "A transfer costs $4.50.", "url": "https://bank.example/fees"}
DOWN = ModelError("The provider answered 503.", retryable=True)


@pytest.fixture
def assistant(harness):
    def start(*lines, then=None, agents=(), bank=None, resources=None, deployment=None, **settings):
        knowledge, bank = Fake("knowledge"), bank or Bank()
        knowledge.operation("search", effect="read-only")(
            lambda call: {"passages": [FEES] if "cost" in call.arguments["question"] else []}
        )
        fields = {"tools": TOOLS, "policy": policy(rule("allow")), "assistant": settings} | (deployment or {})
        fakes = {"bank": bank, "knowledge": knowledge} | (resources or {})
        h = harness(*agents, model=ScriptedModel(*lines, then=then), resources=fakes, **fields)
        return h, h.chat("ann"), bank

    return start


def triggers(h):
    return list(Handoff.of(h.tenant).order_by("created_at").values_list("trigger", flat=True))


@pytest.mark.parametrize(
    ("level", "offered", "reads", "cards"),
    [("faq", "not_offered", 0, 0), ("grounded", "not_offered", 1, 0), ("task", None, 1, 1)],
)
def test_the_level_decides_what_the_assistant_may_do_and_the_rest_goes_to_a_person(
    assistant, level, offered, reads, cards
):
    h, chat, bank = assistant(calls("account", id="ann"), calls("pay", amount=5), level=level)
    chat.say("Show my account, then pay five.")
    assert (triggers(h), len(bank.calls), len(chat.waits)) == ([offered] if offered else [], reads, cards)


@pytest.fixture
def drafts(monkeypatch):
    sent = []
    monkeypatch.setattr(live, "publish", lambda group, message: sent.append(message))
    return lambda chat: [
        chat.session.key.open(hint["sealed"], "draft").get("text") for hint in sent if "sealed" in hint
    ]


@pytest.mark.parametrize(
    "invention",
    [
        "It costs $5.50 [1].",
        "It costs $4.50 [2].",
        "See https://bank.example/fees?account=ann for more.",
        "Your reference is TX-99812.",
        "I have refunded your fee.",
        "I've transferred you to a colleague.",
    ],
)
def test_a_sentence_that_does_not_trace_never_reaches_the_customer_and_is_retried_once(assistant, drafts, invention):
    good = "One costs $4.50, so two cost $9.00 [1]. See https://bank.example/fees."
    h, chat, _ = assistant(f"Good question. {invention} Anything else?", good)
    chat.say("What would 2 transfers cost?")
    assert (chat.replies, chat.events[-1]["citations"][0]["source"]) == ([good], "fees.md")
    assert "".join(filter(None, drafts(chat))) == f"Good question. {good}" and None in drafts(chat)
    assert chat.runs[0].entries("model")[0]["faults"][0] in str(h.model.prompts[1].context)


def test_an_answer_given_beside_a_card_is_kept(assistant):
    both = Reply("It costs $4.50 [1].", (ToolCall("1", "pay", {"amount": 5}),))
    _, chat, _ = assistant(both, "Anything else?")
    chat.say("What does a transfer cost? Pay five.")
    chat.approve()
    assert (chat.replies, chat.events[2]["type"]) == (["It costs $4.50 [1].", "Anything else?"], "confirmation")


def test_a_hand_back_without_a_reply_asks_for_the_question_again(assistant):
    h, chat, _ = assistant()
    chat.say("I want a human.")
    chat.say("What does a transfer cost?")
    staff.hand_back(h.member(), chat.session_id)
    assert chat.events[-1]["text"].endswith("please ask again.")


def test_a_second_failure_is_admitted_and_handed_off(assistant):
    h, chat, _ = assistant(then="It costs $7.25.")
    chat.say("What does a transfer cost?")
    assert (chat.replies, len(h.model.prompts), triggers(h)) == ([], 2, ["ungrounded"])
    assert chat.events[1]["text"] == "I don't know the answer to that."


def test_a_model_may_repeat_what_a_receipt_says_was_done(assistant):
    bank = Bank(receipt="Refunded {amount:USD}.")
    _, chat, _ = assistant(calls("pay", amount=5), "", "Yes, I have refunded $5.00.", bank=bank)
    chat.say("Give me five back.")
    chat.approve()
    chat.say("Did it go through?")
    assert chat.replies == ["Yes, I have refunded $5.00."]


@pytest.mark.parametrize(
    ("answer", "sent", "handoffs"),
    [
        ({"approved": True}, ["It is $4.50 [1]."], []),
        ({"approved": True, "text": "It is free for you."}, ["It is free for you."], []),
        ({"approved": False}, [], ["held_reply"]),
        (None, [], ["held_reply"]),
    ],
)
def test_a_held_reply_is_not_streamed_and_waits_for_staff(assistant, drafts, answer, sent, handoffs):
    h, chat, _ = assistant("It is $4.50 [1].", hold_replies=True)
    chat.say("What does a transfer cost?")
    assert (chat.replies, drafts(chat), chat.waits[0]["audience"]) == ([], [], "support")
    chat.answer(answer, role="support") if answer else h.advance(301)
    assert (chat.replies, triggers(h)) == (sent, handoffs)


@agent(id="stubborn", version="1")
async def stubborn(message: str, ctx: Context):
    return "I can help with that myself."


@pytest.mark.parametrize(
    ("message", "trigger"),
    [
        ("Let me talk to a human being.", "asks_for_person"),
        ("I am absolutely furious, this is a disgrace!", "distress"),
        ("My lawyer will be suing you.", "listed_topic"),
        ("Please close my account for good.", "listed_topic"),
        ("I would like to order a thousand units wholesale.", "listed_topic"),
        ("What are your opening hours?", None),
    ],
)
def test_the_runtime_hands_off_before_any_agent_or_model_can_refuse(assistant, message, trigger):
    topics = {"bulk": {"examples": ["I want to buy in bulk", "Do you offer wholesale orders?"], "queue": "sales"}}
    h, chat, _ = assistant(agents=[stubborn], topics=topics)
    chat.say(message)
    assert (triggers(h), len(chat.replies)) == (([trigger], 0) if trigger else ([], 1))
    assert Handoff.of(h.tenant).filter(queue="sales").exists() == ("wholesale" in message)


@pytest.mark.parametrize(("then", "waiting", "replies"), [("hold", 1, 0), ("ignore", 0, 1)])
def test_a_listed_topic_can_be_held_or_ignored_but_a_request_for_a_person_cannot(assistant, then, waiting, replies):
    h, chat, _ = assistant(agents=[stubborn], topics={"account-closure": {"then": then}})
    chat.say("Please close my account for good.")
    assert (len(chat.waits), len(chat.replies), triggers(h)) == (waiting, replies, [])
    chat.say("Get me a real person to close my account.")
    assert (triggers(h), chat.waits) == (["asks_for_person"], [])
    with pytest.raises(Invalid):
        h.deploy(assistant={"topics": {"asks_for_person": {"then": "ignore"}}})


@pytest.mark.parametrize(
    ("messages", "handoffs"),
    [
        (["Do you sell boats?", "What about planes?"], ["no_answer"]),
        (["Do you sell boats?", "ok", "What about planes?"], ["no_answer"]),
        (["Do you sell boats?", "What does a transfer cost?", "What about planes?"], []),
        (["Hello!", "Thanks a lot.", "Do you sell boats?"], []),
        (["Do you sell boats?", "Awesome.", "Sounds good.", "You've been really helpful!", "Have a lovely week."], []),
        (["Do you sell boats?", "That was not helpful."], ["no_answer"]),
    ],
)
def test_finding_nothing_twice_in_a_row_hands_off(assistant, messages, handoffs):
    h, chat, _ = assistant(then="I am not sure.")
    for message in messages:
        chat.say(message)
    assert triggers(h) == handoffs


@pytest.mark.parametrize(
    ("reply", "handoffs"),
    [
        ("Of course. Which colour would you like?", []),
        ("I don't know. Would you like a person?", ["no_answer"]),
        ("I have nothing on the Model 3.", ["no_answer"]),
    ],
)
def test_asking_for_a_detail_is_no_failure_and_echoing_a_figure_is_no_answer(assistant, reply, handoffs):
    h, chat, _ = assistant(then=reply)
    chat.say("I would like a Model 3.")
    chat.say("The small Model 3.")
    assert triggers(h) == handoffs


def test_a_question_left_unanswered_in_an_earlier_conversation_does_not_count(assistant):
    h, chat, _ = assistant(then="I am not sure.")
    chat.say("Do you sell boats?")
    h.advance(1801)
    chat.say("What about planes?")
    assert triggers(h) == []


@pytest.mark.parametrize("lines", [[], [calls("rates")]])
def test_a_model_that_says_nothing_does_not_leave_the_customer_waiting(assistant, lines):
    _, chat, _ = assistant(*lines, then="")
    chat.say("What does a transfer cost?")
    assert [reply.startswith("I don't have an answer") for reply in chat.replies] == [True]


@pytest.mark.parametrize(
    ("state", "claim", "sent"),
    [
        ("eligible for a refund", "I have refunded it.", False),
        ("open, and can be cancelled", "It has been cancelled.", False),
        ("for a guidebook", "I've booked your call.", False),
        ("for a phone case", "I filed a ticket for you.", False),
        ("cancelled", "It has been cancelled.", True),
        ("partially_refunded", "It has been refunded.", True),
    ],
)
def test_a_record_backs_a_claim_only_if_it_says_that_it_happened(assistant, state, claim, sent):
    _, chat, bank = assistant(calls("account", id="ann"), then=claim)
    bank.state = state
    chat.say("What about my account?")
    assert chat.replies == ([claim] if sent else [])


@pytest.mark.parametrize(("refunded", "sent"), [(0, False), (0.0, False), (False, False), (None, False), (0.5, True)])
def test_a_field_named_for_an_action_backs_a_claim_only_if_it_holds_something(assistant, refunded, sent):
    bank = Bank()
    bank.operation("rates", effect="read-only")(lambda call: {"refunded": refunded, "fee": {"refunded": 0}})
    _, chat, _ = assistant(calls("rates"), then="It has been refunded.", bank=bank)
    chat.say("What about my fee?")
    assert bool(chat.replies) == sent


def test_one_refund_does_not_vouch_for_another(assistant):
    bank = Bank(receipt="Refunded {amount:USD}.")
    h, chat, _ = assistant(calls("pay", amount=5), "", then="I have refunded $400.", bank=bank)
    chat.say("Give me five back.")
    chat.approve()
    chat.say("Now give me $400 back.")
    assert (chat.replies, triggers(h)) == ([], ["ungrounded"])


@pytest.mark.parametrize("then", ["hold", "ignore"])
def test_a_held_or_ignored_topic_does_not_hide_distress(assistant, then):
    h, chat, _ = assistant(agents=[stubborn], topics={"account-closure": {"then": then}})
    chat.say("I am absolutely furious, this is a disgrace! Close my account.")
    assert triggers(h) == ["distress"]


def test_after_a_hand_back_the_count_starts_again(assistant):
    h, chat, _ = assistant(then="I am not sure.")
    for message in ("Do you sell boats?", "What about planes?"):
        chat.say(message)
    staff.hand_back(h.member(), chat.session_id)
    assert chat.events[-1]["text"].endswith("back to the assistant.")
    chat.say("And trains?")
    assert triggers(h) == ["no_answer"]


def test_an_action_that_is_not_offered_hands_off(assistant):
    h, chat, _ = assistant(calls("change_address"), "I cannot do that.")
    chat.say("Change my address.")
    assert triggers(h) == ["not_offered"]


def test_passing_a_limit_says_why_and_hands_off(assistant):
    rules = [rule("allow"), rule("deny", when="args.amount > 100", reason="Too much.", handoff=True)]
    h, chat, _ = assistant(calls("pay", amount=500), "No.", deployment={"policy": policy(*rules)})
    chat.say("Pay five hundred.")
    assert (triggers(h), chat.replies) == (["limit"], []) and "Too much." in chat.events[1]["text"]


def test_repeated_failure_hands_off(assistant):
    bank = Bank()
    bank.operation("rates")(lambda call: Refused("Out of order."))
    h, chat, _ = assistant(*[calls("rates"), "That did not work."] * 2, bank=bank)
    chat.say("What are the rates?")
    assert triggers(h) == []
    chat.say("Try again.")
    assert triggers(h) == ["failure"]


def test_a_spent_budget_hands_off(assistant):
    h, chat, _ = assistant(then=calls("rates"), deployment={"limits": {"rounds": 2}})
    chat.say("What are the rates?")
    assert triggers(h) == ["budget"]


def test_an_unclaimed_handoff_escalates_once_and_stays_open_as_a_ticket(assistant):
    h, chat, _ = assistant(then="Hello.")
    claimed = h.chat("bob")
    for each in (chat, claimed):
        each.say("I want a human.")
    staff.claim(h.member(), claimed.session_id)
    for _ in range(3):
        h.advance(86400)
    reference = Handoff.of(h.tenant).get(session_id=chat.session_id).reference
    assert [event["status"] for event in chat.events[1:]] == ["waiting", "escalated"] and reference in chat.events[-1][
        "text"
    ]
    assert claimed.events[-1]["status"] == "claimed"
    staff.claim(h.member(), chat.session_id)
    staff.resolve(h.member(), chat.session_id)
    assert (chat.events[-1]["disposition"], chat.events[-1]["references"]) == ("resolved", [reference])
    chat.say("What does a transfer cost?")
    assert chat.replies == ["Hello."]


def test_each_conversation_ends_in_one_disposition_and_a_later_message_opens_a_linked_one(assistant):
    h, chat, _ = assistant("It is $4.50.", calls("pay", amount=5), "", bank=Bank(reference="P-{id}"))
    chat.say("What does a transfer cost?", event_id="first")
    h.advance(1801)
    chat.say("What does a transfer cost?", event_id="first")
    chat.say("Pay five.")
    h.advance(3000)
    chat.approve()
    for _ in range(3):
        h.advance(1801)
    endings = [(event["disposition"], event["references"]) for event in chat.events if event["type"] == "closed"]
    first, second = Episode.of(h.tenant).order_by("first")
    assert (endings, second.previous) == ([("answered", []), ("completed", ["P-1"])], first)


def test_a_conversation_with_a_waiting_approval_cannot_be_resolved(assistant):
    h, chat, _ = assistant(calls("pay", amount=5), deployment={"policy": policy(rule("ask_staff"))})
    chat.say("Pay five.")
    chat.approve()
    chat.say("I want a human.")
    staff.claim(h.member(), chat.session_id)
    with pytest.raises(Conflict, match="still waiting"):
        staff.resolve(h.member(), chat.session_id)


def test_a_half_made_request_survives_a_detour_and_keeps_what_it_knew(assistant):
    schema = PAYMENT | {"properties": PAYMENT["properties"] | {"to": {"type": "string"}}, "required": ["amount", "to"]}

    def finish(prompt):
        result = prompt.rounds[-1].results[0]
        return calls("pay", **result.value["arguments"]) if result.status == "done" else ""

    lines = [
        calls("ask_with_form", tool="pay", arguments={"amount": 5}),
        "It is $4.50.",
        calls("ask_with_form", tool="pay"),
    ]
    h, chat, _ = assistant(*lines, then=finish, bank=Bank(input=schema))
    for message in ("Pay five.", "What does it cost?", "Back to the payment."):
        chat.say(message)
    assert h.model.prompts[2].history.pending == ("Pay (Amount: $5.00)",) and len(chat.waits) == 1
    chat.answer({"to": "Bob"})
    assert chat.events[-1]["arguments"] == {"amount": 5, "to": "Bob"}


def test_quick_fragments_get_one_answer(assistant):
    h, chat, _ = assistant(then=lambda prompt: prompt.objective.replace("\n", " | "), fragment_seconds=1)
    for fragment in ("hi", "what does a transfer", "cost?"):
        chat.say(fragment, settle=False)
    h.settle()
    assert (chat.replies, h.model.prompts[0].history.messages) == (["hi | what does a transfer | cost?"], ())


@pytest.mark.parametrize(("first", "replies"), [("what does a transfer", 1), ("What does a transfer cost?", 2)])
def test_a_fragment_that_arrives_during_the_answer_joins_it_but_a_new_question_does_not(assistant, first, replies):
    arrived = threading.Event()

    async def slowly(prompt):
        await asyncio.to_thread(arrived.wait, 20)
        return "It depends."

    h, chat, _ = assistant(then=slowly, fragment_seconds=0.01)
    chat.say(first, settle=False)
    until(lambda: h.model.prompts)
    chat.say("cost abroad?", settle=False)
    arrived.set()
    h.settle()
    assert len(chat.replies) == replies


def test_a_long_conversation_gives_the_model_a_bounded_view_that_remembers_how_it_began(assistant):
    h, chat, _ = assistant(then="Noted.")
    chat.say("What would order ZX-4411 cost?")
    for n in range(50):
        chat.say(f"And the cost with option {n}?")
    middle, last = h.model.prompts[30].history, h.model.prompts[-1].history
    assert "ZX-4411" in last.summary and "ZX-4411" not in str(last.messages)
    assert len(str(last)) < len(str(middle)) * 1.05


def test_an_outage_falls_back_to_the_next_model_and_each_round_names_its_own(assistant):
    backup = ScriptedModel(then="It is $4.50.")
    h, chat, _ = assistant(then=DOWN, resources={"backup": backup}, fallbacks=["backup"])
    chat.say("What does a transfer cost?")
    chat.runs[0].finish()
    chat.say("And what does another cost?")
    assert (chat.replies, len(h.model.prompts)) == (["It is $4.50."] * 2, 2)
    assert [run.entries("model")[0]["crn"].rpartition("/")[2] for run in chat.runs] == ["backup"] * 2
    h.advance(31)
    h.model.lines.append("It is back.")
    chat.say("And what does a third cost?")
    assert chat.replies[-1] == "It is back."


@pytest.mark.parametrize(
    ("message", "replies", "handoffs"),
    [("What does a transfer cost?", ["A transfer costs $4.50. [1]"], []), ("Pay $5.", [], ["outage"])],
)
def test_with_every_provider_down_the_local_model_only_quotes_or_hands_off(assistant, message, replies, handoffs):
    h, chat, bank = assistant(then=DOWN)
    chat.say(message)
    chat.runs[0].finish()
    assert (chat.replies, triggers(h), bank.calls, chat.waits) == (replies, handoffs, [], [])
    assert chat.runs[0].entries("model")[0]["reply"]["model"] == "local"


def test_an_outage_after_a_write_still_ends_with_its_receipt(assistant):
    h, chat, _ = assistant(calls("pay", amount=5), then=DOWN)
    chat.say("Pay five.")
    chat.approve()
    assert (chat.runs[0].finish().status, chat.events[-1]["type"], triggers(h)) == ("completed", "receipt", [])
