"""Putting runs in line. Every function needs the session's lock."""

from dataclasses import dataclass

from constal.lib import ids
from constal.sdk.values import Json
from runs import store, wakeups
from runs.sessions import OpenSession


@dataclass(frozen=True)
class Job:
    """What a run executes, and where it waits."""

    deployment: int
    queue: int
    agent: str
    version: str


def create(
    session: OpenSession,
    job: Job,
    request: Json,
    *,
    run_id: str | None = None,
    parent: str | None = None,
    origin: str | None = None,
    retry_of: str | None = None,
    first: bool = False,
) -> str:
    """`request` holds the "input" and, for a message, the position that it is "answering".

    `first` says that the session is new, so no other run can be ahead. The run keeps the claims that it began with, so
    that its bindings and identity-bound arguments cannot shift under a write.
    """
    run_id = run_id or ids.new("run")
    ready = first or parent is not None
    store.insert_run(
        id=run_id,
        tenant_id=session.tenant,
        session_id=session.id,
        parent_id=parent,
        retry_of_id=retry_of,
        origin=origin or run_id,
        deployment_id=job.deployment,
        queue_id=job.queue,
        agent=job.agent,
        version=job.version,
        status="queued" if ready else "behind",
        sealed_input=session.key.seal({"claims": session.principal.claims, **request}, f"{run_id}:input"),
    )
    if ready or store.advance_session(session.id):
        wakeups.work_queued()
    return run_id


def advance(session: OpenSession) -> None:
    if store.advance_session(session.id):
        wakeups.work_queued()


def requeue(session: OpenSession, run: str, status: str) -> None:
    """Put a run back in line if it has this status."""
    if store.requeue(run, status):
        store.advance_session(session.id)
        wakeups.work_queued()
