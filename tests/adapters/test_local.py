"""The local model as the help desk of a public library."""

import asyncio
import time

import pytest

from constal.adapters.local import LocalModel
from constal.knowledge.actions import import_folder
from constal.knowledge.adapter import Knowledge
from constal.sdk.adapter import Call
from constal.sdk.model import FORM_TOOL, Prompt, Reply, Round, ToolCall, ToolResult, ToolSpec
from constal.sdk.values import History, Message, Passage


def takes(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


LOAN = {"type": "string", "title": "Loan", "pattern": "^L-[0-9]{3}$"}
FORM = ToolSpec(FORM_TOOL, "Ask the customer to fill in a form.", takes())
HANDOFF = ToolSpec(
    "handoff",
    "Pass the conversation to a person on the support team.",
    takes(),
    ("I want to talk to a person", "Can I speak to a human?", "Get me a member of staff"),
)
LIST = ToolSpec("list_loans", "List the reader's loans.", takes(), ("Show my loans", "When is my loan due?"))
GET = ToolSpec("get_loan", "Look up one loan.", takes("loan_id", loan_id=LOAN), ("When is loan L-100 due?",))
RENEW = ToolSpec(
    "renew",
    "Renew a loan.",
    takes("loan_id", loan_id=LOAN),
    ("I want to renew my book", "Please extend loan L-100", "Can I get a renewal?"),
    writes=True,
)
WAIVE = ToolSpec(
    "waive",
    "Waive a late fine.",
    takes(
        "loan_id",
        "amount",
        "reason",
        loan_id=LOAN,
        amount={"type": "number", "x-currency": "USD", "exclusiveMinimum": 0, "maximum": 5000, "multipleOf": 0.01},
        reason={"type": "string", "maxLength": 60},
    ),
    ("Please waive my fine", "Waive $5 on loan L-100", "Cancel my late fee"),
    writes=True,
)
RESERVE = ToolSpec(
    "reserve",
    "Reserve a study room.",
    takes(
        "day",
        day={"type": "string", "format": "date"},
        guests={"type": "integer", "maximum": 8},
        wing={"enum": ["north", "south", "reading_garden"]},
        email={"anyOf": [{"type": "string", "format": "email"}, {"type": "null"}]},
        note={"type": "string"},
    ),
    ("Reserve a room", "I need a study room for 2 guests", "Book a room in the north wing"),
    writes=True,
)
TOOLS = (FORM, HANDOFF, LIST, GET, RENEW, WAIVE, RESERVE)
RENEWALS = Passage("renewals.md", "Renewal policy", "A loan can be renewed twice. A renewal takes effect at once.")


def generate(objective="", *, tools=TOOLS, on_text=None, settings=None, **prompt):
    model = LocalModel("library", settings or {})
    return asyncio.run(model.generate(Prompt(objective=objective, tools=tools, **prompt), None, on_text))


def picked(reply):
    """The tool and its arguments, whether it is called at once or after a form."""
    (call,) = reply.tool_calls
    return (
        (call.arguments["tool"], call.arguments["arguments"]) if call.name == FORM_TOOL else (call.name, call.arguments)
    )


def after(name, status, **result):
    call = ToolCall("local_1", name, {})
    return (Round(Reply(tool_calls=(call,)), (ToolResult(call, status, **result),)),)


def test_it_answers_from_imported_articles(tenant, tmp_path):
    (tmp_path / "hours.md").write_text("# Opening hours\n\nThe library opens at nine and closes at six.")
    (tmp_path / "fines.md").write_text("# Late fines\n\nA late book costs 20 cents a day.")
    import_folder(tenant, "help", tmp_path)
    question = "How much is the fine for a late book?"
    found = asyncio.run(Knowledge(tenant, {"base": "help"}).call(Call("search", {}, {"question": question})))
    passages = tuple(Passage(**passage) for passage in found.value["passages"])
    assert generate(question, passages=passages) == Reply("A late book costs 20 cents a day. [1]", model="local")


@pytest.mark.parametrize(
    "message",
    ["What is your renewal policy?", "how long do renewals take", "Hi! Do you allow renewals?", "renewal rules"],
)
def test_a_question_about_a_policy_goes_to_the_passage(message):
    assert generate(message, passages=(RENEWALS,)).text == f"{RENEWALS.text} [1]"


@pytest.mark.parametrize(
    ("message", "tool"),
    [
        ("I'd like to renew a book", "renew"),
        ("renew L-204", "renew"),
        ("Good morning. I am away next week. Could you renew my loan?", "renew"),
        ("when is my loan due", "list_loans"),
        ("when is my loan L-204 due", "get_loan"),
        ("L-204", "get_loan"),
        ("talk to a human", "handoff"),
        ("I need to talk to a person about renewing loan L-204", "handoff"),
        ("I don't want a renewal, I want to speak to a human", "handoff"),
    ],
)
def test_a_request_goes_to_its_tool(message, tool):
    assert picked(generate(message, passages=(RENEWALS,)))[0] == tool


@pytest.mark.parametrize("message", ["yes", "Awesome, sounds good."])
def test_small_talk_is_not_a_question_that_it_cannot_answer(message):
    assert generate(message).text == "What else can I help with?"


@pytest.mark.parametrize(
    "message", ["", "Who won the world cup?", "I don't want to renew my book", "fill in a form", "\0\ud800 golf"]
)
def test_it_admits_when_it_has_nothing(message):
    assert generate(message).text == "I don't have an answer to that. You can try other words, or ask for a person."


def test_it_suggests_a_person_only_when_it_can_reach_one():
    assert generate("Who won the world cup?", tools=()).text == "I don't have an answer to that."


def test_an_articles_footnote_is_not_a_citation():
    assert generate("hours", passages=(Passage("a.md", "Hours", "Nine to six [2]."),)).text == "Nine to six (2). [1]"


@pytest.mark.parametrize(
    ("words", "amount"),
    [("$20", 20), ("$19.99,", 19.99), ("20 dollars", 20), ("USD 7.50", 7.5), ("$ 20", 20), ("$1,200", 1200)],
)
def test_it_takes_a_plain_amount(words, amount):
    reply = generate(f"Waive my fine of {words} on loan l-204 because I was in hospital. Thanks!")
    assert reply.tool_calls[0].name == "waive"
    assert reply.tool_calls[0].arguments == {"loan_id": "L-204", "amount": amount, "reason": "I was in hospital"}


@pytest.mark.parametrize(
    "words",
    [
        *("", "204", "-20", "-$20", "$-20", "\u2212$20", "minus $20", "$20.999", "$1.200", "$20,50", "$1 200", "$.50"),
        *("$2k", "$2 thousand", "$1e3", "€20", "20 euros", "$0", "$9000", "$20 or $30", "20 or 30 dollars", "$20-30"),
        *("$20 and 50 cents", "20%", "not $20", "because the $80 fine is unfair"),
    ],
)
def test_it_leaves_a_doubtful_amount_to_the_form(words):
    tool, arguments = picked(generate(f"Please waive my fine on loan L-204 {words}"))
    assert (tool, arguments["loan_id"]) == ("waive", "L-204")
    assert "amount" not in arguments


@pytest.mark.parametrize("words", ["L-204 or L-205", "L-2045", "XL-204", "204"])
def test_it_leaves_a_doubtful_identifier_to_the_form(words):
    assert picked(generate(f"Please renew my loan {words}")) == ("renew", {})


def test_a_reason_that_the_schema_rejects_is_left_out():
    assert picked(generate("Please waive my fine because " + "very " * 20 + "ill")) == ("waive", {})


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("for 4 guests on 2031-03-04", {"guests": 4, "day": "2031-03-04"}),
        ("on March 4th, 2031 at 3", {"day": "2031-03-04"}),
        (
            "in the Reading Garden, and write to ann@example.org.",
            {"wing": "reading_garden", "email": "ann@example.org"},
        ),
        ("for 40 guests on 2031-02-30", {}),
        ("for 2.5 guests on 3/4/2031", {}),
        ("north or south", {}),
        ("but not north", {}),
    ],
)
def test_the_schema_decides_what_else_is_taken(words, arguments):
    assert picked(generate(f"Reserve a study room {words}")) == ("reserve", arguments)


