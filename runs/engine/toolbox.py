"""The tools of one turn: those of the deployment, the agent's Python tools, and the runtime's own."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pydantic

from constal.catalog.manifest import Choices, ToolConfig
from constal.lib import display, schemas
from constal.sdk.context import Context
from constal.sdk.errors import Denied, InvalidArguments, StepError
from constal.sdk.model import FORM_TOOL, ToolSpec
from constal.sdk.tools import Tool
from constal.sdk.values import Json
from runs import requests, waits
from runs.engine import budget, code, consent, gate, questions, replies
from runs.engine.grants import Grant
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps
from runs.handoffs import Cause

HANDOFF = ToolSpec(
    "handoff",
    "Pass the conversation to a person on the support team.",
    {
        "type": "object",
        "properties": {
            "cause": {"type": "string", "maxLength": 200, "description": "Why a person is needed, in a few words."},
            "summary": {"type": "string", "maxLength": 2000, "description": "What the person needs to know."},
        },
        "additionalProperties": False,
    },
    (
        "I want to talk to a person",
        "Can I speak to a human?",
        "Put me through to an agent",
        "Connect me with someone from your team",
        "I need a real person, not a bot",
        "Transfer me to customer service",
        "Let me speak to a representative",
        "Is there anyone I can talk to?",
        "Get me your manager",
        "Live agent please",
        "Human",
        "Operator",
    ),
)
_MAX_CHOICES = 50


@dataclass(frozen=True)
class Offer:
    spec: ToolSpec
    run: Callable[[Json], Awaitable[Any]]
    show: Callable[[Any], str] = lambda value: ""
    personal: bool = False
    tells: bool = False
    """Whether the runtime shows the customer its success."""
    title: str = ""
    operation: str = ""
    hands_off: bool = False
    choices: dict[str, Choices] = field(default_factory=dict)


def gather(steps: Steps, ctx: Context, known: dict[str, Tool], wanted: Sequence[str | Tool]) -> dict[str, Offer]:
    """The wanted tools that this branch's grants allow."""
    offers: dict[str, Offer] = {}
    grants = steps.branch.grants
    for item in wanted:
        name = item.name if isinstance(item, Tool) else item
        if not all(grant.offers(name) for grant in grants):
            continue
        if tool := item if isinstance(item, Tool) else known.get(name):
            offers[name] = _python(steps, ctx, tool)
        elif config := steps.pinned.spec.tools.get(name):
            if offer := _configured(steps, name, config):
                offers[name] = offer
        elif name == HANDOFF.name:
            offers[name] = Offer(HANDOFF, partial(_hand_off, ctx), tells=True, hands_off=True)
        else:
            names = ", ".join([*known, *steps.pinned.spec.tools, HANDOFF.name])
            raise ValueError(
                f'There is no tool named "{name}" (tools: {names}). Add it to the deployment, or use @tool.'
            )
    return offers


def _configured(steps: Steps, name: str, config: ToolConfig) -> Offer | None:
    """A tool whose scoped binding has no match is absent, except that a visitor is told to sign in for it."""
    binding, _, key = config.operation.partition(".")
    if binding not in steps.pinned.bindings:
        spec = ToolSpec(name, config.description, {"type": "object"}, config.examples)
        locked = Offer(spec, partial(gate.invoke, steps, binding, key), personal=True)
        return None if steps.session.principal.verified else locked
    bound = steps.pinned.bound(binding)
    operation = bound.operation(key)
    if any(grant.refusal(binding, key, operation.effect_class) for grant in steps.branch.grants):
        return None
    if steps.session.conversation and not steps.pinned.spec.assistant.allows(bound.spec, operation):
        # The model can tell when it is wanted, but only a person can do it.
        spec = ToolSpec(name, config.description, {"type": "object"}, config.examples, operation.writes)
        cause = Cause("not_offered", f"The request needs {name}, which the assistant is not allowed at its level.")
        return Offer(spec, lambda arguments: replies.hand_off(steps, cause), tells=True, hands_off=True)

    async def run(arguments: Json) -> Any:
        value = await gate.invoke(steps, binding, key, arguments)
        return value if config.fields is None else display.only(value, config.fields)

    return Offer(
        ToolSpec(name, config.description, operation.arguments, config.examples, operation.writes),
        run,
        lambda value: display.render(config.display, value) or config.empty,
        personal=bound.personal(key),
        tells=operation.writes and steps.session.conversation,
        title=operation.title,
        operation=config.operation,
        choices=config.choices,
    )


