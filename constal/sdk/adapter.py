"""What the gate asks of the code that reaches a resource."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from constal.sdk.values import Json


@dataclass(frozen=True)
class Call:
    operation: str
    route: Json
    """The operation's adapter-specific settings, such as an HTTP method and path."""
    arguments: Json
    """Validated, with the identity-bound arguments added."""
    secret: str | None = field(default=None, repr=False)
    key: str | None = None
    """The idempotency key of a write, the same on every attempt. None for a read."""
    auth: Json = field(default_factory=dict)
    """How to present the secret: a manifest's credential without its `env`. Empty means as a bearer."""
    session: str = ""
    """An adapter that keeps anything between calls keeps it apart by session."""


@dataclass(frozen=True)
class Done:
    value: Any
    evidence: Json | None = None
    """Kept in the journal for people, and never given to agent code or a model. "screenshot" is a base64 JPEG."""


@dataclass(frozen=True)
class Refused:
    """Proof that this attempt changed nothing: it was never sent, or the service turned it down."""

    reason: str
    missing: bool = False
    """The service says that there is no such thing."""
    retryable: bool = False
    retry_after: float | None = None


@dataclass(frozen=True)
class Unknown:
    """The call was sent and may have taken effect: a timeout, 5xx, dropped connection or invalid body."""

    reason: str
    evidence: Json | None = None


Outcome = Done | Refused | Unknown


class Adapter(Protocol):
    """Translates a call and its outcome. It never retries, journals or decides.

    An executor builds one per resource revision and calls it from its own event loop.
    """

    def __init__(self, tenant: str, settings: Json) -> None:
        """Raise ValueError, naming the cause, if the settings are wrong. Open no connection yet."""

    def check(self, route: Json, arguments: list[str]) -> None:
        """Raise ValueError if an operation with this route and these argument names could not be called."""

    async def call(self, call: Call) -> Outcome: ...

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        """Test the connection without making any write. A Done holds a sentence for the admin."""

    async def aclose(self) -> None: ...
