import json
import subprocess
import threading
from contextlib import contextmanager

import pytest
from django.test import override_settings

from constal.knowledge import actions, importing, jobs, leases, queries
from constal.knowledge.models import KnowledgeBase
from constal.lib import clock
from tests.knowledge.library import ask, search
from tests.processes import CONSTAL, constal, environment
from tests.servers import until


@pytest.fixture(autouse=True)
def _alone(monkeypatch):
    """The background thread serves every tenant, so it must not find other tests' bases."""
    KnowledgeBase.unscoped.all().delete()
    monkeypatch.setattr(jobs, "POLL_SECONDS", 0.02)
    yield
    clock.reset()


@contextmanager
def background():
    jobs.start()
    try:
        yield
    finally:
        jobs.stop()


def reaches(job, status):
    return until(lambda: queries.get_import(job.tenant_id, job.pk).status == status)


def test_a_site_is_imported_in_the_background_and_refreshed_when_due(tenant, serve):
    site = serve({"/": "<h1>Hours</h1><p>We open at nine.</p>"})
    with background():
        reaches(actions.add_site(tenant, "help", site.url, refresh_hours=1, allow_private=True), "done")
        site.pages["/"] = "<h1>Hours</h1><p>We open at ten.</p>"
        assert queries.imports(tenant, "help").count() == 1
        clock.advance(3600)
        until(lambda: search(tenant, "opening hours")[0]["text"] == "We open at ten.")
    assert queries.imports(tenant, "help").count() == 2


def test_progress_is_visible_and_a_stop_returns_the_import_to_the_queue(tenant, serve):
    release = threading.Event()
    site = serve({"/": lambda _: release.wait() and '<p>Open daily. <a href="/pets">Pets</a></p>', "/pets": "No dogs."})
    job = actions.add_site(tenant, "help", site.url, allow_private=True)
    with background():
        until(lambda: "/" in site.asked)
        running = queries.get_import(tenant, job.pk)
        assert (running.status, running.stage, running.done, running.total) == ("running", "reading", 0, 1)
        threading.Thread(target=lambda: until(jobs._running[0][1].is_set) and release.set()).start()
    reaches(job, "queued")
    assert jobs.run_now(lambda: job).articles == 2


def test_a_dead_holders_import_is_taken_over_and_it_can_write_no_more(tenant):
    job = actions.upload(tenant, "help", "a.txt", b"We open at nine.")
    frozen = leases.claim(job)
    assert leases.claim(job) is None
    assert leases.claim(actions.upload(tenant, "help", "b.txt", b"No dogs.")) is None
    clock.advance(leases.LEASE_SECONDS)
    successor = leases.claim(job)
    importing.run(frozen)
    assert not queries.articles(tenant, "help")
    importing.run(successor)
    assert search(tenant, "When do you open?")


def test_an_import_that_keeps_killing_its_process_is_given_up(tenant):
    job = actions.upload(tenant, "help", "a.txt", b"We open at nine.")
    for _ in range(leases.MOST_ATTEMPTS):
        assert leases.claim(job)
        clock.advance(leases.LEASE_SECONDS)
    assert "died 3 times" in jobs.run_now(lambda: job).error


def test_starting_with_another_model_embeds_every_base_again(tenant, serve):
    actions.write_article(tenant, "help", "Hours", "We open at nine.")
    provider = serve({"/embeddings": '{"data": [{"embedding": [1, 2]}]}'})
    with override_settings(CONSTAL_EMBEDDING_MODEL=f"{provider.url}#tiny"), background():
        assert until(lambda: getattr(ask(tenant, "hours"), "value", None))["passages"]


def test_the_command_line_imports_and_searches(tmp_path, folder, serve):
    def asked(*lines):
        command = [*CONSTAL, "knowledge", "search", "--base", "help", "--jsonl"]
        return subprocess.run(command, env=environment(home), input="\n".join(lines), capture_output=True, text=True)

    home, site = tmp_path / "home", serve({"/": "<div id=app></div><script></script>"})
    (folder / "draft.txt").write_text(" ")
    imported = constal(home, "knowledge", "import", "--base", "help", folder)
    assert "3 articles in 4 passages" in imported.stdout and "draft.txt: It has no text." in imported.stderr
    failed = constal(home, "knowledge", "import", "--base", "help", site.url)
    assert failed.returncode == 1 and "JavaScript" in failed.stderr
    searched = asked('{"question": "PX77"}', '{"question": "thanks", "history": []}', '{"question": "a", "history": 3}')
    first, second = map(json.loads, searched.stdout.splitlines())
    assert (first["sources"][0], first["relevant"], second["relevant"]) == ("printing.md", True, False)
    assert searched.returncode == 1 and 'Line 3: "history"' in searched.stderr
