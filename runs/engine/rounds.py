"""One round of a model, within the run's budget, falling back to another model when a provider is down."""

import logging
import time
from dataclasses import asdict, dataclass

from constal.catalog.manifest import ResourceSpec
from constal.catalog.pinned import Bound
from constal.lib import clock, schemas
from constal.sdk.errors import Denied, Failed, LimitExceeded
from constal.sdk.model import Model, ModelError, Prompt, Reply
from constal.sdk.values import Json
from runs.engine import budget, calls
from runs.engine.drafts import Draft
from runs.engine.grounding import Check
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps, failure

logger = logging.getLogger(__name__)
_BACKOFF = (0.5, 2)
_LONGEST_LIMITED = 3600
"""Seconds in all that one round waits for a provider's rate limit, when no other model can take it."""
_PATIENCE = 10
"""The same when another can or a customer is waiting, and how long a failed attempt may take and still be repeated."""
_SHUNNED_SECONDS = 30
_LOCAL = ResourceSpec(kind="model", adapter="local")


@dataclass(frozen=True)
class Manner:
    binding: str
    stream: bool = False
    grounded: bool = False


@dataclass(frozen=True)
class Played:
    reply: Reply
    faults: list[str]
    """What in its text does not trace to the evidence."""
    outage: bool
    """Whether the local model stood in."""
    reused: bool


async def play(steps: Steps, manner: Manner, prompt: Prompt, after: object) -> Played:
    """`after` is what the model was last told."""

    async def work(step: JournalStep) -> Json:
        models = _models(steps, step, manner)
        while True:
            faults = steps.notes(step, "model_fault")
            if faults and faults[-1]["pause"]:
                await steps.delay(step, f"fault:{len(faults)}", faults[-1]["pause"])
            budget.check(steps)
            bound, has_next = _next_model(steps, models, faults)
            started = time.monotonic()
            try:
                reply, untraced = await _generate(steps, bound, prompt, manner)
            except ModelError as error:
                _note_fault(steps, step, bound, error, time.monotonic() - started, has_next=has_next)
                continue
            return _entry(steps, bound, reply, time.monotonic() - started) | ({"faults": untraced} if untraced else {})

    data = await steps.perform("model", steps.next("model", after), work)
    reply = schemas.load(schemas.adapter(Reply), data["reply"])
    return Played(reply, data.get("faults", []), "outage" in data, "reused" in data)


def _models(steps: Steps, step: JournalStep, manner: Manner) -> list[Bound]:
    """In order of preference. The local model comes last, and only where a customer is waiting for an answer."""
    first = steps.pinned.bound(manner.binding)
    if first.spec.kind != "model" or not all(grant.reaches(manner.binding) for grant in step.branch.grants):
        raise Denied(f'"{manner.binding}" is not a model that this code may use.')
    names = [name for name in steps.pinned.spec.assistant.fallbacks if name in steps.pinned.bindings]
    models = [first, *(steps.pinned.bound(name) for name in names if name != manner.binding)]
    if manner.grounded and steps.session.conversation:
        models.append(Bound("", steps.session.tenant, "(local)", 0, _LOCAL, None))
    return models


def _next_model(steps: Steps, models: list[Bound], faults: list[Json]) -> tuple[Bound, bool]:
    """A model that was just found to be down is passed over for a while, so that each turn does not wait for it."""
    spent = {fault["crn"] for fault in faults if fault["given_up"]}
    outage = all(fault["passing"] for fault in faults if fault["given_up"])
    left = [bound for bound in models if bound.crn not in spent and (outage or bound.spec is not _LOCAL)]
    if not left:
        raise Failed(next(fault["reason"] for fault in faults if fault["given_up"]))
    now = clock.now()
    bound = next((bound for bound in left if steps.host.down_until.get(bound.crn, now) <= now), left[-1])
    return bound, bound is not left[-1]


def _entry(steps: Steps, bound: Bound, reply: Reply, seconds: float) -> Json:
    usage = reply.usage
    about = {"crn": bound.crn, "revision": bound.revision} | ({"outage": True} if bound.spec is _LOCAL else {})
    spent = {"rounds": 1, "tokens": usage.input_tokens + usage.output_tokens, "cost": usage.cost}
    if steps.memory.spent["tool_calls"] + len(reply.tool_calls) > steps.limits.tool_calls:
        return about | failure(budget.exceeded(steps, "tool_calls")) | {"spent": spent}
    spent |= {"tool_calls": len(reply.tool_calls), "seconds": round(seconds, 4)}
    return about | {"reply": asdict(reply), "spent": spent}


async def _generate(steps: Steps, bound: Bound, prompt: Prompt, manner: Manner) -> tuple[Reply, list[str]]:
    streams = manner.stream and steps.session.conversation and not steps.holds_replies and bound.spec is not _LOCAL
    draft = Draft(steps.session) if streams else None
    steps.drafted |= streams
    check = Check(prompt, draft.add if draft else None) if manner.grounded else None
    faults: list[str] | None = None
    try:
        secret = (await calls.access_for(steps, bound)).secret
        model: Model = await steps.host.adapter(bound)
        async with budget.time_left(steps):
            reply = await model.generate(prompt, secret, (check.feed if check else draft.add) if draft else None)
        faults = check.faults_in(reply.text) if check else []
    except (ModelError, LimitExceeded):
        raise
    except Denied as revoked:
        raise ModelError("The model's credential has no secret.") from revoked
    except Exception as error:
        raise ModelError(f"The model's adapter raised {type(error).__name__}.") from error
    finally:
        if draft:
            draft.close(keep=faults == [])
    return reply, faults


def _note_fault(
    steps: Steps, step: JournalStep, bound: Bound, error: ModelError, seconds: float, *, has_next: bool
) -> None:
    """Being told to wait spends no attempt."""
    limited = error.retry_after is not None
    faults = steps.notes(step, "model_fault")
    earlier = [fault["pause"] for fault in faults if (fault["crn"], fault["limited"]) == (bound.crn, limited)]
    if error.retry_after is not None:
        pause = max(error.retry_after, min(0.1 * 2 ** len(earlier[:10]), 60))
        given_up = sum(earlier) + pause > (_PATIENCE if has_next or steps.answering else _LONGEST_LIMITED)
    else:
        tries = 0 if has_next and seconds > _PATIENCE else 1 if has_next else len(_BACKOFF)
        given_up = not error.retryable or len(earlier) >= tries
        pause = 0 if given_up else _BACKOFF[len(earlier)]
    passing = error.retryable or limited
    if given_up:
        logger.error("The model %s failed in run %s: %s", bound.crn, steps.run.id, error)
    if given_up and passing:
        steps.host.down_until[bound.crn] = clock.after(max(error.retry_after or 0, _SHUNNED_SECONDS))
    fault = {"crn": bound.crn, "reason": str(error), "limited": limited, "passing": passing, "given_up": given_up}
    timing = {"pause": 0 if given_up else pause, "spent": {"seconds": 0 if limited else seconds}}
    steps.recorder.add(step, "model_fault", fault | timing)
