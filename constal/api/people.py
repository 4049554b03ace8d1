"""The staff, invitations and the audit log."""

from datetime import date, datetime
from typing import Annotated

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from approvals import people
from approvals.sight import Sight
from constal.api.access import KeyRequest, needs
from constal.api.shapes import Acknowledged, Actor, AfterNumber, Given, Number, Page
from constal.tenants import actions, mail, queries
from constal.tenants.models import Invitation, Member, Role

router = Router(tags=["people"])
READ, WRITE = needs("people:read"), needs("people:write")


class Person(Actor):
    email: str
    role: str
    may_reveal: bool = Field(description="Whether they may reveal personal data. An admin always may.")


class RevealPermission(Given):
    allowed: bool


class Appointment(Given):
    role: Role


class Invitee(Appointment):
    email: str


class OpenInvitation(BaseModel):
    id: int
    email: str
    role: str
    expires_at: datetime


class NewInvitation(OpenInvitation):
    link: str = Field(description="It is shown only once. Unless it was mailed, send it to the person.")
    mailed: bool


class AuditLine(BaseModel):
    id: int
    at: datetime
    by: Actor | None = Field(description="Null for the command line, or Constal itself.")
    action: str
    subject: str
    detail: str
    reason: str | None = Field(description="Why personal data was revealed, until that session is erased.")


def _person(member: Member) -> Person:
    return Person(
        id=member.pk, name=member.user.name, email=member.user.email, role=member.role, may_reveal=member.reveals
    )


def _invitation(row: Invitation) -> OpenInvitation:
    return OpenInvitation.model_validate(row, from_attributes=True)


@router.get("/people", response=Page[Person], **READ)
def list_people(request: KeyRequest) -> Page[Person]:
    return Page[Person](items=[_person(member) for member in queries.members(request.auth.member)])


@router.patch("/people/{member}", response=Person, **WRITE)
def change_role(request: KeyRequest, member: Number, given: Appointment) -> Person:
    return _person(people.change_role(request.auth.member, member, given.role.value))


@router.put("/people/{member}/may-reveal", response=Person, **WRITE)
def allow_reveal(request: KeyRequest, member: Number, given: RevealPermission) -> Person:
    """The key also needs the scope personal:read."""
    return _person(people.allow_reveal(request.auth.member, member, given.allowed))


@router.delete("/people/{member}", response=Acknowledged, **WRITE)
def remove_person(request: KeyRequest, member: Number) -> Acknowledged:
    people.remove_member(request.auth.member, member)
    return Acknowledged(status="removed")


@router.get("/invitations", response=Page[OpenInvitation], **READ)
def list_invitations(request: KeyRequest) -> Page[OpenInvitation]:
    return Page[OpenInvitation](items=[_invitation(row) for row in queries.invitations(request.auth.member)])


@router.post("/invitations", response={201: NewInvitation}, **WRITE)
def invite(request: KeyRequest, given: Invitee) -> Status[NewInvitation]:
    row, token = actions.invite(request.auth.member, given.email, given.role.value)
    link = mail.link(request.build_absolute_uri("/"), token)
    return Status(201, NewInvitation(**dict(_invitation(row)), link=link, mailed=mail.send_invitation(row, link)))


@router.delete("/invitations/{invitation}", response=Acknowledged, **WRITE)
def revoke_invitation(request: KeyRequest, invitation: Number) -> Acknowledged:
    actions.revoke_invitation(request.auth.member, invitation)
    return Acknowledged(status="revoked")


@router.get("/audit", response=Page[AuditLine], **needs("audit:read"))
def read_audit_log(
    request: KeyRequest,
    after: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    action: str = "",
    member: AfterNumber = None,
    since: date | None = None,
    until: date | None = None,
) -> Page[AuditLine]:
    page = queries.audit_log(request.auth.member, queries.AuditFilter(action, member, since, until), after)
    reasons = Sight(request.auth).reasons(page.items)
    lines = [
        AuditLine(
            id=row.pk,
            at=row.at,
            by=Actor.of(row.member),
            action=row.action,
            subject=row.subject,
            detail=row.detail,
            reason=reasons.get(row.pk),
        )
        for row in page.items
    ]
    return Page[AuditLine](items=lines, next=None if page.next is None else str(page.next))
