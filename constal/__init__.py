"""The SDK for agent authors. Importing it needs no Django."""

from constal.sdk.agents import Agent, Step, agent
from constal.sdk.context import Context, Decision, Response, Retry, WaitToken
from constal.sdk.errors import Denied, Failed, LimitExceeded, Rejected, WaitTimeout
from constal.sdk.tools import tool
from constal.sdk.values import History, Passage, Principal

__all__ = [
    "Agent",
    "Context",
    "Decision",
    "Denied",
    "Failed",
    "History",
    "LimitExceeded",
    "Passage",
    "Principal",
    "Rejected",
    "Response",
    "Retry",
    "Step",
    "WaitTimeout",
    "WaitToken",
    "agent",
    "tool",
]
