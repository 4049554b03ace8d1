"""What is done to the cluster's processes: one fault at a time, from a deck that is shuffled when it runs out."""

import math
import random
import signal
import time
from collections import Counter
from contextlib import suppress

from tests.chaos.stage import LEASE_SECONDS
from tests.cluster.rig import terminate

_STARTS = 20


class Faults:
    def __init__(self, cluster, seed):
        self._cluster, self._dice = cluster, random.Random(f"{seed} faults")
        self._freezes, self._hand = [], []
        self.counts, self.failed_starts = Counter(), 0
        self._deck = {
            "worker killed": lambda: self._replace(cluster.workers, lambda worker: worker.kill()),
            "worker frozen": self._freeze_worker,
            "worker drained": lambda: self._replace(cluster.workers, terminate),
            "web process killed": lambda: self._replace(cluster.webs, lambda web: web.kill()),
            "Redis flushed": cluster.redis.client.flushall,
            "Redis killed": lambda: self._restart(cluster.redis.close, cluster.redis.start),
            "PostgreSQL crashed": lambda: self._restart(cluster.postgres.stop, cluster.postgres.start),
            "connections cut": self._cut_connections,
        }

    @property
    def kinds(self):
        return len(self._deck)

    def strike(self):
        """Deal the next fault, and return once every process is running again."""
        self._hand = self._hand or self._dice.sample(list(self._deck), self.kinds)
        name = self._hand.pop()
        self._deck[name]()
        self.counts[name] += 1
        for process in self._cluster.webs + self._cluster.workers:
            assert process.process.poll() is None, f"It exited by itself:\n{process.log[-8000:]}"

    def thawed_by(self, moment):
        return max((thawed for frozen, thawed in list(self._freezes) if frozen < moment), default=0)

    def _replace(self, processes, stop):
        process = self._dice.choice(processes)
        stop(process)
        self._start(process)

    def _freeze_worker(self):
        worker = self._dice.choice(self._cluster.workers)
        self._freezes.append(freeze := [time.time(), math.inf])
        worker.send(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS * self._dice.uniform(1.2, 2))
        worker.send(signal.SIGCONT)
        freeze[1] = time.time()

    def _restart(self, stop, start):
        stop()
        time.sleep(self._dice.uniform(0, 1))
        start()

    def _cut_connections(self):
        """Several times over, so that some cuts fall between a COMMIT and its answer."""
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        for _ in range(3):
            self._cluster.query(f"SELECT pg_terminate_backend(pid) {others}")
            time.sleep(0.2)

    def _start(self, process):
        """As a supervisor would, try again if it does not come up."""
        for _ in range(_STARTS - 1):
            process.start()
            with suppress(AssertionError):
                return process.wait_until_ready()
            process.kill()
            self.failed_starts += 1
        process.start()
        return process.wait_until_ready()
