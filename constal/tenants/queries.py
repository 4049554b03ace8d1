"""The staff, their invitations and keys, and the audit log. What takes `by` is for admins and auditors."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from django.db.models import Q, QuerySet

from constal.lib import clock
from constal.lib.errors import Forbidden, Invalid, NotFound
from constal.tenants.models import ApiKey, AuditEntry, Invitation, Member, User

PAGE = 50


def memberships(user: User) -> QuerySet[Member]:
    """The one that they joined first comes first."""
    return Member.unscoped.filter(user=user, active=True, behind=None).select_related("user", "tenant").order_by("id")


def invitation(digest: str) -> Invitation:
    found = Invitation.unscoped.select_related("tenant", "by__user").filter(digest=digest).first()
    if found is None or not found.usable:
        raise NotFound("This invitation has been used, has expired or was revoked. Ask an admin for a new one.")
    return found


def invitations_to(email: str) -> list[Invitation]:
    return [found for found in Invitation.unscoped.filter(email=email, closed_at=None).order_by("id") if found.usable]


def _overseen(by: Member) -> str:
    if not by.oversees:
        raise Forbidden("This needs the admin or auditor role.")
    return by.tenant_id


def members(by: Member) -> list[Member]:
    """The people on the staff today."""
    return [member for member in actors(by) if member.active and member.behind_id is None]


def actors(by: Member) -> list[Member]:
    """Everyone who can appear in the audit log, removed members and API keys too."""
    return list(Member.of(_overseen(by)).select_related("user").order_by("user__name", "id"))


def invitations(by: Member) -> list[Invitation]:
    """Those that can still be accepted."""
    rows = Invitation.of(_overseen(by)).filter(closed_at=None, expires_at__gt=clock.now())
    return [row for row in rows.select_related("by__user", "by__behind").order_by("-id") if row.usable]


def keys(by: Member) -> list[ApiKey]:
    """Revoked and expired ones too: see `status`."""
    rows = ApiKey.of(_overseen(by)).select_related("member__behind__user")
    return list(rows.order_by("-member__active", "-id"))


@dataclass(frozen=True)
class AuditFilter:
    action: str = ""
    """Such as "run.cancelled", or "run" for every action on runs."""
    member: int | None = None
    """A person's entries include those of their API keys."""
    since: date | None = None
    until: date | None = None
    """Days in UTC, both included."""


@dataclass(frozen=True)
class AuditPage:
    items: list[AuditEntry]
    next: int | None
    """The `after` of the next page."""


def audit_log(by: Member, wanted: AuditFilter, after: int | None = None, size: int = PAGE) -> AuditPage:
    """Newest first. An entry with no member was made from the command line or by Constal itself."""
    rows = AuditEntry.of(_overseen(by)).select_related("member__user", "member__behind__user")
    if not wanted.action.isprintable():
        raise Invalid("There is no such action.")
    if wanted.action:
        rows = (
            rows.filter(action=wanted.action)
            if "." in wanted.action
            else rows.filter(action__startswith=f"{wanted.action}.")
        )
    if wanted.member is not None:
        rows = rows.filter(Q(member__id=wanted.member) | Q(member__behind__id=wanted.member))
    if wanted.since:
        rows = rows.filter(at__gte=datetime.combine(wanted.since, time.min, UTC))
    if wanted.until:
        rows = rows.filter(at__lte=datetime.combine(wanted.until, time.max, UTC))
    if after is not None:
        rows = rows.filter(id__lt=after)
    found = list(rows.order_by("-id")[: size + 1])
    return AuditPage(found[:size], found[size - 1].pk if len(found) > size else None)


def audited_actions(by: Member) -> list[str]:
    return list(AuditEntry.of(_overseen(by)).order_by("action").values_list("action", flat=True).distinct())
