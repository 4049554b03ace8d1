import asyncio
import threading

import pytest
from django.db import connection
from django.db.backends.signals import connection_created

from constal.catalog.manifest import Operation
from constal.demo.shop.app import ARTICLES as SHOP_ARTICLES
from constal.knowledge import queries
from constal.knowledge.actions import import_folder
from constal.knowledge.adapter import Knowledge
from constal.knowledge.index import SHORTLIST
from constal.lib import schemas
from constal.sdk.adapter import Call, Refused
from constal.tenants.actions import ensure_tenant
from tests.knowledge.library import ask, search


def test_a_question_finds_its_passage_with_a_title_and_address(tenant, folder):
    import_folder(tenant, "help", folder, url="https://library.example/help/")
    assert search(tenant, "What do I pay if I bring a novel back late?")[0] == {
        "source": "loans.md",
        "title": "Borrowing books",
        "text": "Late fines\nAn overdue book costs 20 cents a day.",
        "url": "https://library.example/help/loans",
    }
    assert search(tenant, "study room")[0]["url"] == "https://library.example/help/rooms/study%20rooms"


def test_a_rare_word_finds_its_passage(tenant, folder):
    import_folder(tenant, "help", folder)
    assert [(found["source"], found["url"]) for found in search(tenant, "PX77")] == [("printing.md", None)]


@pytest.mark.parametrize("question", ["yes", "hello", "Who won the world cup?", "", "?!", "\0 \ud800 football"])
def test_nothing_is_found_for_small_talk_or_another_topic(tenant, folder, question):
    import_folder(tenant, "help", folder)
    assert search(tenant, question, history=[{"role": "customer", "text": "How many books can I borrow?"}]) == []


def test_the_conversation_orders_the_passages_of_a_vague_question(tenant, tmp_path):
    (tmp_path / "cafe.md").write_text("# Cafe\n\nThe cafe opens at nine.")
    (tmp_path / "archive.md").write_text("# Archive\n\nThe archive opens at ten.")
    import_folder(tenant, "help", tmp_path)
    for earlier, source in [("Is there a cafe?", "cafe.md"), ("I want to see the archive", "archive.md")]:
        found = search(tenant, "When does it open?", history=[{"role": "customer", "text": earlier}])
        assert found[0]["source"] == source


@pytest.fixture(scope="module")
def shop():
    tenant = ensure_tenant("knowledge-shop").id
    import_folder(tenant, "help", SHOP_ARTICLES)
    return tenant


def talk(tenant, *questions):
    """The passages for the last question, after the first passage for each earlier one was quoted."""
    history = []
    for question in questions:
        found = search(tenant, question, history=history)
        history += [
            {"role": "customer", "text": question},
            *({"role": "assistant", "text": p["text"]} for p in found[:1]),
        ]
    return found


@pytest.mark.parametrize(
    ("questions", "opening"),
    [
        (["What is your return policy?", "How long does a refund take?"], "How long a refund takes"),
        (["What is your return policy?", "How do I send something back?", "Do gift cards expire?"], "Gift cards are"),
        (["How do I send something back?", "I need a receipt for my company"], "We email"),
        (["I forgot my password", "Can I change my delivery address?"], "Changing the delivery address"),
        (["Can you wrap it as a present?", "How much does that cost?"], "Gift wrapping"),
        (["Do you take PayPal?", "Do you ship to Canada?", "How long does it take?"], "Outside the United States"),
    ],
)
def test_the_first_passage_answers_the_latest_question(shop, questions, opening):
    assert talk(shop, *questions)[0]["text"].startswith(opening)


@pytest.mark.parametrize("message", ["yes", "thanks", "That helps a lot", "Got it", "What's the weather tomorrow?"])
def test_a_conversation_does_not_make_any_message_relevant(shop, message):
    assert talk(shop, "What is your return policy?", "How long does a refund take?", message) == []


def test_the_sources_follow_the_conversation_even_when_nothing_is_relevant(shop):
    found = queries.search(shop, "help", "yes", [{"role": "staff", "text": "Is this about making a warranty claim?"}])
    assert (found.sources[0], len(set(found.sources)), found.relevant) == ("warranty.md", 5, False)


def test_a_change_of_topic_reaches_articles_that_the_conversation_ruled_out(tenant, tmp_path):
    rows = "".join(f"Shelf {n},It holds QX{n}.\n" for n in range(SHORTLIST + 10))
    (tmp_path / "shelves.csv").write_text(f"question,answer\n{rows}")
    (tmp_path / "toilets.md").write_text("The restrooms are downstairs.")
    import_folder(tenant, "help", tmp_path)
    found = queries.search(tenant, "help", "Where is the bathroom?", [{"role": "customer", "text": "Which shelf?"}])
    assert (found.passages[0].source, found.sources) == ("toilets.md", ("toilets.md", "shelves.csv"))


def test_at_most_four_passages_are_returned(tenant, tmp_path):
    (tmp_path / "a.md").write_text("# Parking\n" + "".join(f"## Level {n}\nParking is free.\n" for n in range(9)))
    import_folder(tenant, "help", tmp_path)
    assert len(search(tenant, "Is parking free?")) == 4


def test_a_base_without_keywords_can_be_searched(tenant, tmp_path):
    (tmp_path / "a.md").write_text("It is.")
    import_folder(tenant, "help", tmp_path)
    assert search(tenant, "parking") == []


def test_another_tenants_base_is_out_of_reach(tenant, folder):
    import_folder(tenant, "help", folder)
    outcome = ask(ensure_tenant(f"{tenant}-other").id, "late fines")
    assert isinstance(outcome, Refused)
    assert outcome.missing


def test_searches_use_the_database_off_the_loop_and_leave_no_connection_open(tenant, folder):
    import_folder(tenant, "help", folder)
    connection.close()
    opened = []

    def note(connection, **_):
        opened.append((threading.current_thread(), connection))

    async def searches():
        knowledge = Knowledge(tenant, {"base": "help"})
        return await asyncio.gather(*(knowledge.call(Call("search", {}, {"question": "fines"})) for _ in range(30)))

    connection_created.connect(note)
    assert all(outcome.value["passages"] for outcome in asyncio.run(searches()))
    connection_created.disconnect(note)
    assert opened
    assert all(thread is not threading.current_thread() and each.connection is None for thread, each in opened)


def test_the_default_operation_is_a_read_that_needs_a_question():
    operation = Operation(**Knowledge.operations["search"])
    assert not operation.writes
    assert schemas.fault(operation.input, {"question": "Hours?", "history": [{"role": "staff", "text": "Hi"}]}) is None
    assert schemas.fault(operation.input, {})


@pytest.mark.parametrize("settings", [{}, {"base": ""}, {"base": 3}, {"base": "help", "limit": 9}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ValueError, match="base"):
        Knowledge("library", settings)
