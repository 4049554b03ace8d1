"""Starting, reading and controlling runs."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from django.db import transaction
from ninja import Header, Router, Status
from pydantic import BaseModel, Field

from approvals.actions import require
from approvals.sight import SeenRun, Sight
from constal.api.access import KeyRequest, needs, require_customer, sees
from constal.api.shapes import AfterId, AfterNumber, Customer, Given, Named, Page
from constal.catalog import pinned
from constal.catalog.manifest import Name
from constal.lib import canonical, schemas
from constal.lib.errors import Conflict, Invalid, NotFound
from constal.sdk.values import Principal
from constal.tenants.actions import audit
from constal.tenants.models import ApiKey, Role
from runs import controls, deploying, events, queries, registry
from runs.models import Run
from runs.queries import OpenRun

router = Router(tags=["runs"])
READ, WRITE = needs("runs:read"), needs("runs:write")
Version = Annotated[str, Field(pattern=r"^[^\p{C}]{1,64}$")]
IdempotencyKey = Annotated[str, Header(alias="Idempotency-Key", min_length=1, max_length=200)]


class Start(Given):
    deployment: Name
    input: Any = None
    customer: Customer | None = None
    claims: dict[str, Any] = {}


class Move(Given):
    version: Version


class Retry(Given):
    version: Version | None = None


class RunState(BaseModel):
    id: str
    status: str


class RunSummary(RunState):
    session: str
    customer: str | None
    agent: str
    version: str
    parent: str | None
    retry_of: str | None
    created_at: datetime
    ended_at: datetime | None


class RunDetail(RunSummary):
    deployment: str
    revision: int
    input: Any
    output: Any
    error: str | None = Field(description="Why it failed or is parked.")


class JournalLine(BaseModel):
    seq: int
    at: datetime
    kind: str
    step: str
    data: dict[str, Any]


def _summary(run: SeenRun) -> RunSummary:
    plain = ("id", "status", "agent", "version", "created_at", "ended_at")
    links = {name: getattr(run.row, f"{name}_id") for name in ("session", "parent", "retry_of")}
    return RunSummary(
        **{name: getattr(run.row, name) for name in plain}, **links, customer=run.session.principal.customer
    )


def _find(key: ApiKey, run_id: str) -> OpenRun:
    run = queries.run(key.tenant_id, run_id)
    if not sees(key, run.session.principal.customer):
        raise NotFound("There is no such run.")
    return run


def _state(key: ApiKey, run_id: str) -> RunState:
    """All that a write gives back, since its key may lack the scope to read runs."""
    return RunState(id=run_id, status=_find(key, run_id).row.status)


def _principal(key: ApiKey, given: Start) -> Principal:
    require_customer(key, given.customer)
    if fault := schemas.fault({}, given.claims):
        raise Invalid(f"claims: {fault}")
    if given.claims and given.customer is None:
        raise Invalid("Claims are about a customer. Name one.")
    channels = deploying.current(key.tenant_id).channels.values() if given.claims else ()
    for claim in given.claims.keys() & {"sub", "customer", *(channel.customer_claim for channel in channels)}:
        if given.claims[claim] != given.customer:
            raise Invalid(f'The claim "{claim}" names the customer, so it must equal `customer`.')
    return Principal(key.tenant_id, given.customer, given.claims, id=f"key:{key.pk}", staff=key.member.person_id)


@router.post("/runs", response={200: RunState, 201: RunState}, **WRITE)
def start_run(request: KeyRequest, given: Start, idempotency_key: IdempotencyKey) -> Status[RunState]:
    """The same key again, for the same deployment and customer, gives the same run with a 200."""
    key = request.auth
    require(key.member, Role.SUPPORT)
    principal, job = _principal(key, given), events.job_for(pinned.active(key.tenant_id, given.deployment))
    if (agent := registry.configured().get((job.agent, job.version))) is None:
        raise Conflict(f"This installation no longer has the agent {job.agent} {job.version}.")
    checked = events.checked_input(agent, given.input)
    with transaction.atomic():
        started = events.start(principal, job, checked, f"api:{given.deployment}:{idempotency_key}")
        if started.new:
            audit(key.tenant_id, key.member, "run.started", started.run)
    run = _find(key, started.run)
    same_claims = run.session.principal.claims == given.claims
    if not started.new and not (same_claims and canonical.digest(run.input) == canonical.digest(checked)):
        raise Conflict("This idempotency key was already used with another input or other claims.")
    return Status(201 if started.new else 200, RunState(id=started.run, status=run.row.status))


@router.get("/runs", response=Page[RunSummary], **READ)
def list_runs(
    request: KeyRequest, after: AfterId = "", status: Run.Status | None = None, session: AfterId = ""
) -> Page[RunSummary]:
    page = queries.runs(request.auth.tenant_id, after, status=status or "", session=session)
    theirs = [run for run in page.items if sees(request.auth, run.session.principal.customer)]
    views = Sight(request.auth).views(run.session for run in theirs)
    items = [_summary(SeenRun(run.row, views[run.session.id].session, None, {})) for run in theirs]
    return Page[RunSummary](items=items, next=page.next)


@router.get("/runs/{run}", response=RunDetail, **READ)
def get_run(request: KeyRequest, run: Named) -> RunDetail:
    opened = _find(request.auth, run)
    found = Sight(request.auth).view(opened.session).run(opened)
    result, deployment = found.result, found.row.deployment
    return RunDetail(
        **dict(_summary(found)),
        deployment=deployment.name,
        revision=deployment.revision,
        input=found.input,
        output=result.get("output"),
        error=result.get("reason"),
    )


@router.get("/runs/{run}/journal", response=Page[JournalLine], **READ)
def get_journal(request: KeyRequest, run: Named, after: AfterNumber = None) -> Page[JournalLine]:
    found = _find(request.auth, run)
    page = queries.journal_of(found, after or 0)
    page = page.map(partial(Sight(request.auth).view(found.session).recorded, found.row))
    lines = [JournalLine.model_validate(vars(item.entry) | {"at": item.at}) for item in page.items]
    return Page[JournalLine](items=lines, next=page.next)


def _controlled(key: ApiKey, run_id: str) -> str:
    require(key.member, Role.ADMIN)
    return _find(key, run_id).row.id


@router.post("/runs/{run}/move", response=RunState, **WRITE)
def move_run(request: KeyRequest, run: Named, given: Move) -> RunState:
    key = request.auth
    controls.move(key.tenant_id, _controlled(key, run), given.version, by=key.member)
    return _state(key, run)


@router.post("/runs/{run}/retry", response=RunState, **WRITE)
def retry_run(request: KeyRequest, run: Named, given: Retry | None = None) -> RunState:
    """Gives the linked run."""
    key, version = request.auth, given.version if given else None
    return _state(key, controls.retry(key.tenant_id, _controlled(key, run), version, by=key.member))


@router.post("/runs/{run}/{control}", response=RunState, **WRITE)
def control_run(request: KeyRequest, run: Named, control: Literal["pause", "resume", "cancel"]) -> RunState:
    key, act = request.auth, {"pause": controls.pause, "resume": controls.resume, "cancel": controls.cancel}[control]
    act(key.tenant_id, _controlled(key, run), by=key.member)
    return _state(key, run)