def _python(steps: Steps, ctx: Context, tool: Tool) -> Offer:
    async def run(arguments: Json) -> Any:
        try:
            given = dict(tool.arguments.model_validate(arguments)) | ({"ctx": ctx} if tool.takes_context else {})
        except pydantic.ValidationError as error:
            raise InvalidArguments(schemas.explain(error)) from None
        grant = Grant(f"Tool {tool.name}", tool.needs, None, tool.effect, tool.name)
        step = steps.next(f"tool:{tool.name}", arguments)

        async def timed() -> Any:
            if tool.name in steps.stops:
                with steps.branch.call():
                    raise await consent.stopped(steps)
            async with budget.time_left(steps):
                return await tool.function(**given)

        return await code.run(steps, "tool", step, tool.name, timed, tool.output, grant=grant)

    needed = steps.pinned.operations(tool.needs)
    spec = ToolSpec(tool.name, tool.description, tool.parameters, tool.examples, tool.effect != "read-only")
    personal = bool(needed) and all(operation.personal for operation in needed.values())
    return Offer(spec, run, partial(display.render, tool.display), personal)


async def _hand_off(ctx: Context, arguments: Json) -> None:
    if fault := schemas.fault(HANDOFF.parameters, arguments):
        raise InvalidArguments(fault)
    await ctx.handoff(
        arguments.get("cause") or "The assistant asked for a person.",
        summary=arguments.get("summary", ""),
        trigger="model",
    )


def form_tool(steps: Steps, offers: dict[str, Offer]) -> Offer | None:
    """Lets the model ask the customer for a tool's missing arguments, with a form that the server draws."""
    names = [name for name, offer in offers.items() if offer.spec.parameters.get("required")]
    if not names or not steps.session.conversation:
        return None
    properties = {
        "tool": {"type": "string", "enum": names},
        "arguments": {"type": "object", "description": "The arguments that you already know."},
    }
    description = (
        "Show the customer a form for the arguments of a tool that you lack. Then call that tool with the result."
    )
    spec = ToolSpec(FORM_TOOL, description, {"type": "object", "properties": properties, "required": ["tool"]})

    async def run(arguments: Json) -> Json:
        if fault := schemas.fault(spec.parameters, arguments):
            raise InvalidArguments(fault)
        filled = await _fill(steps, offers[arguments["tool"]], arguments.get("arguments", {}))
        return {"tool": arguments["tool"], "arguments": filled}

    return Offer(spec, run)


async def _fill(steps: Steps, offer: Offer, known: Json) -> Json:
    whole = offer.spec.parameters
    if fault := schemas.fault({**whole, "required": []}, known):
        raise InvalidArguments(fault)
    task = offer.operation or offer.spec.name

    def left_earlier() -> Json:
        form = requests.open_form(steps.session, task)
        return {"known": waits.content(steps.session, form)["known"] if form else {}}

    async def recall(step: JournalStep) -> Json:
        return await steps.recorder.read(left_earlier)

    known = {**(await steps.perform("task", steps.next("task", task), recall))["known"], **known}
    missing = {name: whole["properties"][name] for name in whole["required"] if name not in known}
    if not missing:
        return known
    for name in [name for name in missing if name in offer.choices]:
        missing[name] = missing[name] | await _choices(steps, offer.choices[name])
    schema = {**whole, "properties": missing, "required": list(missing), "additionalProperties": False}
    shown = {row["label"]: row["value"] for row in display.rows(known, whole)}
    title = offer.title or offer.spec.name.replace("_", " ").capitalize()
    timeout = steps.pinned.spec.confirmation_timeout
    form = questions.Form(
        title, schema, "customer", shown, timeout, subject=requests.form_subject(steps.session, task), known=known
    )
    return known | dict((await questions.ask(steps, form))["value"])


async def _choices(steps: Steps, choices: Choices) -> Json:
    binding, _, operation = choices.operation.partition(".")
    items = await gate.invoke(steps, binding, operation, {})
    if not isinstance(items, list) or not items:
        raise Denied("There is nothing to choose from at the moment.")
    items = items[:_MAX_CHOICES]
    labels = [display.render(choices.label, item) for item in items]
    return {"enum": [display.pick(item, choices.value) for item in items], "x-labels": labels}


def reason_for_model(error: StepError) -> str:
    """An exception in a tool's own code may quote anything, so it stays in the journal."""
    return "The tool failed." if error.unexpected else error.reason
