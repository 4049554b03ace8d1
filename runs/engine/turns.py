"""`ctx.turn`: the bounded loop of model rounds and tool calls."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

import pydantic

from constal.lib import clock, schemas
from constal.sdk import errors
from constal.sdk.context import Response
from constal.sdk.model import FORM_TOOL, Prompt, Reply, Round, ToolCall, ToolResult, ToolSpec, Usage
from constal.sdk.small_talk import is_small_talk
from constal.sdk.values import Json, Passage
from runs.engine import calls, replies, rounds, toolbox
from runs.engine.grounding import UNSENT
from runs.engine.replay import JournalStep
from runs.engine.rounds import Manner
from runs.engine.steps import Steps
from runs.engine.toolbox import Offer
from runs.handoffs import Cause

ARTIFACT_TOOL = "submit_result"
MAX_CORRECTIONS = 2
MAX_REWRITES = 1
_OUTAGE = Cause("outage", "No model could be reached, and the request needs more than a quote.")


class Turn:
    def __init__(self, steps: Steps, manner: Manner, offers: dict[str, Offer], artifact: Any) -> None:
        self._steps, self._manner, self._offers = steps, manner, offers
        self._artifact = None if artifact is None else _Artifact(artifact)
        self._locked: dict[str, Offer] = {}
        self._silenced = False
        self._usage = Usage()
        self._made: list[ToolResult] = []

    async def run(self, prompt: Prompt) -> Response[Any]:
        prompt = await self._open(prompt)
        corrections = untraced = 0
        told: object = prompt.objective
        while True:
            played = await rounds.play(self._steps, self._manner, prompt, told)
            reply = played.reply
            self._usage += reply.usage
            if played.outage and not _fit_for_outage(reply, prompt):
                return await self._give_up(_OUTAGE, "The assistant is not fully available at the moment.")
            if played.faults and not reply.tool_calls:
                untraced += not played.reused
                if untraced > MAX_REWRITES:
                    return await self._ungrounded(played.faults)
                prompt, told = _corrected(prompt, played.faults), played.faults
                continue
            if not played.faults:
                await self._keep_text(reply, prompt)
            results = await self._call_all(reply.tool_calls)
            self._made += [result for result in results if result.call.name != ARTIFACT_TOOL]
            if self._silenced:
                return Response("", None, tuple(self._made), self._usage, handed_off=True)
            fault = next((result.text for result in results if result.status in ("invalid", "unknown")), None)
            if self._artifact and not results:
                fault = self._artifact.take_text(reply.text)
            if (self._artifact.given if self._artifact else not results) and not fault:
                return self._response(reply.text, prompt)
            corrections += bool(fault) and not played.reused
            if corrections > MAX_CORRECTIONS:
                raise errors.Failed(f"The model kept giving invalid arguments: {fault}")
            prompt, told = _continued(prompt, reply, results), [[r.status, r.value] for r in results]

    async def _keep_text(self, reply: Reply, prompt: Prompt) -> None:
        """A card, form or handoff takes the place of the draft, so what was said beside it is sent first."""
        offers = [self._offers[call.name] for call in reply.tool_calls if call.name in self._offers]
        shown = any(offer.tells or offer.spec.name == FORM_TOOL for offer in offers)
        if shown and reply.text.strip() and self._manner.stream and self._steps.session.conversation:
            message = {"text": reply.text, "citations": list(_citations(reply.text, prompt.passages))}
            await replies.send_aside(self._steps, message)

    def _response(self, text: str, prompt: Prompt) -> Response[Any]:
        artifact = self._artifact.value if self._artifact else None
        sign_in = bool(self._locked and re.search(r"\b(sign|log)(ed|ged)?[ -]?in\b", text, re.IGNORECASE))
        cited = _citations(text, prompt.passages)
        return Response(text, artifact, tuple(self._made), self._usage, cited, needs_sign_in=sign_in)

    async def _ungrounded(self, faults: list[str]) -> Response[Any]:
        reason = f"The model's answer did not trace to what was retrieved: {'; '.join(faults)[:500]}"
        if not self._steps.session.conversation:
            raise errors.Failed(reason)
        return await self._give_up(Cause("ungrounded", reason), "I don't know the answer to that.")

    async def _give_up(self, cause: Cause, notice: str) -> Response[Any]:
        await replies.hand_off(self._steps, cause, notice=notice)
        return Response("", None, tuple(self._made), self._usage, handed_off=True)

    async def _open(self, prompt: Prompt) -> Prompt:
        """Journal what the model is given, with the transcript and the instructions only referred to."""
        steps, offers = self._steps, self._offers
        instructed = prompt.system == steps.pinned.spec.instructions
        given = {
            "system": None if instructed else prompt.system,
            "objective": None if prompt.objective == steps.request["input"] else prompt.objective,
            "history": prompt.history.view or asdict(prompt.history),
            "context": prompt.context,
            "passages": prompt.passages,
        }

        async def offer(step: JournalStep) -> Json:
            principal = steps.session.principal
            signed_in = principal.verified and (principal.expires is None or principal.expires > clock.now())
            locked = [name for name, offer in offers.items() if offer.personal and not signed_in]
            self._add_own(locked)
            return {"tools": list(self._offers), "locked": locked, **given}

        opened = await steps.perform("turn", steps.next("turn", [given, list(offers)]), offer)
        self._offers = offers
        self._add_own(opened["locked"])
        specs = [tuple(offer.spec for offer in group.values()) for group in (self._offers, self._locked)]
        return replace(prompt, tools=specs[0], locked=specs[1])

    def _add_own(self, locked: list[str]) -> None:
        self._locked = {name: self._offers[name] for name in locked}
        usable = {name: offer for name, offer in self._offers.items() if name not in locked}
        own = (toolbox.form_tool(self._steps, usable), self._artifact and self._artifact.offer())
        self._offers = usable | {offer.spec.name: offer for offer in own if offer}

    async def _call_all(self, requested: Sequence[ToolCall]) -> tuple[ToolResult, ...]:
        """A handoff goes last, so that it does not withdraw the cards of the calls made beside it."""
        last = [name for name, offer in self._offers.items() if offer.hands_off]
        work = [call for call in requested if call.name not in last]
        done = [await self._call(work[0])] if len(work) == 1 else list(await asyncio.gather(*map(self._call, work)))
        results = iter(done)
        return tuple([next(results) if call in work else await self._call(call) for call in requested])

    async def _call(self, call: ToolCall) -> ToolResult:
        if call.name in self._locked:
            return ToolResult(call, "denied", text=calls.SIGN_IN)
        if (offer := self._offers.get(call.name)) is None:
            return ToolResult(call, "unknown", text="There is no such tool.")
        if not isinstance(call.arguments, dict):
            return ToolResult(call, "invalid", text="The arguments must be a JSON object.")
        try:
            value = await offer.run(call.arguments)
        except errors.StepError as error:
            # A model that hears "failed" may call again, and the tool would repeat the write that it had made.
            if error.wrote or isinstance(error, errors.LimitExceeded):
                raise
            self._silenced |= isinstance(error, errors.TakenOver) or error.rule == "stopped"
            return ToolResult(call, _status(error), text=toolbox.reason_for_model(error), told=error.told)
        self._silenced |= offer.hands_off
        return ToolResult(call, "done", value, offer.show(value), offer.tells)


def _status(error: errors.StepError) -> Literal["invalid", "denied", "rejected", "failed"]:
    if isinstance(error, errors.InvalidArguments):
        return "invalid"
    if isinstance(error, errors.Denied):
        return "denied"
    return "rejected" if isinstance(error, errors.Rejected | errors.WaitTimeout) else "failed"


def _fit_for_outage(reply: Reply, prompt: Prompt) -> bool:
    """Standing in for a provider, the local model may quote, or show what this turn has already done."""
    has_something = prompt.rounds or _citations(reply.text, prompt.passages) or is_small_talk(prompt.objective)
    return bool(has_something) and not reply.tool_calls


def _corrected(prompt: Prompt, faults: list[str]) -> Prompt:
    correction = (
        "Your last draft was not sent, because these do not trace to the passages, tool results or receipts. "
        "Answer again without them, or say that you do not know."
    )
    return replace(prompt, context={**prompt.context, UNSENT: {"why": correction, "untraced": faults}})


def _continued(prompt: Prompt, reply: Reply, results: tuple[ToolResult, ...]) -> Prompt:
    if results:
        return replace(prompt, rounds=(*prompt.rounds, Round(reply, results)))
    return replace(prompt, objective=f"{prompt.objective}\n\nGive your answer by calling {ARTIFACT_TOOL}.")


def _citations(text: str, passages: Sequence[Passage]) -> tuple[Json, ...]:
    groups = re.findall(r"\[(\d{1,3}(?:, ?\d{1,3})*)\]", text)
    cited = {int(number) for group in groups for number in group.split(",")}
    return tuple(
        {"number": number, "title": passage.title, "source": passage.source, "url": passage.url}
        for number, passage in enumerate(passages, 1)
        if number in cited
    )


class _Artifact:
    """A typed result, which the model gives by calling a tool or as bare JSON text."""

    def __init__(self, kind: Any) -> None:
        self._wrapped = schemas.adapter(kind).json_schema().get("type") != "object"
        self._kind = schemas.adapter(pydantic.create_model("Result", value=(kind, ...)) if self._wrapped else kind)
        self._bare = schemas.adapter(kind)
        self.given = False
        self.value: Any = None

    def offer(self) -> Offer:
        return Offer(ToolSpec(ARTIFACT_TOOL, "Give your final result.", self._kind.json_schema()), self._take)

    async def _take(self, arguments: Json) -> None:
        try:
            value = schemas.load(self._kind, arguments)
        except pydantic.ValidationError as error:
            raise errors.InvalidArguments(schemas.explain(error)) from None
        self.given, self.value = True, value.value if self._wrapped else value

    def take_text(self, text: str) -> str | None:
        """Returns what is wrong with it, if anything."""
        try:
            self.value, self.given = self._bare.validate_json(text), True
        except pydantic.ValidationError as error:
            return schemas.explain(error)
        return None
