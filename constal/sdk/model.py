"""One vocabulary for every model, hosted or local."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from constal.sdk.adapter import Outcome
from constal.sdk.values import History, Json, Passage

FORM_TOOL = "ask_with_form"
"""Takes {"tool": name, "arguments": those already known}. The runtime asks the customer for the tool's other
required arguments, and the result's value is {"tool": name, "arguments": all of them}."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json
    """A JSON Schema for an object. Identity-bound arguments are never in it."""
    examples: tuple[str, ...] = ()
    """Things a customer might say when they want this tool."""
    writes: bool = False


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json | str
    """A string when the model's arguments were not a JSON object."""


@dataclass(frozen=True)
class ToolResult:
    call: ToolCall
    status: Literal["done", "invalid", "unknown", "denied", "rejected", "failed"]
    """A call is "unknown" if it names no tool that was offered."""
    value: Any = None
    text: str = ""
    """The value through the tool's display template, or why there is no value. Fit to show to the customer."""
    told: bool = False
    """Whether the runtime has already shown the customer this ending, as a receipt or a notice."""


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    """In US dollars; 0 when the model has no known price."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, self.cost + other.cost
        )


@dataclass(frozen=True)
class Reply:
    """What a model said in one round. The text cites a passage by its number from 1, as in "[2]"."""

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    model: str = ""
    state: Any = None
    """JSON that the adapter needs back in later rounds, such as a provider's reasoning signatures."""


@dataclass(frozen=True)
class Round:
    reply: Reply
    results: tuple[ToolResult, ...]


@dataclass(frozen=True)
class Prompt:
    system: str = ""
    objective: str = ""
    """What to do now: in a conversation, the customer's message."""
    history: History = field(default_factory=History)
    context: Json = field(default_factory=dict)
    passages: tuple[Passage, ...] = ()
    """Relevant passages, best first."""
    tools: tuple[ToolSpec, ...] = ()
    locked: tuple[ToolSpec, ...] = ()
    """Tools that this caller could use after signing in. They are described, never offered."""
    rounds: tuple[Round, ...] = ()
    """This turn's earlier rounds."""


class ModelError(Exception):
    """A round gave no usable reply. The message is logged, so it names the cause and quotes no content or key."""

    def __init__(self, message: str, *, retryable: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        """Seconds to wait when the provider is limiting our rate. Such a wait spends no attempt."""


class Model(Protocol):
    """The adapter of a model resource. Like `Adapter`, it is built once per resource revision and never retries."""

    def __init__(self, tenant: str, settings: Json) -> None:
        """Raise ValueError, naming the cause, if the settings are wrong. Open no connection yet."""

    async def generate(self, prompt: Prompt, secret: str | None, on_text: Callable[[str], None] | None) -> Reply:
        """Run one round, or raise ModelError. With `on_text`, pass it each new piece of text as it arrives."""

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        """Test the connection. A Done holds a sentence for the admin."""

    async def aclose(self) -> None: ...
