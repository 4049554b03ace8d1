"""The built-in support agent. A deployment gives it instructions, a knowledge base and tools."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from constal.sdk.agents import agent
from constal.sdk.context import Context, Response
from constal.sdk.small_talk import is_small_talk
from constal.sdk.values import History, Passage

_SEARCHED_MESSAGES = 6
_SEARCHED_CHARACTERS = 400
_NO_ANSWER = "I don't have an answer to that. You can try other words, or ask for a person."
_ADMISSION = re.compile(r"n['\u2019]t\b|\b(?:no|not|nothing|cannot|unable|sorry|afraid|else)\b", re.IGNORECASE)
_SETBACKS = {
    "unanswered": ("no_answer", "The knowledge base had nothing for two questions in a row."),
    "failed": ("failure", "A tool failed twice."),
}


@agent(id="support", version="1.0.0")
async def support(message: str, ctx: Context) -> dict[str, Any]:
    return await answer(message, ctx, ctx.instructions, ctx.tools)


async def answer(message: str, ctx: Context, instructions: str, tools: Sequence[str]) -> dict[str, Any]:
    history = await ctx.ledger.view("history")
    passages = await _search(message, history, ctx)
    response = await ctx.turn(
        system=instructions, objective=message, history=history, passages=passages, tools=tools, stream=True
    )
    if _says_nothing(response) and not is_small_talk(message):
        response = replace(response, text=_NO_ANSWER)
    for result in response.tool_calls:
        # A write is already a fact, its receipt.
        if result.status == "done" and result.text and not result.told:
            await ctx.commit({"kind": "retrieved", "tool": result.call.name, "text": result.text})
    if not response.handed_off and (cause := await _cause_to_stop(message, history, passages, response, ctx)):
        await ctx.reply(response.text, citations=response.citations)
        await ctx.handoff(cause[1], trigger=cause[0])
    return {"text": response.text, "citations": response.citations}


def _says_nothing(response: Response[None]) -> bool:
    """Silence is right after a receipt, a notice, or a card or form that the customer left."""
    shown = any(result.told or result.status == "rejected" for result in response.tool_calls)
    return not (response.text.strip() or shown or response.handed_off)


async def _search(message: str, history: History, ctx: Context) -> list[Passage]:
    if "knowledge" not in ctx.resources or is_small_talk(message):
        return []
    spoken = [line for line in history.messages if line.role != "notice"][-_SEARCHED_MESSAGES:]
    earlier = [{"role": line.role, "text": line.text[:_SEARCHED_CHARACTERS]} for line in spoken]
    found = await ctx.invoke(ctx.resources.knowledge, "search", {"question": message, "history": earlier})
    return [Passage(**passage) for passage in found["passages"]]


async def _cause_to_stop(
    message: str, history: History, passages: list[Passage], response: Response[None], ctx: Context
) -> tuple[str, str] | None:
    """The trigger and reason for a handoff that the model did not ask for."""
    statuses = [result.status for result in response.tool_calls]
    if "unknown" in statuses and "done" not in statuses:
        return "not_offered", "The request needs an action that the assistant does not have."
    if statuses.count("failed") > 1:
        return _SETBACKS["failed"]
    answered = passages or statuses or history.pending or is_small_talk(message) or _moves_on(message, response.text)
    if "failed" in statuses:
        setback = "failed"
    elif "knowledge" in ctx.resources and not answered and not response.needs_sign_in:
        setback = "unanswered"
    else:
        return None
    await ctx.commit({"kind": setback, "question": message[:_SEARCHED_CHARACTERS]})
    return _SETBACKS[setback] if _was_last(setback, history) else None


def _moves_on(message: str, reply: str) -> bool:
    """Whether a reply asks for a detail, or gives a new figure, which the grounding check found on record."""
    asks = reply.rstrip().endswith("?") and not _ADMISSION.search(reply)
    return asks or bool(set(re.findall(r"\d+", reply)) - set(re.findall(r"\d+", message)))


def _was_last(setback: str, history: History) -> bool:
    """Whether the customer's previous question ended the same way, with no word from staff or the runtime since."""
    earlier = [fact.get("question", "") for fact in history.facts if fact.get("kind") in (setback, "disposition")][-1:]
    for line in reversed(history.messages):
        if line.role == "staff" or (line.role == "notice" and setback == "unanswered"):
            return False
        if line.role == "customer" and not is_small_talk(line.text):
            return any(line.text[:40] in question for question in earlier)
    return False
