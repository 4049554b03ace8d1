"""What staff see of the assistant's handoffs, held replies and journal."""

import re

import pytest

from constal.testing import Fake, ModelError, ScriptedModel, calls
from runs import queries, summaries
from runs.models import Handoff, LedgerEntry
from tests.console.conftest import buttons, client_of, words

FEES = {"source": "fees.md", "title": "Fees", "text": "A transfer costs $4.50.", "url": None}
TOPICS = {"legal": {"queue": "Legal-team"}}


@pytest.fixture
def assistant(harness):
    def start(*lines, then="Noted.", **settings):
        knowledge, shop = Fake("knowledge"), Fake()
        knowledge.operation("search", effect="read-only")(lambda call: {"passages": [FEES]})
        needs = {"type": "object", "properties": {"day": {"type": "string"}}, "required": ["day"]}
        shop.operation("slots", effect="read-only", input=needs)(lambda call: {})
        h = harness(
            model=ScriptedModel(*lines, then=then),
            resources={"knowledge": knowledge, "shop": shop},
            tools={"slots": {"operation": "shop.slots", "description": "Free times."}},
            assistant=settings,
        )
        return h, client_of(h.member("admin"))

    return start


def said(h, text, customer="ann"):
    chat = h.chat(customer)
    chat.say(text)
    return chat


def listed(client, query=""):
    """The inbox's conversations, through all its pages."""
    page = client.get(f"/console/{query}").text
    later = re.search(r'href="([^"]+)" rel="next"', page)
    return re.findall(r'id="item-(\w+)"', page) + (listed(client, later[1].replace("&amp;", "&")) if later else [])


@pytest.mark.parametrize("size", [1, 3])
def test_the_inbox_puts_escalated_tickets_first_and_filters_by_queue(assistant, monkeypatch, size):
    monkeypatch.setattr(queries, "PAGE", size)
    h, client = assistant(topics=TOPICS)
    claimed = said(h, "I want a real person.", "ann").session_id
    client.post(f"/console/conversations/{claimed}/claim/")
    late = []
    for customer, text in (("bob", "My lawyer will sue you."), ("cat", "I want a real person.")):
        h.advance(1)
        late.append(said(h, text, customer).session_id)
    h.advance(301)
    fresh = said(h, "My lawyer will sue you.", "dan").session_id
    assert listed(client) == [*late, claimed, fresh]
    assert listed(client, "?queue=Legal-team") == [late[0], fresh]
    ticket = Handoff.of(h.tenant).get(session_id=late[0]).reference
    page = words(client.get(f"/console/inbox/{late[0]}/"))
    assert "All Legal-team 2" in page and f"Escalated · {ticket} Listed topic Legal-team" in page
    assert f"Trigger Listed topic Queue Legal-team Ticket {ticket}" in page
    assert client.get("/console/?queue=%00").status_code == 404


def test_only_the_holder_resolves_and_the_thread_shows_the_disposition(assistant):
    h, admin = assistant()
    holder, chat = client_of(h.member("support")), said(h, "I want a real person.")
    h.advance(301)
    address = f"/console/conversations/{chat.session_id}/"
    holder.post(f"{address}claim/")
    assert ["Resolve" in buttons(client.get(address)) for client in (holder, admin)] == [True, False]
    assert admin.post(f"{address}resolve/").status_code == 409
    assert holder.post(f"{address}resolve/").status_code == 302
    assert f"Closed: resolved · {Handoff.of(h.tenant).get().reference}" in words(holder.get(address))
    assert listed(holder) == []


def test_the_rolling_summary_is_no_line_of_the_thread(assistant):
    h, client = assistant()
    chat = said(h, "What does it cost?")
    for _ in range(summaries.EVERY // 2):
        chat.say("And what does that cost?")
    assert LedgerEntry.of(h.tenant).filter(kind="summary").exists()
    assert "<summary>Summary" not in client.get(f"/console/conversations/{chat.session_id}/").text


@pytest.mark.parametrize(
    ("approved", "text", "replies", "ending"),
    [
        ("true", "", ["It is $4.50."], "Sent by"),
        ("true", "Free!", ["Free!"], "Reworded and"),
        ("false", "", [], "Refused"),
    ],
)
def test_a_held_reply_is_sent_reworded_or_refused(assistant, approved, text, replies, ending):
    h, client = assistant("It is $4.50.", hold_replies=True)
    chat = said(h, "What does it cost?")
    wait = chat.waits[0]["id"]
    page = client.get(f"/console/approvals/{wait}/")
    assert re.search(r"It is \$4.50. The assistant.s draft .* Send this instead", words(page))
    assert {"Send", "Refuse"} <= set(buttons(page))
    client.post(f"/console/waits/{wait}/answer/", {"answer.approved": approved, "answer.text": text})
    h.settle()
    assert chat.replies == replies
    assert ending in words(client.get(f"/console/approvals/{wait}/"))


def timeline(client, chat):
    return words(client.get(f"/console/runs/{chat.runs[0].id}/"))


def test_a_timeline_shows_triage_a_task_and_an_ungrounded_draft(assistant):
    h, client = assistant("It is $99.", "It is $4.50.", calls("ask_with_form", tool="slots"), topics=TOPICS)
    assert re.search(r"draft withdrawn.* Not grounded [^{]*\$99", timeline(client, said(h, "What does it cost?")))
    assert "Task started" in timeline(client, said(h, "When are you free?"))
    heard = timeline(client, said(h, "My lawyer will sue you."))
    assert re.search("Triage: hand off.* Trigger Listed topic Topic legal Queue Legal-team", heard)


def test_a_timeline_shows_an_outage_and_the_model_that_failed(assistant):
    h, client = assistant(then=ModelError("The provider answered 503.", retryable=True))
    chat = said(h, "What does a transfer cost?")
    chat.runs[0].finish()
    assert re.search(r"CRN crn:\S+ Then Gave up on this model.* Outage No bound model", timeline(client, chat))


def test_a_timeline_shows_where_a_fragment_was_answered(assistant):
    h, client = assistant(fragment_seconds=1)
    chat = h.chat("ann")
    for fragment in ("what does a transfer", "cost?"):
        chat.say(fragment, settle=False)
    h.settle()
    assert f"Answered in {chat.runs[1].id}" in timeline(client, chat)