def test_it_asks_with_a_form_and_then_calls_the_tool():
    (asked,) = generate("Please waive $3 of my fine").tool_calls
    assert (asked.name, asked.arguments) == (FORM_TOOL, {"tool": "waive", "arguments": {"amount": 3}})
    complete = {"amount": 3, "loan_id": "L-204", "reason": "Ill"}
    rounds = after(FORM_TOOL, "done", value={"tool": "waive", "arguments": complete})
    (call,) = generate("Please waive $3 of my fine", rounds=rounds).tool_calls
    assert (call.name, call.arguments) == ("waive", complete)
    assert call.id != asked.id


def test_without_a_form_it_names_what_is_missing():
    assert generate("Please waive $3 of my fine", tools=(WAIVE,)).text == "Please ask again and include: Loan, reason."


@pytest.mark.parametrize(
    ("rounds", "text"),
    [
        (after("renew", "done", text="Renewed until Friday."), "Renewed until Friday."),
        (after("renew", "denied", text="Someone is waiting for it."), "Someone is waiting for it."),
        (after("renew", "done", text="Renewed until Friday.", told=True), ""),
        (after(FORM_TOOL, "rejected", text="Cancelled.", told=True), ""),
    ],
)
def test_it_shows_a_result_once_and_calls_nothing_again(rounds, text):
    assert generate("renew L-204", rounds=rounds) == Reply(text, model="local")


