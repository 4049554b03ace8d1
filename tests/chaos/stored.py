"""Reading what the cluster stored."""

import json
import time

from runs import effects, endings, ledger, sessions
from runs.models import Effect, LedgerEntry, Run, Session, Wait
from tests.chaos.callers import persist, tries
from tests.chaos.checks import Stored
from tests.chaos.stage import TENANT


def unfinished():
    runs = Run.of(TENANT).exclude(status__in=Run.ENDED).values_list("id", "status")
    waits = Wait.of(TENANT).filter(status="open").values_list("id", "kind")
    writes = Effect.of(TENANT).filter(status__in=["intended", "unknown"]).values_list("id", "status")
    return [f"{name} ({state})" for rows in (runs, waits, writes) for name, state in rows]


def wait_for_room(most=60):
    """Keeps a slow machine's backlog short enough for callers to wait out."""
    active = Run.of(TENANT).filter(status__in=[Run.Status.QUEUED, Run.Status.RUNNING])
    for _ in tries("room for more runs"):
        if persist(active.count) <= most:
            return


def wait_for_quiet(patience=45):
    """Return when everything has ended, or when no less has been left for `patience` seconds."""
    fewest, deadline = float("inf"), 0
    while (left := len(persist(unfinished))) and (left < fewest or time.monotonic() < deadline):
        if left < fewest:
            fewest, deadline = left, time.monotonic() + patience
        time.sleep(0.2)


def read():
    opened = {session: sessions.load(TENANT, session) for session in Session.of(TENANT).values_list("id", flat=True)}
    stored = Stored(unfinished=unfinished())
    for run in Run.of(TENANT).filter(parent=None, status=Run.Status.COMPLETED):
        if text := endings.result_of(opened[run.session_id], run)["output"]:
            output = json.loads(text)
            stored.outputs[output["ref"]].append(output)
    for run in Run.of(TENANT).filter(status__in=[Run.Status.FAILED, Run.Status.PARKED]):
        stored.unfinished.append(f"{run.id} ({run.status}): {endings.result_of(opened[run.session_id], run)}")
    for entry in LedgerEntry.of(TENANT).filter(kind__in=["fact", "message", "receipt"]):
        data = opened[entry.session_id].key.open(entry.sealed, ledger.place(entry.seq))
        stored.entries[_subject(entry.kind, data)] += 1
    for effect, session in Effect.of(TENANT).values_list("id", "session_id"):
        record = effects.load(opened[session], effect)
        stored.effects.append((record.call["arguments"]["ref"], record.status))
    return stored


def _subject(kind, data):
    if kind == "message":
        return data["role"], json.loads(data["text"])["ref"]
    return kind, data["began"] if kind == "fact" else data["arguments"]["ref"]
