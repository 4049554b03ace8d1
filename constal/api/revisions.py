"""Revisions, changes that wait for a second admin, and the switches that need none."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from ninja import Router
from pydantic import BaseModel, Field, StrictBool

from approvals import changes, switches
from constal.api import entries
from constal.api.access import KeyRequest
from constal.api.configuration import READ, WRITE
from constal.api.shapes import Acknowledged, Actor, AfterNumber, Changed, ChangeSummary, Given, Named, Number, Page
from constal.catalog import actions, stops
from constal.catalog.manifest import Manifest
from constal.catalog.models import Change, Stop
from constal.lib.errors import NotFound
from constal.tenants.models import ApiKey
from runs import deploying
from runs.queries import PAGE

router = Router(tags=["revisions"])


class ChangeDetail(ChangeSummary):
    manifest: Manifest
    diff: str = Field(description="A unified diff of TOML, against the revision that it was made on.")


class Review(Given):
    approved: StrictBool


class Switch(BaseModel):
    deployment: str
    tool: str | None = Field(description="Null if the whole agent is stopped.")
    by: Actor | None
    at: datetime


def _page(rows: QuerySet[Change], column: str, after: int | None) -> Page[ChangeSummary]:
    rows = rows.select_related("author__user", "reviewer__user").defer("manifest_json").order_by(f"-{column}")
    found = list((rows if after is None else rows.filter(**{f"{column}__lt": after}))[: PAGE + 1])
    following = str(getattr(found[PAGE - 1], column)) if len(found) > PAGE else None
    return Page[ChangeSummary](items=[ChangeSummary.of(change) for change in found[:PAGE]], next=following)


def _sides(change: Change) -> tuple[Manifest, Manifest]:
    return deploying.manifest_of(change.tenant_id, change.base), deploying.manifest_of(change.tenant_id, change)


def _detail(key: ApiKey, change: Change) -> ChangeDetail:
    before, after = (entries.visible(key, side) for side in _sides(change))
    return ChangeDetail(**dict(ChangeSummary.of(change)), manifest=after, diff=changes.difference(before, after))


def _revision(key: ApiKey, number: int) -> Change:
    if (change := Change.of(key.tenant_id).filter(number=number).first()) is None:
        raise NotFound("There is no such revision.")
    return change


@router.get("/revisions", response=Page[ChangeSummary], **READ)
def list_revisions(request: KeyRequest, after: AfterNumber = None) -> Page[ChangeSummary]:
    return _page(Change.of(request.auth.tenant_id).exclude(number=None), "number", after)


@router.get("/revisions/{number}", response=ChangeDetail, **READ)
def get_revision(request: KeyRequest, number: Number) -> ChangeDetail:
    return _detail(request.auth, _revision(request.auth, number))


@router.post("/revisions/{number}/rollback", response=Changed, **WRITE)
def roll_back(request: KeyRequest, number: Number) -> Changed:
    key, tenant = request.auth, request.auth.tenant_id
    with transaction.atomic():
        actions.lock_tenant(tenant)
        earlier = deploying.manifest_of(tenant, _revision(key, number))
        entries.require_others_untouched(key, changes.working(tenant, key.member), earlier)
        return Changed.of(changes.roll_back(key.member, number))


@router.get("/changes", response=Page[ChangeSummary], **READ)
def list_pending_changes(request: KeyRequest, after: AfterNumber = None) -> Page[ChangeSummary]:
    return _page(Change.of(request.auth.tenant_id).filter(status=Change.Status.PENDING), "id", after)


@router.get("/changes/{change}", response=ChangeDetail, **READ)
def get_change(request: KeyRequest, change: Number) -> ChangeDetail:
    return _detail(request.auth, changes.find(request.auth.tenant_id, change))


@router.post("/changes/{change}/review", response=ChangeSummary, **WRITE)
def review_change(request: KeyRequest, change: Number, given: Review) -> ChangeSummary:
    """Turning down one's own change withdraws it. A key cannot review what it cannot read in full."""
    entries.require_others_untouched(request.auth, *_sides(changes.find(request.auth.tenant_id, change)))
    return ChangeSummary.of(changes.review(request.auth.member, change, approved=given.approved))


@router.get("/switches", response=Page[Switch], **READ)
def list_switches(request: KeyRequest) -> Page[Switch]:
    """What is stopped now."""
    rows = Stop.of(request.auth.tenant_id).select_related("by__user").order_by("deployment", "tool")
    return Page[Switch](items=[_switch(row) for row in rows])


def _switch(row: Stop) -> Switch:
    tool = None if row.tool == stops.AGENT else row.tool
    return Switch(deployment=row.deployment, tool=tool, by=Actor.of(row.by), at=row.at)


@router.put("/switches/{deployment}", response=Acknowledged, **WRITE)
def stop_agent(request: KeyRequest, deployment: Named) -> Acknowledged:
    switches.stop(request.auth.tenant_id, request.auth.member, deployment)
    return Acknowledged(status="stopped")


@router.delete("/switches/{deployment}", response=Acknowledged, **WRITE)
def restart_agent(request: KeyRequest, deployment: Named) -> Acknowledged:
    switches.restart(request.auth.tenant_id, request.auth.member, deployment)
    return Acknowledged(status="running")


@router.put("/switches/{deployment}/{tool}", response=Acknowledged, **WRITE)
def stop_tool(request: KeyRequest, deployment: Named, tool: Named) -> Acknowledged:
    switches.stop(request.auth.tenant_id, request.auth.member, deployment, tool)
    return Acknowledged(status="stopped")


@router.delete("/switches/{deployment}/{tool}", response=Acknowledged, **WRITE)
def restart_tool(request: KeyRequest, deployment: Named, tool: Named) -> Acknowledged:
    switches.restart(request.auth.tenant_id, request.auth.member, deployment, tool)
    return Acknowledged(status="running")
