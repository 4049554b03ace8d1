"""What waits for staff: approvals, agents' questions, and writes whose outcome is unknown."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from approvals import actions, queries
from approvals.queries import OpenWait
from approvals.sight import SeenWait, Sight
from constal.api.access import KeyRequest, needs, sees
from constal.api.shapes import Actor, AfterId, Given, Named, Page
from constal.lib.errors import NotFound
from constal.tenants.models import ApiKey
from runs import queries as run_queries
from runs.models import Wait

router = Router(tags=["approvals"])
READ, WRITE = needs("approvals:read"), needs("approvals:write")


class WaitSummary(BaseModel):
    id: str
    kind: str
    status: str
    role: str = Field(description="The lowest role that may decide.")
    run: str
    customer: str | None
    created_at: datetime
    deadline: datetime | None
    question: dict[str, Any] = Field(description="The exact call, the rule, the evidence and an answer's `schema`.")


class WaitDetail(WaitSummary):
    answer: Any
    answered_by: Actor | None
    attempts: list[dict[str, Any]] = Field(description="For an unknown outcome, how each attempt ended.")


class Answer(Given):
    answer: Any = Field(description="It must meet the question's `schema`.")


def _summary(wait: SeenWait) -> WaitSummary:
    row = wait.row
    return WaitSummary(
        id=row.id,
        kind=row.kind,
        status=row.status,
        role=row.audience,
        run=row.run_id,
        customer=wait.session.principal.customer,
        created_at=row.created_at,
        deadline=row.deadline,
        question=wait.content,
    )


def _add(section: str, listing: Callable[[str, str], run_queries.Page[OpenWait]], *, settlements: bool) -> None:
    def find(key: ApiKey, wait_id: str) -> OpenWait:
        wait = queries.wait(key.tenant_id, wait_id)
        if (wait.row.kind == Wait.Kind.SETTLEMENT) != settlements or not sees(key, wait.session.principal.customer):
            raise NotFound("There is no such request.")
        return wait

    def index(request: KeyRequest, after: AfterId = "") -> Page[WaitSummary]:
        page = listing(request.auth.tenant_id, after)
        theirs = [wait for wait in page.items if sees(request.auth, wait.session.principal.customer)]
        items = [_summary(wait) for wait in Sight(request.auth).waits(theirs)]
        return Page[WaitSummary](items=items, next=page.next)

    def get(request: KeyRequest, wait: Named) -> WaitDetail:
        found = Sight(request.auth).wait(find(request.auth, wait))
        by = Actor.of(found.row.answered_by)
        return WaitDetail(**dict(_summary(found)), answer=found.answer, answered_by=by, attempts=found.attempts)

    def decide(request: KeyRequest, wait: Named, given: Answer) -> WaitDetail:
        actions.answer(request.auth.member, find(request.auth, wait).row.id, given.answer)
        return get(request, wait)

    for view in (index, get, decide):
        view.__name__ = f"{section.replace('-', '_')}_{view.__name__}"
    router.get(f"/{section}", response=Page[WaitSummary], **READ)(index)
    router.get(f"/{section}/{{wait}}", response=WaitDetail, **READ)(get)
    router.post(f"/{section}/{{wait}}/decision", response=WaitDetail, **WRITE)(decide)


_add("approvals", queries.approvals, settlements=False)
_add("unknown-outcomes", queries.unknown_outcomes, settlements=True)
