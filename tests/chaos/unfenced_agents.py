"""The same agents, in a worker that believes it holds every run."""

from runs import store
from tests.chaos.agents import errand, writer

__all__ = ["errand", "writer"]

store.fence = lambda run, epoch, lease: False
