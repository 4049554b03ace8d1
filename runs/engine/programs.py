"""Driving an agent's code from its input to its output, in either mode."""

import inspect
from dataclasses import is_dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter

from constal.lib import canonical, schemas
from constal.sdk.agents import Agent, Step
from constal.sdk.values import Json
from runs.engine import code, listening, replies
from runs.engine.context import RunContext
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps
from runs.models import Run


async def drive(steps: Steps, agent: Agent[Any], checkpoint: Json | None) -> Json:
    """Returns the run's result: its "output", or the error that ended it."""
    try:
        if steps.answering and checkpoint is None and not await listening.listen(steps):
            return {"output": None}
        if agent.mode == "durable":
            output = await _durable(steps, agent, checkpoint)
        else:
            request = schemas.load(agent.input, canonical.plain(steps.request["input"]))
            output = await code.with_children(steps.branch, agent.code(request, RunContext(steps, agent)))
        output = code.checked(agent.output, output, f"The output of {agent.id}")
        if steps.holds_replies and steps.answering and not steps.replied and (message := replies.in_output(output)):
            await replies.send(steps, message)
        return {"output": output}
    except (Exception, SystemExit) as error:
        return code.describe(error)


def _call(agent: Agent[Any], name: str, *arguments: object) -> Any:
    """Each call gets a new instance, so nothing can be carried between steps except in the stored state."""
    method = getattr(agent.code, name)
    takes_self = len(inspect.signature(method).parameters) > len(arguments)
    return method(agent.code(), *arguments) if takes_self else method(*arguments)


async def _durable(steps: Steps, agent: Agent[Any], saved: Json | None) -> Any:
    what, kind = f"The state of {agent.id}", agent.state
    if saved is None or kind is None:
        initial = _call(agent, "init", schemas.load(agent.input, canonical.plain(steps.request["input"])))
        kind = kind or schemas.adapter(
            type(initial) if isinstance(initial, BaseModel) or is_dataclass(initial) else Any
        )
        saved = saved or await _save(steps, 0, _stored(kind, initial, what), done=False)
    while not saved["done"]:
        number = saved["number"] + 1
        with steps.branch.inside(f"/{number}", step=False) as inside:
            state = schemas.load(kind, saved["state"])
            result = await code.with_children(inside, _call(agent, "step", state, RunContext(steps, agent)))
        if not isinstance(result, Step):
            raise TypeError(f"{agent.id}.step must return Step(state, done=...), not {type(result).__name__}.")
        saved = await _save(steps, number, _stored(kind, result.state, what), done=bool(result.done))
    return _call(agent, "output", schemas.load(kind, saved["state"]))


def _stored(kind: TypeAdapter[Any], state: object, what: str) -> Any:
    stored = code.checked(kind, state, what)
    if not _same(*(kind.dump_python(schemas.load(kind, value), warnings=False) for value in (state, stored))):
        raise TypeError(
            f"{what} would not come back as it is: JSON has only strings for keys, and no sets or dates. "
            "Annotate what `init` returns with its exact type, such as dict[int, date]."
        )
    return stored


def _same(before: Any, after: Any) -> bool:
    """Equal, except that a tuple may come back as a list."""
    if isinstance(before, dict) and isinstance(after, dict):
        return before.keys() == after.keys() and all(_same(value, after[key]) for key, value in before.items())
    if isinstance(before, list | tuple) and isinstance(after, list | tuple):
        return len(before) == len(after) and all(map(_same, before, after))
    return bool(before == after)


async def _save(steps: Steps, number: int, state: Any, *, done: bool) -> Json:
    """Store the state, and move the point from which a resume reads the journal up to it."""
    step = JournalStep(f"/{number}", "", steps.branch)
    await steps.replay.go_live(step, starting=False)
    totals = {
        "totals": dict(steps.memory.spent),
        "replied": steps.replied,
        "holds_replies": steps.holds_replies,
        "failures": list(steps.failures),
    }

    def change(held: bool) -> Json:
        Run.unscoped.filter(id=steps.run.id).update(checkpoint=steps.recorder.position)
        return {"number": number, "state": state, "done": done, **totals}

    with step.branch.call():
        saved = await steps.recorder.record(step, "state", change, final=True)
    steps.memory.start_over()
    await steps.replay.go_live(step, starting=not done)
    return saved
