"""What the runtime does with a customer's message before any agent sees it. No agent or model can skip this."""

import asyncio
import logging
from functools import partial

from constal.catalog.manifest import Assistant
from constal.language.embeddings import EmbeddingError
from constal.language.triage import triage
from constal.lib import clock
from constal.sdk.values import Json
from runs import fragments
from runs.engine import replies
from runs.engine.replay import JournalStep
from runs.engine.steps import Steps
from runs.handoffs import Cause

logger = logging.getLogger(__name__)
_REASONS = {
    "asks_for_person": "The customer asked for a person.",
    "distress": "The customer seems angry or distressed.",
}


async def listen(steps: Steps) -> bool:
    """Returns whether the message is still the agent's to answer."""
    request, assistant = steps.request, steps.pinned.spec.assistant

    async def hear(step: JournalStep) -> Json:
        if steps.in_fragments:
            await asyncio.sleep(request["at"] + assistant.fragment_seconds - clock.now().timestamp())
            if await steps.recorder.read(partial(fragments.is_followed, steps.session)):
                return {"followed": True} | await asyncio.to_thread(_trigger, request["input"], assistant)
        return await asyncio.to_thread(_trigger, request["input"], assistant)

    heard = await steps.perform("triage", steps.next("triage"), hear)
    if heard["then"] == "handoff":
        reason = _REASONS.get(heard["trigger"]) or f"The customer raised a listed topic: {heard['topic']}."
        await replies.hand_off(steps, Cause(heard["trigger"], reason), queue=heard.get("queue", ""))
        return False
    steps.holds_replies |= heard["then"] == "hold"
    if heard.get("followed"):
        step = steps.next("fragment")
        return not (
            await steps.transact("fragment", step, lambda held: {"to": fragments.pass_on(steps.session, request)})
        )["to"]
    return True


def _trigger(text: str, assistant: Assistant, without: tuple[str, ...] = ()) -> Json:
    """A topic that is only held or ignored does not hide what else the message says."""
    listed = {
        name: topic.examples for name, topic in assistant.topics.items() if topic.examples and topic.then != "ignore"
    }
    try:
        found = triage(text, listed, without=without)
    except EmbeddingError:
        logger.error("The embedding model cannot be loaded, so only a message's wording can trigger a handoff.")
        found = None
    if found is None:
        return {"trigger": None, "then": "answer"}
    topic = assistant.topics.get((found.topic or "").replace(" ", "-")) if found.kind == "listed_topic" else None
    handling = {"then": topic.then, "queue": topic.queue} if topic else {"then": "handoff"}
    if found.topic and handling["then"] != "handoff":
        other = _trigger(text, assistant, (*without, found.topic))
        if other["then"] in ("handoff", "hold"):
            return other
    return {"trigger": found.kind, "topic": found.topic, **handling}
