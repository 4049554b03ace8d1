"""Revealing, exporting and erasing personal data. A customer's id is in the body, so that no log keeps it."""

from datetime import datetime
from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from approvals import reveals
from constal.api.access import KeyRequest, needs, require_customer, sees
from constal.api.shapes import Customer, Given, Named
from constal.lib.errors import Invalid, NotFound
from constal.operations import customers
from constal.tenants.models import ApiKey
from runs import sessions

router = Router(tags=["personal data"])
READ, WRITE = needs("personal:read"), needs("personal:write")


class Reason(Given):
    reason: str


class Revealed(BaseModel):
    until: datetime = Field(description="Until then, this key reads the session's runs and waits in the clear.")


class Export(Given):
    reveal: bool = False
    reason: str | None = None


class OneCustomer(Given):
    customer: Customer


class CustomerExport(OneCustomer, Export):
    pass


class Exported(BaseModel):
    exported_at: datetime
    redacted: bool
    sessions: list[dict[str, Any]]


class Erased(BaseModel):
    sessions: int
    runs_stopped: int
    writes_unknown: int = Field(description="Nobody can settle these here now, so check with the service.")


def _seen(key: ApiKey, session_id: str) -> str:
    if not sees(key, sessions.load(key.tenant_id, session_id).principal.customer):
        raise NotFound("There is no such conversation.")
    return session_id


def _conversation(key: ApiKey, session_id: str) -> customers.Subject:
    return customers.conversation(key.tenant_id, key.member, _seen(key, session_id))


def _customer(key: ApiKey, given: OneCustomer) -> customers.Subject:
    require_customer(key, given.customer)
    return customers.customer(key.tenant_id, key.member, given.customer)


def _export(subject: customers.Subject, given: Export) -> Exported:
    if given.reveal != (given.reason is not None):
        raise Invalid("`reveal` and `reason` go together.")
    return Exported(**customers.export(subject, given.reason))


@router.post("/sessions/{session}/reveal", response=Revealed, **READ)
def reveal_session(request: KeyRequest, session: Named, given: Reason) -> Revealed:
    return Revealed(until=reveals.reveal(request.auth.member, _seen(request.auth, session), given.reason))


@router.post("/sessions/{session}/export", response=Exported, **READ)
def export_session(request: KeyRequest, session: Named, given: Export | None = None) -> Exported:
    return _export(_conversation(request.auth, session), given or Export())


@router.post("/sessions/{session}/erase", response=Erased, **WRITE)
def erase_session(request: KeyRequest, session: Named) -> Erased:
    return Erased(**vars(customers.erase(_conversation(request.auth, session))))


@router.post("/customers/export", response=Exported, **READ)
def export_customer(request: KeyRequest, given: CustomerExport) -> Exported:
    return _export(_customer(request.auth, given), given)


@router.post("/customers/erase", response=Erased, **WRITE)
def erase_customer(request: KeyRequest, given: OneCustomer) -> Erased:
    return Erased(**vars(customers.erase(_customer(request.auth, given))))
