"""Changing the staff, with what follows for their work. The console and the management API come through here."""

from constal.tenants import actions
from constal.tenants.models import Member, Role
from runs import live
from runs.models import Handoff


def change_role(by: Member, member_id: int, role: str) -> Member:
    member = actions.change_role(by, member_id, role)
    _follow(by.tenant_id, member_id)
    return member


def allow_reveal(by: Member, member_id: int, allowed: bool) -> Member:
    member = actions.allow_reveal(by, member_id, allowed)
    live.staff_work_changed(by.tenant_id)
    return member


def remove_member(by: Member, member_id: int) -> None:
    actions.remove_member(by, member_id)
    _follow(by.tenant_id, member_id)


def _follow(tenant: str, member_id: int) -> None:
    """Conversations that they can no longer answer go back to the inbox, and open pages check who is reading."""
    if not Member.of(tenant).get(id=member_id).acts_as(Role.SUPPORT):
        theirs = [member_id, *Member.of(tenant).filter(behind_id=member_id).values_list("id", flat=True)]
        Handoff.of(tenant).filter(returned_at=None, assignee__in=theirs).update(assignee=None)
    live.staff_work_changed(tenant)
