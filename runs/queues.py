"""Admitting runs to named queues, and claiming them within each queue's limits."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from django.conf import settings

from constal.catalog.actions import DIRECT_QUEUE
from constal.catalog.models import Queue
from constal.lib import clock
from constal.lib.errors import Busy
from runs import store

_unchecked: dict[int, int] = {}
limited: set[int] = set()
"""The queues that this process has seen with limits, where one run's leaving makes room for the next."""


@dataclass(frozen=True)
class Scope:
    """Which runs an executor takes. With a session, only that session's direct runs."""

    tenant: str | None = None
    session: str | None = None
    queues: tuple[str, ...] = ()

    def includes(self, tenant: str, queue: str) -> bool:
        named = queue in self.queues if self.queues else (queue == DIRECT_QUEUE) == (self.session is not None)
        return named and self.tenant in (None, tenant)


@lru_cache(maxsize=4096)
def find(tenant: str, name: str) -> int:
    return Queue.of(tenant).get(name=name).id


def admit(queue: int) -> None:
    """Counting takes time in proportion to the backlog, so it is done more often as the queue fills."""
    if _unchecked.get(queue, 0) > 0:
        _unchecked[queue] -= 1
        return
    room = Queue.unscoped.get(id=queue).backlog - store.count_in_queue(queue, "queued")
    if room <= 0:
        raise Busy("Too much work is waiting. Try again shortly.")
    _unchecked[queue] = min(room // 32, 500)


def lease_end() -> datetime:
    return clock.after(settings.CONSTAL_LEASE_SECONDS)


def claim(scope: Scope, room: int) -> list[store.RunRow]:
    """Share the room equally between the tenants that have work, then between each one's queues."""
    tenants: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    due = store.due_queues()
    random.shuffle(due)
    for queue, tenant, name, has_limits in due:
        if scope.includes(tenant, name):
            tenants[tenant].append((queue, has_limits))
    claimed: list[store.RunRow] = []
    for served, queues in enumerate(random.sample(list(tenants.values()), len(tenants))):
        goal = len(claimed) + math.ceil((room - len(claimed)) / (len(tenants) - served))
        for done, (queue, has_limits) in enumerate(queues):
            if share := math.ceil((goal - len(claimed)) / (len(queues) - done)):
                claimed += (
                    _claim_limited(queue, share)
                    if has_limits
                    else store.claim(queue, scope.session, share, lease_end())
                )
    return claimed


def _claim_limited(queue_id: int, room: int) -> list[store.RunRow]:
    """The queue's row lock makes its limits hold across workers."""
    limited.add(queue_id)
    queue = Queue.unscoped.select_for_update(no_key=True, skip_locked=True).filter(id=queue_id).first()
    if queue is None:
        return []
    now = clock.now().timestamp()
    recent = [claim for claim in queue.recent if claim[0] > now - queue.period]
    if queue.concurrency:
        room = min(room, queue.concurrency - store.count_in_queue(queue_id, "running"))
    if queue.rate:
        room = min(room, queue.rate - sum(count for _, count in recent))
    claimed = store.claim(queue_id, None, room, lease_end()) if room > 0 else []
    if queue.rate and claimed:
        Queue.unscoped.filter(id=queue_id).update(recent=[*recent, [now, len(claimed)]])
    return claimed
