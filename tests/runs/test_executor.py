import asyncio
import threading
from contextlib import contextmanager

import pytest

from constal import Context, agent
from constal.lib import clock
from constal.lib.errors import Busy
from runs import queues, store
from runs.engine.executor import Executor
from runs.engine.writer import Writer
from runs.models import Run, Session
from tests.servers import until


@contextmanager
def second_executor(h, **options):
    executor = Executor(h.agents, options.pop("scope", queues.Scope(h.tenant)), **options)
    executor.start()
    try:
        yield executor
    finally:
        executor.stop()


def tracked(log, work):
    @agent(id="tracked", version="1")
    async def run(n, ctx: Context):
        async def step(token):
            log.append(n)
            await work()
            log.append(-n)

        await ctx.step("work", step)
        await ctx.commit({"n": n})

    return run


def test_a_call_slower_than_the_lease_is_not_dispatched_again(harness, monkeypatch):
    monkeypatch.setattr("django.conf.settings.CONSTAL_LEASE_SECONDS", 1.5)
    log, h = [], harness()
    with second_executor(h):
        h.start(tracked(log, lambda: asyncio.sleep(3.5)), 1)
    assert log == [1, -1]


def test_an_executor_that_lost_its_claim_writes_nothing_more(harness):
    log, frozen, h = [], threading.Event(), harness()

    async def freeze_once():
        if len(log) == 1:
            frozen.wait(20)

    run = h.start(tracked(log, freeze_once), 1, settle=False)
    until(lambda: log)
    clock.advance(60)
    with second_executor(h):
        until(lambda: run.status == "completed")
    frozen.set()
    h.settle()
    assert (run.facts, len(run.entries("step"))) == ([{"n": 1}], 1)


def test_a_run_that_keeps_killing_its_worker_is_parked(harness):
    log, h = [], harness()
    run = h.start(tracked(log, lambda: asyncio.sleep(60)), 1, settle=False)
    for crash in range(1, 11):
        until(lambda crash=crash: len(log) == crash)
        h.restart()
    h.settle()
    assert run.status == "parked" and "stopped 10 times" in run.error


def test_one_bad_change_does_not_fail_its_batch(tenant):
    async def batch():
        writer, gate = Writer(), threading.Event()
        writer.submit(gate.wait)
        changes = [lambda: store.count_in_queue(0, "queued"), lambda: store.lock_session("absent"), lambda: 7]
        futures = [writer.submit(change) for change in changes]
        gate.set()
        results = await asyncio.gather(*futures, return_exceptions=True)
        await writer.close()
        return results

    first, bad, last = asyncio.run(batch())
    assert (first, type(bad), last) == (0, IndexError, 7)


def test_one_unreadable_run_does_not_strand_those_claimed_with_it(harness):
    @agent(id="napper", version="1")
    async def napper(_, ctx: Context):
        await ctx.sleep(60)

    h = harness()
    runs = [h.start(napper) for _ in range(3)]
    Session.of(h.tenant).filter(id=runs[1].session_id).update(wrapped_key=b"0" * 60)
    for run in runs:
        Run.of(h.tenant).filter(id=run.id).update(status="queued")
    h.settle()
    assert [run.status for run in runs] == ["suspended", "parked", "suspended"]
    h.advance(61)
    assert [run.status for run in runs] == ["completed", "parked", "completed"]


def queued(harness, **limits):
    return harness(manifest={"queues": {"slow": limits}}, queue="slow")


def test_a_queues_concurrency_holds_across_executors(harness):
    log, h = [], queued(harness, concurrency=2)
    worker = tracked(log, lambda: asyncio.sleep(0.1))
    with second_executor(h):
        for n in range(1, 9):
            h.start(worker, n, settle=False)
        h.settle()
    assert max(sum(1 if n > 0 else -1 for n in log[:end]) for end in range(len(log))) == 2


def test_a_queues_rate_holds_across_executors(harness):
    log, h = [], queued(harness, rate=3, period=3600)
    worker = tracked(log, lambda: asyncio.sleep(0))
    with second_executor(h):
        runs = [h.start(worker, n, settle=False) for n in range(1, 8)]
        for allowed in (3, 6, 7):
            until(lambda allowed=allowed: sum(run.status == "completed" for run in runs) >= allowed)
            assert sum(run.status == "queued" for run in runs) == 7 - allowed
            clock.advance(3601)


def test_a_full_queue_refuses_new_events_and_keeps_the_rest(harness):
    log, release, h = [], threading.Event(), queued(harness, concurrency=1, backlog=2)
    worker = tracked(log, lambda: asyncio.to_thread(release.wait, 20))
    runs = [h.start(worker, 1, settle=False)]
    until(lambda: log)
    runs += [h.start(worker, n, event_id=str(n), settle=False) for n in (2, 3)]
    with pytest.raises(Busy):
        h.start(worker, 4, settle=False)
    assert h.start(worker, 3, event_id="3", settle=False).id == runs[2].id
    release.set()
    h.settle()
    assert [run.status for run in runs] == ["completed"] * 3


def test_a_tenant_with_a_long_backlog_does_not_starve_another(harness):
    log = []
    worker = tracked(log, lambda: asyncio.sleep(0))
    busy, quiet = (harness(manifest={"queues": {"shared": {}}}, queue="shared") for _ in range(2))
    for h in (busy, quiet):
        h._executor.stop()
    for n in range(1, 61):
        busy.start(worker, n, settle=False)
    last = quiet.start(worker, 99, settle=False)
    with second_executor(busy, scope=queues.Scope(queues=("shared",)), capacity=4):
        until(lambda: last.status == "completed")
    assert 99 in log[:4]
