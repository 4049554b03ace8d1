"""Running the agent author's functions as steps: `ctx.step`, and Python tools."""

import asyncio
import inspect
import time
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

import pydantic

from constal.lib import schemas
from constal.privacy.cards import remove_cards, remove_cards_from_record
from constal.sdk.context import Retry
from constal.sdk.errors import Failed, LimitExceeded, StepError
from constal.sdk.values import Json
from runs.engine.branches import Branch
from runs.engine.grants import Grant
from runs.engine.memory import ATTEMPT
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps, failure, storable

ONCE = Retry(attempts=1)


def describe(error: BaseException) -> Json:
    """An exception as it is sealed in the journal. A replay can raise only the SDK's own errors."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    trace = {"traceback": remove_cards("".join(traceback.format_exception(error))[-8000:])}
    if isinstance(error, StepError):
        return failure(error) | trace
    detail = schemas.explain(error) if isinstance(error, pydantic.ValidationError) else remove_cards(str(error)[:2000])
    return {"error": "Failed", "reason": f"{type(error).__name__}: {detail}", "unexpected": True, **trace}


def checked(kind: pydantic.TypeAdapter[Any], value: object, what: str) -> Any:
    """A value's stored form, once it has been validated."""
    try:
        return storable(schemas.dump(kind, value), what)
    except pydantic.ValidationError as error:
        raise ValueError(f"{what} is not of its declared type. {schemas.explain(error)}") from None
    except (ValueError, TypeError):
        storable(value, what)
        raise


async def with_children(branch: Branch, work: Awaitable[Any]) -> Any:
    """Work is not over until the children that it spawned are, awaited or not."""
    result = await work
    while running := [child for child in branch.spawned if not child.done()]:
        await asyncio.wait(running)
    return result


async def run(
    steps: Steps,
    kind: str,
    step: JournalStep,
    name: str,
    function: Callable[[], Awaitable[Any]],
    output: pydantic.TypeAdapter[Any],
    retry: Retry = ONCE,
    grant: Grant | None = None,
) -> Any:
    """Returns the result's stored form."""

    insides: list[Branch] = []

    async def work(step: JournalStep) -> Json:
        started = time.monotonic()
        ending = await attempts(step) | {"wrote": any(inside.wrote for inside in insides)}
        seconds = round(time.monotonic() - started, 4)
        return ending | ({"spent": {"seconds": seconds}} if grant else {"seconds": seconds})

    async def attempts(step: JournalStep) -> Json:
        while True:
            if failed := len(steps.notes(step, ATTEMPT)):
                await _back_off(steps, step, retry, failed)
            try:
                with step.branch.inside(step.id, step=True, grant=grant) as inside:
                    insides.append(inside)
                    if not inspect.isawaitable(called := function()):
                        raise TypeError(f'Give the step "{name}" an async function, or wrap it in asyncio.to_thread.')
                    value = await with_children(inside, called)
                stored = remove_cards_from_record(checked(output, value, f'The result of "{name}"'))
                return {"value": stored, "attempts": failed + 1}
            except Exception as error:
                steps.replay.excuse_inside(step)
                ending = describe(error)
                if failed + 1 >= retry.attempts or not _worth_retrying(error, retry):
                    return ending | {"attempts": failed + 1}
            await steps.replay.go_live(step, starting=False)
            with step.branch.call():
                await steps.recorder.record(step, ATTEMPT, lambda held, ending=ending: {"name": name, **ending})  # type: ignore[misc]

    return (await steps.run_code(kind, step, work, {"name": name}))["value"]


def _worth_retrying(error: Exception, retry: Retry) -> bool:
    """A refusal, a timeout or a spent budget would only come again."""
    final = isinstance(error, LimitExceeded) or (isinstance(error, StepError) and not isinstance(error, Failed))
    return isinstance(error, retry.on) and not final


async def _back_off(steps: Steps, step: JournalStep, retry: Retry, failed: int) -> None:
    """On a resume, the attempt after this pause may be under way already."""
    if retry.delay and steps.memory.notes[step.id][-1].kind != "retrying":
        await steps.replay.go_live(step, starting=False)
        seconds = min(retry.delay * retry.backoff ** min(failed - 1, 100), retry.max_delay)
        await steps.delay(step, f"attempt:{failed}", seconds)
        steps.recorder.add(step, "retrying", {"attempt": failed + 1})
