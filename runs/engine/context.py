"""The `ctx` that agent code is given. constal.sdk.context documents each call."""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, cast

from pydantic import BaseModel

from constal.lib import canonical, clock, ids, schemas
from constal.sdk.agents import Agent
from constal.sdk.context import Audience, Binding, Decision, Proposal, Resources, Response, Retry, View, WaitToken
from constal.sdk.errors import Denied
from constal.sdk.model import Prompt
from constal.sdk.tools import Tool
from constal.sdk.values import History, Json, Passage, Principal
from runs import history, ledger
from runs.engine import children, code, gate, questions, replies, toolbox
from runs.engine.consent import Approval
from runs.engine.replay import JournalStep
from runs.engine.rounds import Manner
from runs.engine.steps import Steps, storable
from runs.engine.turns import Turn
from runs.handoffs import Cause


class RunLedger:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    async def view(self, name: View = "history", *, entries: int = 40, tokens: int = 4000) -> History:
        if name not in history.KINDS or entries < 1 or tokens < 1:
            raise ValueError(f"A view is one of {', '.join(history.KINDS)}, with bounds of at least 1.")
        steps = self._steps
        wanted = history.View(name=name, entries=entries, tokens=tokens, answering=steps.request.get("answering"))
        seen: History | None = None

        async def work(step: JournalStep) -> Json:
            nonlocal seen
            seen = await steps.recorder.read(partial(history.read, steps.session, wanted))
            return {"view": seen.view}

        step = steps.next(f"view:{name}", [entries, tokens])
        data = await steps.perform("view", step, work)
        return seen or await steps.reread(step, partial(history.read, steps.session, data["view"]))


