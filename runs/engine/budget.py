"""A run's limits. What it has spent is summed from its journal, so it survives every resume."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from constal.sdk.errors import LimitExceeded
from runs.engine.steps import Steps


def exceeded(steps: Steps, name: str) -> LimitExceeded:
    return LimitExceeded(f"The run reached its limit of {getattr(steps.limits, name):g} ({name}). See `limits.{name}`.")


def check(steps: Steps) -> None:
    for name in ("rounds", "tokens", "cost", "seconds"):
        if steps.memory.spent[name] >= getattr(steps.limits, name):
            raise exceeded(steps, name)


@asynccontextmanager
async def time_left(steps: Steps) -> AsyncIterator[None]:
    """Cut off work that would take the run past its time."""
    try:
        async with asyncio.timeout(steps.limits.seconds - steps.memory.spent["seconds"]) as timeout:
            yield
    except TimeoutError:
        if timeout.expired():
            raise exceeded(steps, "seconds") from None
        raise
