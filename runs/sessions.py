"""A session with its key unwrapped, which is what every reader and writer of its payloads needs."""

from dataclasses import dataclass
from datetime import datetime

from constal.lib import ids
from constal.lib.errors import NotFound
from constal.lib.sealing import Key
from constal.privacy import keys
from constal.sdk.values import Principal
from constal.tenants.models import tenant_key
from runs import store
from runs.models import Session


@dataclass(frozen=True)
class OpenSession:
    id: str
    tenant: str
    channel: str | None
    customer_key: keys.CustomerKey | None
    key: Key
    principal: Principal
    held: bool = False
    """As it was when read. Only `lock` gives an answer to act on."""

    @property
    def customer(self) -> str | None:
        return self.customer_key.id if self.customer_key else None

    @property
    def conversation(self) -> bool:
        return self.channel is not None

    def lock(self) -> bool:
        """Take the lock that orders all changes to this session, and return whether a person holds it."""
        return store.lock_session(self.id)


def create(principal: Principal, channel: str | None = None, session_id: str | None = None) -> OpenSession | None:
    """Returns None if a session with the given id exists."""
    tenant, key = principal.tenant, Key()
    session_id = session_id or ids.new("ses")
    customer = keys.ensure_customer(tenant, principal.customer) if principal.customer is not None else None
    created = store.insert_session(
        id=session_id,
        tenant_id=tenant,
        channel_id=channel,
        customer_id=customer.id if customer else None,
        wrapped_key=(customer.key if customer else tenant_key(tenant)).wrap(key, session_id),
        sealed_principal=key.seal(principal, "principal"),
    )
    return OpenSession(session_id, tenant, channel, customer, key, principal) if created else None


class SessionErased(NotFound):
    pass


def unseal(row: store.SessionRow) -> OpenSession:
    if not row.wrapped_key:
        raise SessionErased("This conversation has been erased.")
    customer = keys.unwrap(row.customer, row.customer_key) if row.customer and row.customer_key else None
    key = (customer.key if customer else tenant_key(row.tenant)).unwrap(row.wrapped_key, row.id)
    stored = key.open(row.sealed_principal, "principal")
    principal = Principal(**stored | {"expires": stored["expires"] and datetime.fromisoformat(stored["expires"])})
    return OpenSession(row.id, row.tenant, row.channel, customer, key, principal, bool(row.held))


def load(tenant: str, session_id: str) -> OpenSession:
    rows = store.read_sessions([session_id])
    if not rows or rows[0].tenant != tenant:
        raise NotFound("There is no such conversation.")
    return unseal(rows[0])


def renew_identity(session: OpenSession, principal: Principal) -> None:
    """A session belongs to one customer for life; only their claims and expiry can change."""
    if not principal.verified or (principal.customer, principal.id) != (
        session.principal.customer,
        session.principal.id,
    ):
        raise NotFound("There is no such conversation.")
    Session.of(session.tenant).filter(id=session.id).update(sealed_principal=session.key.seal(principal, "principal"))
