import asyncio
import subprocess
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection

from approvals import changes, queries
from constal import Context, agent
from constal.catalog import files
from constal.privacy import keys
from constal.privacy.models import Customer
from constal.tenants.models import AuditEntry
from runs import deploying, erasure
from runs.models import Effect, Episode, JournalEntry, Run, Session
from runs.sessions import SessionErased
from tests.runs.bank import payer, rule
from tests.runs.test_effects import slow
from tests.servers import until


def raw_database():
    """Read by another process, because closing the file here would drop this process's SQLite locks."""
    database = Path(settings.DATABASES["default"]["NAME"])
    return subprocess.run(["cat", *database.parent.glob(f"{database.name}*")], capture_output=True).stdout


def erase(h, customer):
    return erasure.erase_customer(h.tenant, keys.customer_id(h.tenant, customer))


def test_erasure_leaves_the_counts_and_the_audit_trail_but_no_key(banking, teller):
    h, _ = banking(model=teller, rules=[rule("ask_staff")])
    ann, waiting, bob = h.chat("ann"), h.chat("ann"), h.chat("bob")
    for chat, amount in ((ann, 5), (waiting, 6), (bob, 7)):
        chat.say(f"pay {amount}")
        chat.approve()
    ann.approve()
    wrapped = [bytes(Customer.of(h.tenant).get(id=ann.session.customer).wrapped_key)]
    wrapped += map(
        bytes, Session.of(h.tenant).filter(customer=ann.session.customer).values_list("wrapped_key", flat=True)
    )
    counted = [model.of(h.tenant).count() for model in (Session, Run, Episode, Effect, JournalEntry, AuditEntry)]

    assert erase(h, "ann") == erasure.Erased(sessions=2, runs_stopped=1)
    erasure.scrub()
    for chat in (ann, waiting):
        with pytest.raises(SessionErased):
            chat.say("hello")
    assert counted == [
        model.of(h.tenant).count() for model in (Session, Run, Episode, Effect, JournalEntry, AuditEntry)
    ]
    assert queries.counts(h.tenant)["approvals"] == 1
    bob.approve()
    assert bob.events[-1]["type"] == "receipt"
    if connection.vendor == "sqlite":
        assert [key in raw_database() for key in wrapped] == [False] * 3


def test_a_customer_can_come_back_to_nothing_and_their_dedupe_keys_stay_used(banking):
    h, bank = banking()
    entry = {"customer": "ann", "resource": "bank"}
    h.deploy(bindings={"own": {"scope": "customer", "entries": [entry]}})
    first = h.start(payer, {"key": "invoice-7"}, customer="ann")
    erase(h, "ann")
    assert h.start(payer, {"key": "invoice-7"}, customer="ann").output.startswith("Denied")
    assert (h.start(payer, {}, customer="ann").output, len(bank.payments)) == (2, 2)
    assert '"ann"' not in files.as_toml(deploying.current(h.tenant))
    with pytest.raises(SessionErased):
        _ = first.facts


def test_erasing_during_a_run_stops_it_cleanly(harness, caplog):
    log = []

    @agent(id="slow", version="1")
    async def slow_agent(_, ctx: Context):
        async def work(token):
            log.append("started")
            try:
                await asyncio.sleep(60)
            finally:
                log.append("stopped")

        await ctx.step("work", work)

    h = harness()
    run = h.start(slow_agent, customer="ann", settle=False)
    until(lambda: log)
    erase(h, "ann")
    h.settle()
    assert (run.status, log, caplog.text) == ("cancelled", ["started", "stopped"], "")


@pytest.mark.parametrize(("fault", "status"), [(None, "done"), ("drop", "unknown")])
def test_a_write_in_flight_at_erasure_is_reported_and_keeps_its_outcome(banking, fault, status):
    h, bank = banking()
    bank.faults.append(fault)
    release = slow(bank, "non-idempotent")
    h.start(payer, {"effect": "non-idempotent"}, customer="ann", settle=False)
    until(lambda: bank.writes)
    assert erase(h, "ann").writes_unknown == 1
    release.set()
    h.settle()
    assert (Effect.of(h.tenant).get().status, len(bank.writes)) == (status, 1)


def test_retention_erases_only_what_is_old_and_finished(banking, teller):
    h, _ = banking(model=teller, rules=[rule("ask_staff", timeout=90 * 86400)])
    changes.edit(h.member(), ["privacy"], {"retention_days": 30, "visitor_retention_days": 2})
    old, returning, waiting, visitor = h.chat("a"), h.chat("b"), h.chat("c"), h.chat()
    for chat in (old, returning, visitor):
        chat.say("hello")
    waiting.say("pay 5")
    waiting.approve()

    wrapped = bytes(Session.of(h.tenant).get(id=old.session_id).wrapped_key)

    def kept():
        return set(Session.of(h.tenant).filter(erased_at=None).values_list("id", flat=True))

    h.advance(3600)
    h.advance(20 * 86400)
    until(lambda: visitor.session_id not in kept())
    returning.say("hello")
    h.advance(11 * 86400)
    until(lambda: old.session_id not in kept())
    assert kept() == {returning.session_id, waiting.session_id}
    if connection.vendor == "sqlite":
        until(lambda: wrapped not in raw_database())
