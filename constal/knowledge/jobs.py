"""Running imports: on a background thread, which also refreshes sites when they are due, or in the foreground."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection, transaction

from constal.knowledge import importing, leases, passages, queries
from constal.knowledge.models import Import, Source
from constal.lib import clock

POLL_SECONDS = 1.0

logger = logging.getLogger(__name__)
_running: list[tuple[threading.Thread, threading.Event]] = []


class _Stopping(BaseException):
    pass


def start() -> None:
    stopping = threading.Event()
    thread = threading.Thread(target=_work, args=[stopping], name="constal-imports", daemon=True)
    _running.append((thread, stopping))
    thread.start()


def stop() -> None:
    """An import in progress goes back to the queue. If it is slow to notice, its lease lapses instead."""
    thread, stopping = _running.pop()
    stopping.set()
    thread.join(5)


def run_now(queue: Callable[[], Import], watcher: leases.Watcher = lambda *_: None) -> Import:
    """Run the import that `queue` makes on this thread, after any other of its base, and return it finished."""
    with transaction.atomic():  # Or a server's thread could claim it first.
        job = queue()
        lease = leases.claim(job)
    while job.status in leases.OPEN:
        if lease := lease or leases.claim(job):
            lease.watcher = watcher
            importing.run(lease)
        else:
            watcher(job.stage or "waiting", job.done, job.total)
            time.sleep(POLL_SECONDS)
        job, lease = queries.get_import(job.tenant_id, job.pk), None
    return job


def _work(stopping: threading.Event) -> None:
    model_checked = failing = False
    while not stopping.is_set():
        worked = False
        try:
            _queue_due_sites()
            worked = _run_next(stopping)
            if not model_checked:
                # Only once, or processes with different models would undo each other's work for ever.
                _queue_bases_of_other_models()
                model_checked = True
            failing = False
        except Exception as error:
            if not failing:
                logger.warning("Imports cannot run (%s). Trying again.", type(error).__name__)
            failing = True
        finally:
            connection.close()
        stopping.wait(0 if worked else POLL_SECONDS)


def _run_next(stopping: threading.Event) -> bool:
    def watch(stage: str, *_: int) -> None:
        if stopping.is_set() and stage != "storing":
            raise _Stopping

    job = leases.claimable().first()
    lease = leases.claim(job) if job else None
    if lease:
        lease.watcher = watch
        try:
            importing.run(lease)
        except _Stopping:
            lease.give_back()
    return lease is not None


def _queue_due_sites() -> None:
    due = Source.unscoped.filter(refresh_at__lte=clock.now()).defer("content")
    for pk, tenant, base in list(due.values_list("pk", "tenant", "base")):
        with transaction.atomic():
            passages.lock(tenant, base)
            if source := due.filter(pk=pk).first():
                leases.enqueue(tenant, base, source)


def _queue_bases_of_other_models() -> None:
    for tenant, base in list(passages.of_other_models().values_list("tenant", "article__source__base").distinct()):
        with transaction.atomic():
            passages.lock(tenant, base)
            leases.enqueue(tenant, base, None)
