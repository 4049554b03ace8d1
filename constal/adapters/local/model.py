"""The model used when no provider is set. It quotes, picks a tool or says one of the sentences below."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace

from constal.adapters.local import arguments, phrases
from constal.adapters.local.choice import Match, choose
from constal.language.embeddings import EmbeddingError, embed
from constal.sdk import small_talk
from constal.sdk.adapter import Done, Outcome, Refused
from constal.sdk.model import FORM_TOOL, ModelError, Prompt, Reply, ToolCall, ToolResult
from constal.sdk.values import Json, Passage

HANDOFF_TOOL = "handoff"

HELLO = "Hello! How can I help?"
WELCOME = "You're welcome."
ANYTHING_ELSE = "What else can I help with?"
SIGN_IN = "You need to sign in before I can help with that."
USE_THE_BUTTONS = "Please answer the card or form above with its buttons. A typed reply does not confirm or cancel it."
NOTHING = "I don't have an answer to that."
ASK_FOR_A_PERSON = "You can try other words, or ask for a person."
MISSING = "Please ask again and include: {}."


class LocalModel:
    def __init__(self, tenant: str, settings: Json) -> None:
        if unknown := sorted(set(settings) - {"words_per_second"}):
            raise ValueError(f'The local model has no setting "{unknown[0]}". Its only one is "words_per_second".')
        pace = settings.get("words_per_second")
        if pace is not None and (type(pace) not in (int, float) or not pace > 0):
            raise ValueError('"words_per_second" must be a number above 0.')
        self._pause: float = 1 / pace if pace else 0

    async def generate(self, prompt: Prompt, secret: str | None, on_text: Callable[[str], None] | None) -> Reply:
        results = prompt.rounds[-1].results if prompt.rounds else ()
        try:
            reply = _follow_up(prompt, results) if results else await asyncio.to_thread(_answer, prompt)
        except EmbeddingError as error:
            raise ModelError(str(error)) from error
        if on_text:
            for word in re.findall(r"\S+\s*|\s+", reply.text):
                on_text(word)
                await asyncio.sleep(self._pause)
        return replace(reply, model="local")

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        try:
            await asyncio.to_thread(embed, ["Hello"])
        except EmbeddingError as error:
            return Refused(str(error))
        return Done("The local model is ready.")

    async def aclose(self) -> None:
        pass


def _answer(prompt: Prompt) -> Reply:
    """Earlier messages play no part, so an old request cannot fire again."""
    if small_talk.is_greeting(prompt.objective):
        return Reply(HELLO)
    if small_talk.is_thanks(prompt.objective) and not prompt.history.pending:
        return Reply(WELCOME)
    if prompt.objective and small_talk.is_small_talk(prompt.objective) and not prompt.history.pending:
        return Reply(ANYTHING_ELSE)
    match = choose(prompt)
    if prompt.history.pending and phrases.is_verdict(prompt.objective) and not _is_new_request(match):
        return Reply(USE_THE_BUTTONS)
    if match:
        return Reply(SIGN_IN) if match.tool in prompt.locked else _use(prompt, match)
    if prompt.passages:
        return Reply(_quote(prompt.passages[0]))
    if prompt.history.pending:
        return Reply(USE_THE_BUTTONS)
    return Reply(f"{NOTHING} {ASK_FOR_A_PERSON}" if _offers(prompt, HANDOFF_TOOL) else NOTHING)


def _is_new_request(match: Match | None) -> bool:
    """In "yes, make the booking", the booking is the one that already waits."""
    return match is not None and (match.tool.name == HANDOFF_TOOL or not match.tool.writes or bool(match.arguments))


def _use(prompt: Prompt, match: Match) -> Reply:
    missing = arguments.missing(match.tool.parameters, match.arguments)
    if not missing:
        return _call(prompt, match.tool.name, match.arguments)
    if _offers(prompt, FORM_TOOL):
        return _call(prompt, FORM_TOOL, {"tool": match.tool.name, "arguments": match.arguments})
    return Reply(MISSING.format(", ".join(missing)))


def _follow_up(prompt: Prompt, results: tuple[ToolResult, ...]) -> Reply:
    for result in results:
        if result.call.name == FORM_TOOL and result.status == "done":
            return _call(prompt, result.value["tool"], result.value["arguments"])
    return Reply("\n\n".join(result.text for result in results if not result.told))


def _call(prompt: Prompt, name: str, given: Json) -> Reply:
    return Reply(tool_calls=(ToolCall(f"local_{len(prompt.rounds) + 1}", name, given),))


def _offers(prompt: Prompt, name: str) -> bool:
    return any(tool.name == name for tool in prompt.tools)


def _quote(passage: Passage) -> str:
    # An article's own footnote marks would read as citations of other passages.
    return re.sub(r"\[(\d+)\]", r"(\1)", passage.text) + " [1]"
