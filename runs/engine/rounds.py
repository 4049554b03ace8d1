"""One round of a model, within the run's budget."""

import logging
import time
from dataclasses import asdict

from constal.catalog.pinned import Bound
from constal.lib import schemas
from constal.sdk.errors import Denied, Failed, LimitExceeded
from constal.sdk.model import Model, ModelError, Prompt, Reply
from constal.sdk.values import Json
from runs.engine import budget, calls
from runs.engine.drafts import Draft
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps, failure

logger = logging.getLogger(__name__)
_BACKOFF = (0.5, 2)
_LONGEST_LIMITED = 3600
"""Seconds in all that one round waits for a provider's rate limit."""


async def play(steps: Steps, binding: str, prompt: Prompt, after: object, *, stream: bool) -> tuple[Reply, bool]:
    """Returns the reply, and whether an earlier attempt paid for it. `after` is what the model was last told."""
    bound = steps.pinned.bindings.get(binding)
    about = {"crn": bound.crn, "revision": bound.revision} if bound else {}

    async def work(step: JournalStep) -> Json:
        bound = steps.pinned.bound(binding)
        if bound.spec.kind != "model" or not all(grant.reaches(binding) for grant in step.branch.grants):
            raise Denied(f'"{binding}" is not a model that this code may use.')
        while True:
            await _wait_out_faults(steps, step)
            budget.check(steps)
            started = time.monotonic()
            try:
                reply = await _generate(steps, bound, prompt, stream)
            except ModelError as error:
                _note_fault(steps, step, bound, error, time.monotonic() - started)
                continue
            usage = reply.usage
            spent = {"rounds": 1, "tokens": usage.input_tokens + usage.output_tokens, "cost": usage.cost}
            if steps.memory.spent["tool_calls"] + len(reply.tool_calls) > steps.limits.tool_calls:
                return failure(budget.exceeded(steps, "tool_calls")) | {"spent": spent}
            spent |= {"tool_calls": len(reply.tool_calls), "seconds": round(time.monotonic() - started, 4)}
            return {"reply": asdict(reply), "spent": spent}

    data = await steps.perform("model", steps.next("model", after), work, about)
    return schemas.load(schemas.adapter(Reply), data["reply"]), "reused" in data


async def _generate(steps: Steps, bound: Bound, prompt: Prompt, stream: bool) -> Reply:
    secret = (await calls.access_for(steps, bound)).secret
    draft = Draft(steps.session) if stream and steps.session.conversation else None
    steps.drafted |= draft is not None
    reply: Reply | None = None
    try:
        model: Model = await steps.host.adapter(bound)
        async with budget.time_left(steps):
            reply = await model.generate(prompt, secret, draft.add if draft else None)
    except (ModelError, LimitExceeded):
        raise
    except Exception as error:
        raise ModelError(f"The model's adapter raised {type(error).__name__}.") from error
    finally:
        if draft:
            draft.close(keep=reply is not None)
    assert reply is not None
    return reply


def _note_fault(steps: Steps, step: JournalStep, bound: Bound, error: ModelError, seconds: float) -> None:
    """Raises Failed if the round is not to be tried again. Being told to wait spends no attempt."""
    faults = steps.notes(step, "model_fault")
    limited = error.retry_after is not None
    earlier = [fault["pause"] for fault in faults if fault["limited"] == limited]
    if error.retry_after is not None:
        pause = max(error.retry_after, min(0.1 * 2 ** len(earlier[:10]), 60))
        hopeless = sum(earlier) + pause > _LONGEST_LIMITED
    else:
        hopeless = not error.retryable or len(earlier) == len(_BACKOFF)
        pause = 0 if hopeless else _BACKOFF[len(earlier)]
    if hopeless:
        logger.error("The model %s failed in run %s: %s", bound.crn, steps.run.id, error)
        raise Failed(str(error))
    fault = {"reason": str(error), "limited": limited, "pause": pause, "spent": {"seconds": 0 if limited else seconds}}
    steps.recorder.add(step, "model_fault", fault)


async def _wait_out_faults(steps: Steps, step: JournalStep) -> None:
    if faults := steps.notes(step, "model_fault"):
        await steps.delay(step, f"fault:{len(faults)}", faults[-1]["pause"])
