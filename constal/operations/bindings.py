"""What a deployment's bindings and tools would be for one caller."""

from dataclasses import dataclass

from approvals.actions import require
from constal.catalog import pinned
from constal.catalog.pinned import Pinned
from constal.lib import schemas
from constal.lib.errors import Invalid
from constal.privacy import keys
from constal.sdk.values import Json, Principal
from constal.tenants.models import Member, Role
from runs import subjects


@dataclass(frozen=True)
class Row:
    binding: str
    scope: str
    crn: str | None = None
    """None if nothing matches, so that this caller cannot use the binding."""
    revision: int | None = None
    credential: str | None = None
    matched: str | None = None
    """What chose it: "deployment", "customer", "principal" or "rule N"."""


@dataclass(frozen=True)
class Resolution:
    rows: list[Row]
    tools: list[str]
    """The deployment's tools that the model would be offered."""


def resolve_for(by: Member, deployment: str, customer: str | None, principal: str | None, claims: Json) -> Resolution:
    """On the live revision. With no customer, the caller is a visitor."""
    require(by, Role.AUDITOR)
    if not customer and (principal or claims):
        raise Invalid("A visitor has no principal or claims. Name the customer.")
    if fault := schemas.fault({"type": "object"}, claims):
        raise Invalid(f"claims: {fault}")
    caller = Principal(by.tenant_id, customer or None, claims, id=principal or customer or None)
    known = keys.find_customer(by.tenant_id, customer) if customer else None
    resolved = subjects.resolve(pinned.active(by.tenant_id, deployment), caller, known)
    return Resolution(
        [_row(resolved, name) for name in resolved.spec.bindings],
        [name for name, tool in resolved.spec.tools.items() if _offered(resolved, tool.operation, caller)],
    )


def _row(resolved: Pinned, name: str) -> Row:
    scope, bound = resolved.spec.bindings[name].scope, resolved.bindings.get(name)
    return Row(name, scope, bound.crn, bound.revision, bound.credential, bound.match) if bound else Row(name, scope)


def _offered(resolved: Pinned, qualified: str, caller: Principal) -> bool:
    binding, _, operation = qualified.partition(".")
    return binding in resolved.bindings and (caller.verified or not resolved.bound(binding).personal(operation))
