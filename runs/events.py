"""The ways in. One transaction stores an event, once, and queues its run."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from pydantic import PydanticUserError, ValidationError

from constal.catalog.pinned import Pinned
from constal.lib import clock, ids, schemas
from constal.lib.errors import Invalid
from constal.privacy.cards import remove_cards, remove_cards_from_record
from constal.sdk.agents import Agent
from constal.sdk.values import Principal
from constal.tenants.models import tenant_key
from runs import episodes, ledger, live, queues, scheduling, sessions, store
from runs.scheduling import Job
from runs.sessions import OpenSession

MAX_MESSAGE = 4000


@dataclass(frozen=True)
class Started:
    session: str
    run: str
    new: bool


def job_for(deployment: Pinned) -> Job:
    spec = deployment.spec
    return Job(deployment.id, queues.find(deployment.tenant, spec.queue), spec.agent, spec.version)


def checked_text(text: str) -> str:
    if len(text) > MAX_MESSAGE:
        raise Invalid(f"The message is too long. The limit is {MAX_MESSAGE:,} characters.")
    if not text.strip():
        raise Invalid("The message is empty.")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise Invalid("The message holds a NUL character or a broken Unicode character.")
    return remove_cards(text.strip())


def checked_input(agent: Agent[Any], request: object) -> Any:
    try:
        _ = agent.input, agent.output, agent.mode == "durable" and agent.state
    except (TypeError, PydanticUserError) as error:
        raise Invalid(f"The annotations of {agent.id} cannot be used. {error}") from None
    try:
        return schemas.dump(agent.input, request)
    except ValueError as error:
        detail = schemas.explain(error) if isinstance(error, ValidationError) else error
        raise Invalid(f"The input does not fit {agent.id}. {detail}") from None


def append_once(session: OpenSession, event_id: str, message: dict[str, str]) -> tuple[int, bool]:
    """Append a message unless its event id is known. Needs the session's lock. Returns its position, and if new."""
    event = session.key.digest(message["role"], event_id)
    if (known := store.find_event(session.id, event)) is not None:
        return known, False
    return ledger.append(session, "message", {**message, "citations": [], "event_id": event_id}, event=event), True


def receive_message(session: OpenSession, deployment: Pinned, event_id: str, text: str) -> int:
    """While a person holds the conversation, the message is theirs to answer and no run is made."""
    text = checked_text(text)
    job = job_for(deployment)
    with transaction.atomic():
        held = session.lock()
        seq, new = append_once(session, event_id, {"role": "customer", "text": text})
        if new:
            episodes.ensure_open(session, seq, deployment.spec.assistant.idle_seconds)
        if new and held:
            live.staff_work_changed(session.tenant)
        elif new:
            queues.admit(job.queue)
            scheduling.create(session, job, {"input": text, "answering": seq, "at": clock.now().timestamp()})
    return seq


def start(principal: Principal, job: Job, request: object, event_id: str | None = None) -> Started:
    """Start a run in a session of its own. An event id that this agent has had gives the run made for it."""
    if event_id is None:
        session_id, run_id = ids.new("ses"), ids.new("run")
    else:
        event = tenant_key(principal.tenant).digest("event", job.agent, principal.customer, event_id)
        session_id, run_id = ids.derived("ses", event), ids.derived("run", event)
    with transaction.atomic():
        if session := sessions.create(principal, session_id=session_id):
            queues.admit(job.queue)
            scheduling.create(session, job, {"input": remove_cards_from_record(request)}, run_id=run_id, first=True)
    return Started(session_id, run_id, session is not None)
