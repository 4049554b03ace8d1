"""What a customer has used of each cumulative limit. Only a proven failure gives any of it back."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Sum

from constal.catalog.manifest import Allowance
from constal.lib import clock
from constal.tenants.models import Tenant
from runs.models import Effect, Reservation
from runs.sessions import OpenSession


@dataclass(frozen=True)
class Charge:
    limit: Allowance
    amount: int


def used(session: OpenSession, limit: Allowance) -> int:
    """Callers with no identity share one allowance, or a new visit would be a new one."""
    rows = Reservation.of(session.tenant).filter(
        owner=session.customer or "", name=limit.name, at__gt=clock.after(-limit.period)
    )
    return int(rows.exclude(effect__status=Effect.Status.FAILED).aggregate(total=Sum("amount"))["total"] or 0)


def exceeded(session: OpenSession, charges: Sequence[Charge]) -> list[Charge]:
    """To act on the answer, hold the customer's lock."""
    if charges and not session.customer:
        Tenant.objects.select_for_update(no_key=True).get(id=session.tenant)
    return [charge for charge in charges if used(session, charge.limit) + charge.amount > charge.limit.max]


def reserve(session: OpenSession, effect: str, charges: Sequence[Charge]) -> None:
    """The pinned and the current policy may both have a limit of one name. It is charged once, at the larger."""
    amounts = {charge.limit.name: charge.amount for charge in sorted(charges, key=lambda charge: charge.amount)}
    shared = {"tenant_id": session.tenant, "effect_id": effect, "owner": session.customer or "", "at": clock.now()}
    Reservation.unscoped.bulk_create(Reservation(name=name, amount=n, **shared) for name, n in amounts.items())