def test_a_locked_tool_asks_for_signing_in():
    assert "sign in" in generate("renew L-204", tools=(FORM, HANDOFF), locked=(GET, RENEW), passages=(RENEWALS,)).text


@pytest.mark.parametrize("message", ["yes", "ok", "Yes, please renew my book", "confirm"])
def test_a_typed_answer_to_a_card_is_pointed_to_its_buttons(message):
    reply = generate(message, history=History(pending=("Renew a loan",)))
    assert "buttons" in reply.text
    assert not reply.tool_calls


def test_an_open_card_does_not_stop_other_requests():
    history = History(pending=("Renew a loan",))
    assert picked(generate("No, I want to talk to a person", history=history))[0] == "handoff"
    assert generate("What is the renewal policy?", history=history, passages=(RENEWALS,)).text.endswith("[1]")


def test_an_old_request_does_not_fire_again():
    history = History((Message("customer", "I want to talk to a person"), Message("staff", "All sorted.")))
    assert not generate("thanks", history=history).tool_calls


def test_text_streams_word_by_word_at_the_set_pace():
    passage = Passage("rules.md", "Rules", "Rules:\n- No food")
    pieces = []
    started = time.monotonic()
    reply = generate("rules", passages=(passage,), on_text=pieces.append, settings={"words_per_second": 50})
    assert pieces == ["Rules:\n", "- ", "No ", "food ", "[1]"]
    assert "".join(pieces) == reply.text
    assert time.monotonic() - started >= 0.08


@pytest.mark.parametrize("piece", ["1", " ", "$1 ", "because ", "a@", "L-204, ", "hi ", "north. "])
def test_a_huge_message_is_read_quickly(piece):
    generate("warm up")
    started = time.process_time()
    generate("waive " + piece * (50_000 // len(piece)))
    assert time.process_time() - started < 5


@pytest.mark.parametrize("settings", [{"words_per_second": 0}, {"words_per_second": "fast"}, {"temperature": 1}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ValueError, match="words_per_second"):
        LocalModel("library", settings)


def test_a_probe_loads_the_embedding_model():
    assert asyncio.run(LocalModel("acme", {}).probe(None, {})).value == "The local model is ready."
