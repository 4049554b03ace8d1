"""Seeing one session's personal data for a stated reason, for a short time, on the record."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction

from constal.lib import clock
from constal.lib.errors import Forbidden, Invalid
from constal.privacy import cards
from constal.tenants.actions import audit
from constal.tenants.models import Member
from runs import sessions
from runs.models import Reveal
from runs.sessions import OpenSession

MINUTES = 15
ACTION = "conversation.revealed"
_LONGEST_REASON = 500
_PLACE = "reveal"


def checked_reason(reason: str) -> str:
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= _LONGEST_REASON or not reason.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise Invalid(f"Give a reason for seeing personal data, in up to {_LONGEST_REASON} printable characters.")
    return cards.remove_cards(reason)


def reveal(member: Member, session_id: str, reason: str) -> datetime:
    """Returns when it ends."""
    session = sessions.load(member.tenant_id, session_id)
    if not member.reveals:
        raise Forbidden("You do not have the permission to reveal personal data. An admin can give it, under People.")
    return record(member, session, checked_reason(reason), MINUTES).until


def record(member: Member | None, session: OpenSession, reason: str, minutes: float = 0) -> Reveal:
    """The audit entry names the row that holds the reason, since nothing can be erased from the entry itself."""
    with transaction.atomic():
        row = Reveal.unscoped.create(
            tenant_id=session.tenant,
            session_id=session.id,
            member=member,
            sealed_reason=session.key.seal(reason, _PLACE),
            at=clock.now(),
            until=clock.after(minutes * 60),
        )
        audit(session.tenant, member, ACTION, session.id, f"reason {row.pk}")
    return row


def reason_of(session: OpenSession, row: Reveal) -> str:
    return str(session.key.open(row.sealed_reason, _PLACE))


def current(member: Member, session_ids: Collection[str]) -> dict[str, datetime]:
    """When each of the member's reveals ends. They all end with the permission."""
    if not member.reveals:
        return {}
    rows = Reveal.of(member.tenant_id).filter(member=member, session_id__in=session_ids, until__gt=clock.now())
    return dict(rows.order_by("until").values_list("session_id", "until"))
