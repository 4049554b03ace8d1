"""The queue of imports. One import of a base runs at a time, under a lease that every write checks."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet

from constal.knowledge import passages
from constal.knowledge.models import Import, Source
from constal.lib import clock
from constal.lib.errors import NotFound

LEASE_SECONDS = 60
MOST_ATTEMPTS = 3
KEPT_IMPORTS = 10
OPEN = (Import.Status.QUEUED, Import.Status.RUNNING)
_PROGRESS_SECONDS = 0.5

logger = logging.getLogger(__name__)
Watcher = Callable[[str, int, int], None]
"""Is told the stage, and how much of it is done out of how much."""


class Lost(Exception):
    """The import was removed, or another process has taken it over."""


def enqueue(tenant: str, base: int, source: Source | None) -> Import:
    """The caller holds the base's lock. An import that is still waiting will do."""
    if source:
        source.refresh_at = clock.after(source.refresh_hours * 3600) if source.refresh_hours else None
        source.save(update_fields=["refresh_at"])
    same = Import.of(tenant).filter(base_id=base, source=source)
    old = same.exclude(status__in=OPEN).order_by("-id").values_list("id", flat=True)[KEPT_IMPORTS:]
    same.filter(id__in=list(old)).delete()
    waiting = same.filter(status=Import.Status.QUEUED).first()
    return waiting or Import.unscoped.create(tenant_id=tenant, base_id=base, source=source)


def claimable() -> QuerySet[Import]:
    now = clock.now()
    busy = Import.unscoped.filter(status=Import.Status.RUNNING, lease_until__gt=now).values("base")
    return Import.unscoped.filter(status__in=OPEN).exclude(base__in=busy).defer("report").order_by("id")


@transaction.atomic
def claim(job: Import) -> "Lease | None":
    try:
        passages.lock(job.tenant_id, job.base_id)
    except NotFound:
        return None
    current = claimable().filter(pk=job.pk).first()
    if current is None:
        return None
    # Whoever let a lease on this base lapse may yet wake up, and must not write beside the new holder.
    lapsed = Import.of(job.tenant_id).filter(base_id=job.base_id, status=Import.Status.RUNNING)
    lapsed.update(status=Import.Status.QUEUED)
    current.status, current.lease_until = Import.Status.RUNNING, clock.after(LEASE_SECONDS)
    current.attempt += 1
    current.save(update_fields=["status", "lease_until", "attempt"])
    return Lease(current)


class Lease:
    def __init__(self, job: Import) -> None:
        self.job = job
        self.watcher: Watcher = lambda *_: None
        self._held = Import.of(job.tenant_id).filter(pk=job.pk, status=Import.Status.RUNNING, attempt=job.attempt)
        self._told = ("", 0.0)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with transaction.atomic():
            try:
                passages.lock(self.job.tenant_id, self.job.base_id)
            except NotFound:
                raise Lost from None
            self._update(lease_until=clock.after(LEASE_SECONDS))
            yield

    def progress(self, stage: str, done: int, total: int) -> None:
        self.watcher(stage, done, total)
        if stage != self._told[0] or time.monotonic() > self._told[1] + _PROGRESS_SECONDS:
            self._told = stage, time.monotonic()
            self._update(stage=stage, done=done, total=total)

    def finish(self, error: str = "", **results: Any) -> None:
        status = Import.Status.FAILED if error else Import.Status.DONE
        self._update(status=status, error=error, stage="", done=0, total=0, finished_at=clock.now(), **results)

    def give_back(self) -> None:
        """For an orderly stop, which does not count as an attempt."""
        self._update(status=Import.Status.QUEUED, attempt=self.job.attempt - 1, stage="", done=0, total=0)

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """One large file can take longer to read than the lease lasts."""
        ended = threading.Event()
        thread = threading.Thread(target=self._renew, args=[ended], name="constal-import-lease", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _renew(self, ended: threading.Event) -> None:
        while not ended.wait(LEASE_SECONDS / 4):
            try:
                self._update(lease_until=clock.after(LEASE_SECONDS))
            except Lost:
                return
            except DatabaseError as error:
                logger.warning("Import %s could not renew its lease (%s).", self.job.pk, type(error).__name__)
            finally:
                connection.close()

    @transaction.atomic
    def _update(self, **fields: Any) -> None:
        if not self._held.update(**fields):
            raise Lost
