import asyncio
import os
import threading
import time

import psycopg
import pytest
from django.conf import settings
from django.db import IntegrityError, OperationalError, connection, transaction

from constal import agent
from constal.tenants.actions import audit
from constal.tenants.models import AuditEntry
from runs import store
from runs.engine.writer import Writer
from tests.servers import until


def write(*changes, meanwhile=lambda: None):
    """Submit the changes as one batch, and return their results."""

    async def main():
        writer, started, full = Writer(), threading.Event(), threading.Event()
        writer.submit(lambda: (started.set(), full.wait(30)))
        started.wait(30)
        futures = [writer.submit(change) for change in changes]
        full.set()
        try:
            await asyncio.to_thread(meanwhile)
            return await asyncio.gather(*futures, return_exceptions=True)
        finally:
            await writer.close()

    return asyncio.run(main())


def stored(tenant):
    return AuditEntry.of(tenant).count()


def test_a_commit_whose_answer_is_lost_is_not_made_again(tenant):
    def lose_the_answer():
        raise OperationalError

    results = write(lambda: audit(tenant, None, "written", ""), lambda: transaction.on_commit(lose_the_answer))
    assert [type(result) for result in results] == [OperationalError] * 2
    assert stored(tenant) == 1


def test_a_change_that_only_the_commit_refuses_does_not_fail_its_batch(tenant):
    good, bad = write(lambda: audit(tenant, None, "written", ""), lambda: audit("no-such-tenant", None, "written", ""))
    assert (good, type(bad)) == (None, IntegrityError)
    assert stored(tenant) == 1


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no row locks.")
def test_a_batch_holds_no_locks_while_one_of_its_changes_waits_for_one(tenant):
    def release_once_the_first_is_stored():
        with rival:
            until(lambda: rival.execute(f"SELECT 1 FROM {table} WHERE tenant_id = %s", [tenant]).fetchall())
            time.sleep(0.3)  # Longer than a batch would wait.

    table = AuditEntry._meta.db_table
    rival = psycopg.connect(os.environ["CONSTAL_DATABASE_URL"])
    rival.execute("SELECT pg_advisory_xact_lock(1)")
    results = write(
        lambda: audit(tenant, None, "written", ""),
        lambda: bool(connection.cursor().execute("SELECT pg_advisory_xact_lock(1)")),
        meanwhile=release_once_the_first_is_stored,
    )
    assert results == [None, True]


def test_an_executor_keeps_its_leases_however_far_behind_its_writer_is(harness, monkeypatch):
    """Each commit here outlasts a batch, and all of them together outlast several renewals."""
    order, fence, renew = [], store.fence, store.renew
    monkeypatch.setattr(settings, "CONSTAL_LEASE_SECONDS", 2)
    monkeypatch.setattr(store, "fence", lambda *lease: (order.append("commit"), time.sleep(0.21), fence(*lease))[-1])
    monkeypatch.setattr(store, "renew", lambda *leases: (order.append("renewal"), renew(*leases)))

    @agent(id="brief", version="1")
    async def brief(_, ctx):
        pass

    h = harness(brief)
    with transaction.atomic():
        runs = [h.start(brief, settle=False) for _ in range(10)]
    h.settle()
    assert {run.status for run in runs} == {"completed"}
    assert order[order.index("commit") : -1].count("renewal") >= 2


def test_an_executor_claims_nothing_more_while_its_writer_is_behind(harness, monkeypatch):
    order, fence, claim = [], store.fence, store.claim
    monkeypatch.setattr(settings, "CONSTAL_LEASE_SECONDS", 2)
    monkeypatch.setattr(store, "fence", lambda *lease: (order.append("commit"), time.sleep(0.21), fence(*lease))[-1])
    monkeypatch.setattr(store, "claim", lambda *where: (order.append("claim"), claim(*where))[-1])

    @agent(id="busy", version="1")
    async def busy(commits, ctx):
        for n in range(commits):
            await ctx.commit({"n": n})

    h = harness(busy)
    with transaction.atomic():
        for _ in range(3):
            h.start(busy, 2, settle=False)
    until(lambda: "commit" in order)
    late = h.start(busy, 0)
    assert late.status == "completed"
    assert order[: order.index("claim", 1)].count("commit") >= 7
