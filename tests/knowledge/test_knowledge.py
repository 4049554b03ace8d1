import asyncio
import os
import subprocess
import sys
import threading

import pytest
from django.db import connection
from django.db.backends.signals import connection_created

from constal.catalog.manifest import Operation
from constal.knowledge.actions import import_folder
from constal.knowledge.adapter import Knowledge
from constal.lib import schemas
from constal.sdk.adapter import Call, Refused
from constal.tenants.actions import ensure_tenant
from tests.servers import free_port

ARTICLES = {
    "loans.md": "# Borrowing books\n\nYou can borrow twelve books for three weeks.\n\n"
    "## Late fines\n\nAn overdue book costs 20 cents a day.\n",
    "rooms/study rooms.md": "# Study rooms\n\nA study room costs $4 an hour and seats six people.\n",
    "printing.md": "# Printing\n\nPrinting costs 10 cents a page. The error code PX77 means a paper jam.\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in ARTICLES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def ask(tenant, question, **arguments):
    call = Call("search", {}, {"question": question, **arguments})
    return asyncio.run(Knowledge(tenant, {"base": "help"}).call(call))


def search(tenant, question, **arguments):
    return ask(tenant, question, **arguments).value["passages"]


def test_a_probe_says_whether_the_base_can_be_searched(tenant, folder):
    knowledge = Knowledge(tenant, {"base": "help"})
    assert "Nothing has been imported" in asyncio.run(knowledge.probe(None, {})).reason
    import_folder(tenant, "help", folder)
    assert "can be searched" in asyncio.run(knowledge.probe(None, {})).value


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


def test_at_most_four_passages_are_returned(tenant, tmp_path):
    (tmp_path / "a.md").write_text("# Parking\n" + "".join(f"## Level {n}\nParking is free.\n" for n in range(9)))
    import_folder(tenant, "help", tmp_path)
    assert len(search(tenant, "Is parking free?")) == 4


def test_an_unchanged_folder_keeps_its_revision_and_embeds_nothing(tenant, folder):
    first, second = import_folder(tenant, "help", folder), import_folder(tenant, "help", folder)
    assert (first.revision, first.articles, first.passages, first.embedded) == (1, 3, 4, 4)
    assert (second.revision, second.embedded) == (1, 0)


def test_a_refresh_embeds_what_changed_and_drops_what_is_gone(tenant, folder):
    import_folder(tenant, "help", folder)
    assert search(tenant, "PX77")
    (folder / "printing.md").unlink()
    (folder / "loans.md").write_text(ARTICLES["loans.md"].replace("20 cents", "35 cents"))
    refreshed = import_folder(tenant, "help", folder)
    assert (refreshed.revision, refreshed.embedded) == (2, 1)
    assert search(tenant, "PX77") == []
    assert "35 cents" in search(tenant, "late fines")[0]["text"]


def test_a_failed_import_says_why_and_keeps_the_old_content(tenant, folder, tmp_path_factory):
    import_folder(tenant, "help", folder)
    (folder / "broken.md").write_bytes(b"\xff\xfe")
    failures = {
        folder: "broken.md is not UTF-8",
        folder / "x": "not a folder",
        tmp_path_factory.mktemp("e"): "no Markdown",
    }
    for path, reason in failures.items():
        with pytest.raises(ValueError, match=reason):
            import_folder(tenant, "help", path)
    assert search(tenant, "late fines")


def test_a_file_without_text_is_reported(tenant, folder):
    (folder / "draft.md").write_text("# Coming soon\n")
    (folder / "odd.md").write_text("# Odd\n\nA NUL \0 character.\n")
    imported = import_folder(tenant, "help", folder)
    assert (imported.articles, imported.empty) == (4, ("draft.md",))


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


def load_in_a_new_process(**environment):
    command = [sys.executable, "-c", "from constal.language import embeddings; embeddings.load()"]
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)


def test_a_cached_embedding_model_needs_no_hub(tenant, folder):
    import_folder(tenant, "help", folder)
    assert load_in_a_new_process(HF_ENDPOINT=f"http://127.0.0.1:{free_port()}").returncode == 0


def test_a_missing_embedding_model_is_explained(tmp_path):
    failed = load_in_a_new_process(HF_HUB_OFFLINE="1", HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert "Could not load the embedding model" in failed.stderr
