"""The plain values that agents, adapters and the runtime pass to each other."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Json = dict[str, Any]
EffectClass = Literal["read-only", "idempotent", "reconcilable", "non-idempotent"]


@dataclass(frozen=True)
class Principal:
    """Who a run acts for. A channel makes it; neither agent code nor a model can change it."""

    tenant: str
    customer: str | None = None
    claims: Json = field(default_factory=dict)
    expires: datetime | None = None
    id: str | None = None
    """Who signed in for the customer: the identity's `sub`, or an API key."""
    staff: int | None = None
    """The staff member behind the call, who may not approve it."""

    @property
    def verified(self) -> bool:
        return self.customer is not None


@dataclass(frozen=True)
class Message:
    """One line of a conversation. A notice is the runtime's own word, such as a receipt."""

    role: Literal["customer", "assistant", "staff", "notice"]
    text: str


@dataclass(frozen=True)
class History:
    """A bounded view of the session's ledger, oldest first, without the message being answered."""

    messages: tuple[Message, ...] = ()
    facts: tuple[Json, ...] = ()
    pending: tuple[str, ...] = ()
    """The open tasks: cards and forms that the customer has yet to answer, with what each already holds."""
    summary: str = ""
    """When entries were cut, the runtime's rolling summary of the whole conversation."""
    cut: bool = False
    """Whether older entries were left out to stay within the bounds."""
    view: Json = field(default_factory=dict, repr=False)
    """The position and bounds that rebuild this view, which the journal stores in its place."""


@dataclass(frozen=True)
class Passage:
    """Retrieved text. `source` names its article, and `url` is where a customer can read it."""

    source: str
    title: str
    text: str
    url: str | None = None
