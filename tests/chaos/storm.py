"""Load, faults and staff all at once, then the verdict."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from runs.cluster import Waker
from tests.chaos import checks, errands, stored
from tests.chaos.approver import Approver
from tests.chaos.callers import Callers, GaveUp, persist
from tests.chaos.faults import Faults

_CALLERS = 120
_ROUND = 80


def run(cluster, service, runs, seed, rate):
    for _ in range(2):
        cluster.add_web()
        cluster.add_worker()
    cluster.wait_until_ready()
    Waker().start()
    visits, callers, faults = errands.plan(runs, seed), Callers(cluster.webs, service), Faults(cluster, seed)
    approver = Approver(service, faults.thawed_by)
    quiet, began = threading.Event(), time.monotonic()
    with ThreadPoolExecutor(2 + _CALLERS) as threads:
        try:
            approving = threads.submit(approver.work, quiet)
            calls = _play(visits, _Sender(callers, threads, rate), faults, threads)
            abandoned = [reason for call in calls if (reason := _why_abandoned(call))]
            stored.wait_for_quiet()
        finally:
            quiet.set()
        approving.result()
    seconds = round(time.monotonic() - began)
    evidence = checks.Evidence(visits, callers.told, service.applied, persist(stored.read))
    found = checks.violations(evidence) | ({"caller_gave_up": abandoned} if abandoned else {})
    return {
        "runs": runs,
        "seed": seed,
        "seconds": seconds,
        "process faults": dict(faults.counts),
        "failed starts": faults.failed_starts,
        "service faults": dict(service.faults),
        "outcomes": _outcomes(evidence) | callers.counts | approver.counts | _replays(cluster),
        "violations": found,
    }


def _play(visits, sender, faults, threads):
    """A fault strikes in the middle of each round of visits, so a slow machine meets as many as a fast one."""
    size = max(min(len(visits) // faults.kinds, _ROUND), 1)
    for start in range(0, len(visits), size):
        some = visits[start : start + size]
        sender.send(some[: size // 2])
        striking = threads.submit(faults.strike)
        sender.send(some[size // 2 :])
        striking.result()
    return sender.calls


class _Sender:
    def __init__(self, callers, threads, rate):
        self._callers, self._threads, self._rate = callers, threads, rate
        self._room, self.calls = threading.Semaphore(_CALLERS), []

    def send(self, visits):
        """At most `rate` errands a second, and more slowly while the cluster has much to do."""
        stored.wait_for_room()
        for visit in visits:
            self._call(self._callers.visit, visit)
            for errand in visit.errands:
                for rival in range(len(errand.answers)):
                    self._call(self._callers.answer, errand, rival)
            time.sleep(len(visit.errands) / self._rate)

    def _call(self, *task):
        self._room.acquire()
        self.calls.append(self._threads.submit(*task))
        self.calls[-1].add_done_callback(lambda _: self._room.release())


def _why_abandoned(call):
    try:
        call.result()
    except GaveUp as error:
        return str(error)
    return None


def _outcomes(evidence):
    races = Counter(any(accepted.values()) for accepted in evidence.told.answers.values())
    return {
        "events acknowledged": len(evidence.told.acknowledged),
        "of them in conversations": sum(visit.conversation for visit, _ in evidence.errands()),
        "writes applied": sum(map(len, evidence.applied.values())),
        "writes reported as failed or declined": sum(given is None for _, given in evidence.reports()),
        "races won by an answer": races[True],
        "races won by the timeout": races[False],
    }


def _replays(cluster):
    """How often the faults reached the engine's rarer paths."""
    logs = "".join(worker.log for worker in cluster.workers)
    return {"runs replayed after a failed commit": logs.count("will be replayed")}
