"""`ctx.spawn`: a child run in the same session, joined through a wait."""

from collections.abc import Mapping, Sequence
from typing import Any

from constal.catalog.manifest import Limits
from constal.lib import ids, schemas
from constal.sdk.agents import Agent
from constal.sdk.errors import Denied, LimitExceeded
from constal.sdk.values import Json
from runs import endings, scheduling, waits
from runs.engine import code
from runs.engine.grants import Grant
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps
from runs.models import Run, Wait

MAX_DEPTH = 10


async def spawn(
    steps: Steps,
    agent: Agent[Any],
    request: Any,
    tools: Sequence[str] | None,
    bindings: Sequence[str] | None,
    limits: Mapping[str, float] | None,
) -> Any:
    step = steps.next(f"spawn:{agent.id}", [request, tools, bindings, limits])
    session, parent = steps.session, steps.run

    async def work(step: JournalStep) -> Json:
        depth = steps.request.get("depth", 0) + 1
        if depth > MAX_DEPTH:
            raise LimitExceeded(f"Children may be nested {MAX_DEPTH} deep.")
        grant = Grant(f"Agent {agent.id}", None if bindings is None else [*bindings, agent.model], tools)
        _check_narrower(steps, step, tools or (), bindings or ())
        budget = {name: min(most, (limits or {}).get(name, most)) for name, most in steps.limits}
        given = {"input": request, "grants": [*step.branch.grants, grant], "limits": budget, "depth": depth}
        given |= {"claims": session.principal.claims, "holds_replies": steps.holds_replies}
        given |= {"answering": steps.request.get("answering")}
        origin = ids.derived("run", parent.origin, step.id)
        if notes := steps.notes(step, "spawn"):
            child = notes[0]["child"]
        else:
            job = scheduling.Job(steps.pinned.id, parent.queue, agent.id, agent.version)

            after = steps.failures.known_to(step.branch)

            def start(held: bool) -> Json:
                child = ids.new("run") if Run.unscoped.filter(id=origin).exists() else origin
                scheduling.create(session, job, given, run_id=child, parent=parent.id, origin=origin)
                waits.open_wait(session, parent.id, waits.Question(endings.join_id(child), Wait.Kind.CHILD))
                return {"child": child, "agent": agent.id, "version": agent.version, "after": after}

            steps.left_open = True
            child = (await steps.recorder.record(step, "spawn", start))["child"]
        ending = (await steps.replay.until_closed(step, endings.join_id(child))).answer(session)
        return {"child": child, "value": ending.pop("output", None), **ending}

    data = await steps.perform("child", step, work, {"agent": agent.id})
    return schemas.load(agent.output, data["value"])


def checked_request(agent: Agent[Any], request: object, limits: Mapping[str, float] | None) -> Any:
    if not isinstance(agent, Agent):
        raise TypeError(f"Spawn an agent declared with @agent, not {type(agent).__name__}.")
    Limits.model_validate(limits or {})
    return code.checked(agent.input, request, f"The input of {agent.id}")


def _check_narrower(steps: Steps, step: JournalStep, tools: Sequence[str], bindings: Sequence[str]) -> None:
    grants = step.branch.grants
    for name in tools:
        if not all(grant.offers(name) for grant in grants):
            raise Denied(f'A child cannot have the tool "{name}", which its parent lacks.')
    for name in bindings:
        binding = steps.pinned.bound(name.partition(".")[0]).binding
        if not all(grant.reaches(binding) for grant in grants):
            raise Denied(f'A child cannot have the binding "{name}", which its parent lacks.')
