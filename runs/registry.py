"""The agents that this process can execute. Versions of one agent coexist."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from constal.sdk.agents import Agent

Agents = dict[tuple[str, str], Agent[Any]]


def index(found: Iterable[object]) -> Agents:
    agents: Agents = {}
    for agent in found:
        if isinstance(agent, Agent) and agents.setdefault((agent.id, agent.version), agent) is not agent:
            raise ImproperlyConfigured(f"Two agents are both {agent.id} {agent.version}. Give one another version.")
    return agents


def configured() -> Agents:
    """Every agent at the top level of the modules in CONSTAL_AGENTS."""
    found: list[object] = []
    for name in settings.CONSTAL_AGENTS:
        try:
            found += vars(import_module(name)).values()
        except ImportError as error:
            raise ImproperlyConfigured(f"CONSTAL_AGENTS names {name}, which cannot be imported: {error}") from error
    return index(found)
