"""What an operator can do to a run. Each acts on the run's children too."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from django.db import transaction

from constal.catalog import pinned
from constal.lib.errors import Conflict, NotFound
from constal.tenants.actions import audit
from constal.tenants.models import Member
from runs import endings, ledger, scheduling, sessions
from runs.models import Run
from runs.sessions import OpenSession

Status = Run.Status


@contextmanager
def _acting(tenant: str, run_id: str, action: str, by: Member | None) -> Iterator[tuple[OpenSession, Run]]:
    run = Run.of(tenant).filter(id=run_id).first()
    if run is None:
        raise NotFound("There is no such run.")
    session = sessions.load(tenant, run.session_id)
    with transaction.atomic():
        session.lock()
        yield session, Run.unscoped.select_for_update(no_key=True).get(id=run_id)
        audit(tenant, by, f"run.{action}", run_id)


def _family(run: Run) -> Iterator[Run]:
    if run.status in Run.ENDED:
        raise Conflict(f"This run has already ended ({run.status}).")
    yield run
    children = Run.of(run.tenant_id).filter(session_id=run.session_id, parent=run).exclude(status__in=Run.ENDED)
    for child in children.select_for_update(no_key=True):
        yield from _family(child)


def pause(tenant: str, run_id: str, by: Member | None = None) -> None:
    """A call in flight finishes and is recorded first. Deadlines keep running."""
    with _acting(tenant, run_id, "paused", by) as (session, run):
        for member in list(_family(run)):
            if member.status == Status.RUNNING:
                Run.unscoped.filter(id=member.id).update(pausing=True)
            elif member.status != Status.PARKED:
                endings.set_aside(session, member.id, Status.PAUSED)


def resume(tenant: str, run_id: str, by: Member | None = None) -> None:
    """Let a paused or parked run try to go on."""
    with _acting(tenant, run_id, "resumed", by) as (session, run):
        for member in list(_family(run)):
            _resume(session, member)


def _resume(session: OpenSession, run: Run) -> None:
    Run.unscoped.filter(id=run.id).update(pausing=False, lapses=0, sealed_result=None)
    if run.status in (Status.PAUSED, Status.PARKED):
        scheduling.requeue(session, run.id, run.status)


def cancel(tenant: str, run_id: str, by: Member | None = None) -> None:
    """Running code gets CancelledError. A write already sent still has its outcome recorded."""
    with _acting(tenant, run_id, "cancelled", by) as (session, run):
        _cancel(session, next(_family(run)))
        if run.parent_id is None:
            ledger.notify(session, "Our team has stopped the assistant's work on this request.")


def _cancel(session: OpenSession, run: Run) -> None:
    result = {"error": "Failed", "reason": "The run was cancelled."}
    endings.end(session, run.id, Status.CANCELLED, result, child=run.parent_id is not None)


def _current_job(run: Run, version: str | None) -> scheduling.Job:
    deployment = pinned.active(run.tenant_id, pinned.load(run.deployment_id).name)
    job = scheduling.Job(deployment.id, run.queue_id, run.agent, run.version)
    return replace(job, version=version) if version else job


def move(tenant: str, run_id: str, version: str, by: Member | None = None) -> None:
    """Pin a run that is not executing to another version, and to its deployment's current revision.

    It replays its journal under the new code, and parks again if that code takes other steps.
    """
    with _acting(tenant, run_id, "moved", by) as (session, run):
        if run.status not in (Status.PARKED, Status.PAUSED, Status.SUSPENDED):
            raise Conflict("Only a parked, paused or suspended run can be moved. Pause it first.")
        job = _current_job(run, version)
        Run.unscoped.filter(id=run.id).update(version=job.version, deployment_id=job.deployment)
        if run.status == Status.PARKED:
            _resume(session, run)


def retry(tenant: str, run_id: str, version: str | None = None, by: Member | None = None) -> str:
    """Start a linked run that reuses the completed steps and effects of a failed, cancelled or parked one."""
    with _acting(tenant, run_id, "retried", by) as (session, run):
        if existing := Run.of(tenant).filter(retry_of=run).first():
            return existing.id
        if run.parent_id is not None:
            raise Conflict("A child is retried by retrying its parent.")
        if run.status == Status.PARKED:
            _cancel(session, run)
        elif run.status not in (Status.FAILED, Status.CANCELLED):
            raise Conflict("Only a failed, cancelled or parked run can be retried.")
        request = session.key.open(run.sealed_input, f"{run.id}:input")
        return scheduling.create(session, _current_job(run, version), request, origin=run.origin, retry_of=run.id)
