"""What a run says to its customer: a reply, perhaps held for staff first, or a handoff."""

from functools import partial

from constal.lib import schemas
from constal.sdk.errors import TakenOver, WaitTimeout
from constal.sdk.values import Json
from runs import handoffs, ledger
from runs.engine import questions
from runs.engine.steps import Steps
from runs.events import MAX_MESSAGE
from runs.handoffs import Cause
from runs.models import Wait

CITATIONS: Json = {
    "type": "array",
    "items": {
        "type": "object",
        "required": ["number", "title"],
        "properties": {"number": {"type": "integer"}, "title": {"type": "string"}, "url": {"type": ["string", "null"]}},
    },
}
_REVIEW: Json = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "text": {"type": "string", "title": "Send this instead", "maxLength": MAX_MESSAGE},
    },
    "required": ["approved"],
}


def in_output(output: object) -> Json | None:
    """In a conversation, a run that sent no reply answers with its output: a string, or something with "text"."""
    if isinstance(output, str):
        return {"text": output, "citations": []}
    if isinstance(output, dict) and isinstance(output.get("text"), str):
        cited = output.get("citations")
        return {"text": output["text"], "citations": [] if schemas.fault(CITATIONS, cited) else cited}
    return None


def append(steps: Steps, message: Json, held: bool) -> Json:
    if held or not message["text"].strip():
        return {"position": None, "withheld": held}
    return {"position": ledger.append(steps.session, "message", {"role": "assistant", **message})}


async def send(steps: Steps, message: Json) -> bool:
    steps.replied = True
    if steps.holds_replies and message["text"].strip():
        if (reviewed := await _reviewed(steps, message)) is None:
            return False
        message = reviewed
    sent = await steps.transact("reply", steps.next("reply", message), partial(append, steps, message))
    return sent["position"] is not None


async def send_aside(steps: Steps, message: Json) -> None:
    """A message that is not the run's answer. Where replies are held, it is dropped rather than reviewed."""
    if not steps.holds_replies:
        await steps.transact("reply", steps.next("reply", message), partial(append, steps, message))


async def _reviewed(steps: Steps, message: Json) -> Json | None:
    """A reply that staff refuse, or do not see in time, leaves the conversation with them."""
    shown = {"the customer wrote": steps.request["input"], "reply": message["text"]}
    notice = "A member of our team is checking the answer before it is sent."
    timeout = steps.pinned.spec.assistant.claim_seconds
    form = questions.Form("Send this reply?", _REVIEW, "staff", shown, timeout, subject=Wait.HELD_REPLY, notice=notice)
    try:
        review = (await questions.ask(steps, form))["value"]
    except TakenOver:
        return None
    except WaitTimeout:
        review = {"approved": False}
    if review["approved"]:
        return {"text": edited, "citations": []} if (edited := review.get("text", "").strip()) else message
    await hand_off(steps, Cause("held_reply", "A reply was held for review and not approved."))
    return None


async def hand_off(steps: Steps, cause: Cause, summary: str = "", queue: str = "", notice: str = "") -> None:
    """`notice` is said to the customer first, in the same change."""

    def change(held: bool) -> Json:
        if notice and not held:
            ledger.notify(steps.session, notice)
        handoffs.hand_off(steps.session, cause, summary, queue)
        return {"cause": cause.reason, "trigger": cause.trigger, "queue": queue}

    await steps.transact("handoff", steps.next("handoff", [cause, summary, queue]), change)
