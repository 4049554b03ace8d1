"""What an agent can do. Every call is journalled, and a resumed run gets the recorded result."""

from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, Protocol, TypedDict, TypeVar, Unpack, overload
from uuid import UUID

from pydantic import BaseModel, StrictBool

from constal.sdk.agents import Agent
from constal.sdk.errors import Denied
from constal.sdk.model import ToolResult, Usage
from constal.sdk.tools import Tool
from constal.sdk.values import History, Json, Passage, Principal

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Audience = Literal["customer", "staff", "approver", "admin"]
View = Literal["history", "messages", "facts"]


class Decision(BaseModel):
    """The answer to a wait that names no schema."""

    approved: StrictBool
    note: str = ""


@dataclass(frozen=True)
class Retry:
    """Try a step up to `attempts` times, pausing `delay` seconds at first and `backoff` times longer each time."""

    attempts: int = 3
    delay: float = 1.0
    backoff: float = 2.0
    max_delay: float = 3600.0
    on: tuple[type[Exception], ...] = (Exception,)

    def __post_init__(self) -> None:
        if self.attempts < 1 or self.delay < 0 or self.backoff < 1:
            raise ValueError("Retry needs attempts of at least 1, a delay of at least 0 and a backoff of at least 1.")


@dataclass(frozen=True)
class Proposal:
    """An exact call. Show it in a wait, and the decision can stand as that call's approval."""

    binding: str
    operation: str
    arguments: Json


@dataclass(frozen=True)
class Binding:
    name: str

    def proposal(self, operation: str, arguments: Json) -> Proposal:
        return Proposal(self.name, operation, arguments)


class Resources:
    """The run's bindings, as attributes or by name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = tuple(names)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Binding:
        if name not in self._names:
            known = ", ".join(self._names) or "none"
            raise Denied(f'There is no binding named "{name}" (bindings: {known}). Add it to the deployment.')
        return Binding(name)

    def __getattr__(self, name: str) -> Binding:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


@dataclass(frozen=True)
class Response(Generic[T_co]):
    text: str
    artifact: T_co
    tool_calls: tuple[ToolResult, ...] = ()
    usage: Usage = field(default_factory=Usage)
    citations: tuple[Json, ...] = ()
    """The passages that the text cites: number, title, source and url."""
    handed_off: bool = False
    """Whether the turn ended because a person now has the conversation."""
    needs_sign_in: bool = False
    """Whether some tools were withheld because the caller is not signed in, and the text says so."""


@dataclass(frozen=True)
class WaitToken(Generic[T]):
    """A single-use secret. An outside system answers with `POST /api/v1/waits` and `value` as its bearer."""

    value: str = field(repr=False)
    schema: type[T]


class TurnOptions(TypedDict, total=False):
    system: str
    objective: str
    context: Mapping[str, Any]
    history: History
    passages: Sequence[Passage]
    tools: Sequence[str | Tool]
    model: str
    """A binding to use in place of the agent's."""
    stream: bool
    """Show the customer the text as a draft while it arrives."""
    grounded: bool
    """Check each sentence against what was retrieved. The default is the same as `stream`."""


class Child(Protocol[T_co]):
    """A spawned run. Await it for its output."""

    def __await__(self) -> Generator[Any, None, T_co]: ...

    def cancel(self) -> bool: ...


class Ledger(Protocol):
    async def view(self, name: View = "history", *, entries: int = 40, tokens: int = 4000) -> History:
        """The newest entries that fit both bounds. Staff notes are never among them."""


class Context(Protocol):
    @property
    def run_id(self) -> str: ...

    @property
    def principal(self) -> Principal: ...

    @property
    def instructions(self) -> str:
        """The deployment's instructions."""

    @property
    def tools(self) -> tuple[str, ...]:
        """The names of the deployment's tools and, in a conversation, "handoff"."""

    @property
    def routes(self) -> dict[str, Json]:
        """The deployment's routes, by name."""

    def agent(self, id: str, version: str) -> Agent[Any]:
        """An agent from CONSTAL_AGENTS, to spawn."""

    @property
    def resources(self) -> Resources: ...

    @property
    def ledger(self) -> Ledger: ...

    @overload
    async def turn(self, **options: Unpack[TurnOptions]) -> Response[None]: ...
    @overload
    async def turn(self, *, artifact: type[T], **options: Unpack[TurnOptions]) -> Response[T]:
        """Run the model and its tools until it answers: in text or, with `artifact`, with a value of that type."""

    async def invoke(
        self,
        resource: Binding,
        operation: str,
        arguments: Mapping[str, Any] | BaseModel | None = None,
        *,
        dedupe_key: str | None = None,
        approval: object = None,
    ) -> Any:
        """Call one operation through the gate, and return only a proven success.

        Raises Denied, Rejected or Failed. While a write's outcome is unknown, the run is suspended.
        """

    @overload
    async def step(self, key: str, fn: Callable[[str], Awaitable[Any]], *, retry: Retry | int | None = None) -> Any: ...
    @overload
    async def step(
        self, key: str, fn: Callable[[str], Awaitable[Any]], *, output: type[T], retry: Retry | int | None = None
    ) -> T:
        """Run `await fn(token)` and store its result. The token is the same on every attempt.

        `fn` may run again after a crash, so writes belong in `invoke`. Its last exception is raised as Failed.
        """

    @overload
    async def wait(self, label: WaitToken[T]) -> T: ...
    @overload
    async def wait(
        self, label: str, *, audience: Audience | None = None, show: object = None, timeout: float | None = None
    ) -> Decision: ...
    @overload
    async def wait(
        self,
        label: str,
        *,
        schema: type[T],
        audience: Audience | None = None,
        show: object = None,
        timeout: float | None = None,
    ) -> T:
        """Ask the customer (the default in a conversation) or staff, for as long as it takes. Raises WaitTimeout."""

    async def token(self, label: str, *, schema: type[T], timeout: float | None = None) -> WaitToken[T]:
        """Open a wait for an outside system. Hand it the token, then `await ctx.wait(token)`; it may answer first."""

    def answered_by(self, answer: object) -> str:
        """Who gave an answer that `wait` returned: "customer", "token" or a staff member's email address."""

    async def sleep(self, seconds: float) -> None: ...

    def spawn(
        self,
        agent: Agent[T],
        input: object = None,
        *,
        tools: Sequence[str] | None = None,
        bindings: Sequence[str] | None = None,
        limits: Mapping[str, float] | None = None,
    ) -> Child[T]:
        """Start a durable child with its own budget. It has at most this run's tools and bindings."""

    async def now(self) -> datetime: ...

    async def uuid(self) -> UUID: ...

    async def commit(self, fact: Mapping[str, Any] | BaseModel) -> None:
        """Append a fact that later runs of this session may trust."""

    async def reply(self, text: str, *, citations: Sequence[Json] = ()) -> bool:
        """Send the customer a message, unless a person holds the conversation. Returns whether it was sent."""

    async def handoff(self, reason: str = "", *, summary: str = "", queue: str = "", trigger: str = "agent") -> None:
        """Pass the session to a person. Without a summary, the runtime makes one from the ledger.

        `queue` names the team that it is for, and `trigger` is a word under which it is counted.
        """
