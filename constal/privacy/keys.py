"""The chain of keys: the installation's wraps each customer's, which wraps each of their sessions'."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag

from constal.lib.sealing import Key, Sealed, root_key
from constal.privacy.models import Customer
from constal.tenants.models import tenant_key


@dataclass(frozen=True)
class CustomerKey:
    id: str
    key: Key


def unwrap(customer: str, wrapped: Sealed) -> CustomerKey:
    return CustomerKey(customer, root_key().unwrap(wrapped, customer))


def customer_id(tenant: str, external_id: str) -> str:
    return "cus_" + tenant_key(tenant).digest("customer", external_id)[:32]


def find_customer(tenant: str, external_id: str) -> CustomerKey | None:
    row = Customer.of(tenant).filter(id=customer_id(tenant, external_id)).exclude(wrapped_key=b"").first()
    return unwrap(row.id, row.wrapped_key) if row else None


def ensure_customer(tenant: str, external_id: str) -> CustomerKey:
    customer = customer_id(tenant, external_id)
    defaults = {"wrapped_key": root_key().wrap(Key(), customer)}
    row, _ = Customer.unscoped.get_or_create(tenant_id=tenant, id=customer, defaults=defaults)
    if not row.wrapped_key:  # Erased, and now back.
        Customer.unscoped.filter(id=customer, wrapped_key=b"").update(**defaults)
        row.refresh_from_db()
    return unwrap(customer, row.wrapped_key)


def subject(customer: CustomerKey, external_id: str, principal: str | None) -> str:
    """A caller's name that is the same each time, and that only their own key opens."""
    return f"{customer.id}:{customer.key.seal_stably([external_id, principal])}"


def open_subjects(tenant: str, subjects: Sequence[str]) -> dict[str, tuple[str, str | None]]:
    rows = Customer.of(tenant).exclude(wrapped_key=b"").in_bulk({name.partition(":")[0] for name in subjects})
    opened = {}
    for name in subjects:
        customer, _, sealed = name.partition(":")
        with suppress(KeyError, InvalidTag):  # Erased, and perhaps since back with a new key.
            external_id, principal = unwrap(customer, rows[customer].wrapped_key).key.open_stably(sealed)
            opened[name] = (external_id, principal)
    return opened
