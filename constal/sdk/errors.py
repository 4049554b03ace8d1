class StepError(Exception):
    """How a `ctx` call ended without a result. It is journalled, so a replay raises the same error."""

    def __init__(
        self, reason: str, *, rule: str | None = None, told: bool = False, unexpected: bool = False, wrote: bool = False
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.rule = rule
        """The policy rule that decided, if one did."""
        self.told = told
        """Whether the runtime has already shown the customer this ending."""
        self.unexpected = unexpected
        """Whether it stands for an exception in the agent's own code, whose text is not for models or customers."""
        self.wrote = wrote
        """Whether it ended a step, tool or child that may already have made other writes."""


class Denied(StepError):
    """The gate refused the call. Nothing was changed."""


class InvalidArguments(Denied):
    """The arguments do not fit the operation's schema."""


class Rejected(StepError):
    """A person said no, or did not say yes in time. Nothing was changed."""


class TakenOver(Rejected):
    """A person holds the conversation, so the agent may not ask the customer or propose a write."""


class Failed(StepError):
    """The call or step failed. For a write, it is proven that nothing was changed."""


class LimitExceeded(Failed):
    """The run has spent its budget of rounds, tool calls, tokens, cost or time."""


class WaitTimeout(StepError):
    """Nobody answered before the deadline."""