class RunContext:
    def __init__(self, steps: Steps, agent: Agent[Any]) -> None:
        self._steps, self._agent = steps, agent
        self._answers: list[tuple[object, Json, Json | None]] = []
        self.run_id = steps.run.id
        self.instructions = steps.pinned.spec.instructions
        self.ledger = RunLedger(steps)

    @property
    def principal(self) -> Principal:
        principal = self._steps.session.principal
        return Principal(principal.tenant, principal.customer, canonical.plain(principal.claims), principal.expires)

    @property
    def tools(self) -> tuple[str, ...]:
        names = (*self._steps.pinned.spec.tools, *[toolbox.HANDOFF.name] * self._steps.session.conversation)
        return tuple(name for name in names if all(grant.offers(name) for grant in self._steps.branch.grants))

    @property
    def routes(self) -> dict[str, Json]:
        return {name: route.model_dump() for name, route in self._steps.pinned.spec.assistant.routes.items()}

    def agent(self, id: str, version: str) -> Agent[Any]:
        if (id, version) not in self._steps.host.agents:
            raise ValueError(f"There is no agent {id} {version}. Name its module in CONSTAL_AGENTS.")
        return self._steps.host.agents[id, version]

    @property
    def resources(self) -> Resources:
        grants = self._steps.branch.grants
        return Resources(name for name in self._steps.pinned.bindings if all(grant.reaches(name) for grant in grants))

    async def turn(
        self,
        *,
        system: str = "",
        objective: str = "",
        context: Mapping[str, Any] | None = None,
        history: History | None = None,
        passages: Sequence[Passage] = (),
        tools: Sequence[str | Tool] = (),
        artifact: Any = None,
        model: str | None = None,
        stream: bool = False,
        grounded: bool | None = None,
    ) -> Response[Any]:
        if not isinstance(system, str) or not isinstance(objective, str):
            raise TypeError("A turn's `system` and `objective` are strings. Pass data as `context`.")
        offers = toolbox.gather(self._steps, self, self._agent.tools, tools)
        data = storable(dict(context or {}), "A turn's context")
        prompt = Prompt(system, objective, history or History(), data, tuple(passages))
        manner = Manner(
            model or self._agent.model, stream, artifact is None and (stream if grounded is None else grounded)
        )
        return await Turn(self._steps, manner, offers, artifact).run(prompt)

    async def invoke(
        self,
        resource: Binding,
        operation: str,
        arguments: Mapping[str, Any] | BaseModel | None = None,
        *,
        dedupe_key: str | None = None,
        approval: object = None,
    ) -> Any:
        if not isinstance(resource, Binding):
            raise TypeError("Name the resource by its binding, as in `ctx.resources.shop`.")
        given = storable(arguments if isinstance(arguments, BaseModel) else dict(arguments or {}), "A call's arguments")
        granted = None if approval is None else self._spend(approval, Proposal(resource.name, operation, given))
        return await gate.invoke(self._steps, resource.name, operation, given, dedupe_key, granted)

    def _spend(self, decision: object, call: Proposal) -> Approval:
        """What was answered and shown is read from the journal's copy, which agent code cannot edit."""
        for index, (given, answer, shown) in enumerate(self._answers):
            if (
                given is decision
                and answer["role"]
                and canonical.digest(shown) == canonical.digest(canonical.plain(call))
            ):
                if not isinstance(answer["value"], dict) or answer["value"].get("approved") is not True:
                    raise Denied("That decision was not an approval.")
                self._answers[index] = (given, answer, None)
                return Approval(answer["wait"], answer["by"], answer["role"])
        raise Denied(
            "`approval` must be an unused answer from staff to "
            "`ctx.wait(..., show=resource.proposal(operation, arguments))` for this exact call."
        )

    async def step(
        self, key: str, fn: Callable[[str], Awaitable[Any]], *, output: Any = None, retry: Retry | int | None = None
    ) -> Any:
        if not isinstance(key, str) or not callable(fn):
            raise TypeError("Call `ctx.step(key, fn)` with a string and an async function that takes the step's token.")
        step = self._steps.next(f"step:{key}")
        token = ids.derived("step", self._steps.run.origin, step.id)
        kind = schemas.adapter(output or Any)
        policy = Retry(attempts=retry) if isinstance(retry, int) else retry or code.ONCE
        return schemas.load(kind, await code.run(self._steps, "step", step, key, partial(fn, token), kind, policy))

    async def wait(
        self,
        label: str | WaitToken[Any],
        *,
        schema: Any = Decision,
        audience: Audience | None = None,
        show: object = None,
        timeout: float | None = None,
    ) -> Any:
        steps = self._steps
        kind = schemas.adapter(label.schema if isinstance(label, WaitToken) else schema)
        shown = canonical.plain(show) if isinstance(show, Proposal) else None
        if isinstance(label, WaitToken):
            answer = await questions.await_token(steps, label.value, kind)
        else:
            audience = audience or ("customer" if steps.session.conversation else "staff")
            if audience not in questions.AUDIENCES:
                raise ValueError(f"A wait's audience is one of {', '.join(questions.AUDIENCES)}; not {audience!r}.")
            form = questions.Form(label, kind.json_schema(), audience, show, questions.checked_seconds(timeout), kind)
            answer = await questions.ask(steps, form)
        value = schemas.load(kind, canonical.plain(answer["value"]))
        self._answers.append((value, answer, shown))
        return value

    async def token(self, label: str, *, schema: Any, timeout: float | None = None) -> WaitToken[Any]:
        shape = schemas.adapter(schema).json_schema()
        return WaitToken(
            await questions.open_token(self._steps, label, shape, questions.checked_seconds(timeout)), schema
        )

    def answered_by(self, answer: object) -> str:
        for given, record, _ in reversed(self._answers):
            if given is answer:
                return cast(str, record["by"])
        raise ValueError("Pass the very object that `ctx.wait` returned, in the step that waited for it.")

    async def sleep(self, seconds: float) -> None:
        duration = questions.checked_seconds(seconds) or 0

        async def work(step: JournalStep) -> Json:
            await self._steps.delay(step, "sleep", duration)
            return {"seconds": duration}

        await self._steps.perform("sleep", self._steps.next("sleep"), work)

    def spawn(
        self,
        agent: Agent[Any],
        input: object = None,
        *,
        tools: Sequence[str] | None = None,
        bindings: Sequence[str] | None = None,
        limits: Mapping[str, float] | None = None,
    ) -> asyncio.Task[Any]:
        request, branch = children.checked_request(agent, input, limits), self._steps.branch
        self._steps.host.agents.setdefault((agent.id, agent.version), agent)
        child = asyncio.create_task(children.spawn(self._steps, agent, request, tools, bindings, limits))
        branch.spawned.append(child)
        return child

    async def _value(self, name: str, make: Callable[[], object]) -> str:
        async def work(step: JournalStep) -> Json:
            return {"name": name, "value": make()}

        # Durable at once: code that has seen it may pass it to a step that a crash then repeats.
        return str((await self._steps.run_code("value", self._steps.next(name), work, {}))["value"])

    async def now(self) -> datetime:
        return datetime.fromisoformat(await self._value("now", clock.now))

    async def uuid(self) -> uuid.UUID:
        return uuid.UUID(await self._value("uuid", uuid.uuid4))

    async def commit(self, fact: Mapping[str, Any] | BaseModel) -> None:
        if not isinstance(fact, Mapping | BaseModel):
            raise TypeError('A fact is a dict or a Pydantic model, such as {"kind": "answer", "text": text}.')
        steps, data = self._steps, storable(fact if isinstance(fact, BaseModel) else dict(fact), "A fact")

        def change(held: bool) -> Json:
            return {"position": ledger.append(steps.session, "fact", data, "agent")}

        await steps.transact("commit", steps.next("commit", data), change)

    async def reply(self, text: str, *, citations: Sequence[Json] = ()) -> bool:
        if not isinstance(text, str):
            raise TypeError("A reply is a string.")
        message = storable({"text": text, "citations": citations}, "A reply")
        if fault := schemas.fault(replies.CITATIONS, message["citations"]):
            raise ValueError(f"Pass citations as a turn's response gives them: {fault}")
        return await replies.send(self._steps, message)

    async def handoff(self, reason: str = "", *, summary: str = "", queue: str = "", trigger: str = "agent") -> None:
        if not all(re.fullmatch(r"[A-Za-z0-9_-]{0,50}", word) for word in (queue, trigger)):
            raise ValueError("A handoff's queue and trigger are words of up to 50 letters, digits and dashes.")
        await replies.hand_off(
            self._steps, Cause(trigger, str(reason) or "The agent asked for a person."), str(summary), queue
        )
