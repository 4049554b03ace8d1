"""The chain of keys: the installation's wraps each customer's, which wraps each of their sessions'."""

from constal.lib.sealing import Key, Sealed, installation_key
from constal.privacy.models import Customer
from constal.tenants.models import tenant_key


def ensure_customer(tenant: str, external_id: str) -> Customer:
    customer = "cus_" + tenant_key(tenant).digest("customer", external_id)[:32]
    defaults = {"wrapped_key": installation_key().wrap(Key(), customer)}
    return Customer.unscoped.get_or_create(tenant_id=tenant, id=customer, defaults=defaults)[0]


def wrapping_key(tenant: str, customer: str | None, wrapped: Sealed | None) -> Key:
    """The key that wraps a session's: its customer's or, if it has none, its tenant's."""
    return installation_key().unwrap(wrapped, customer) if customer and wrapped else tenant_key(tenant)
