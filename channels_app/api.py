"""The conversation API. docs/api.md describes it."""

from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema, Status

from channels_app import actions, identity, queries
from constal.lib.web import bearer, json_body
from runs.sessions import OpenSession

router = Router(tags=["conversations"])
Id = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,50}$")]


class Conversation(Schema):
    id: str
    token: str


class MessageIn(Schema):
    event_id: str = Field(min_length=1, max_length=200)
    text: str


class Stored(Schema):
    seq: int


def _session(request: HttpRequest, conversation: str) -> OpenSession:
    return identity.caller_of(conversation, bearer(request)).session


@router.post("/channels/{channel}/conversations", response={201: Conversation})
def start_conversation(request: HttpRequest, channel: Id) -> Status[dict[str, str]]:
    return Status(201, actions.start_conversation(channel, bearer(request)))


@router.post("/conversations/{conversation}/token", response=Conversation)
def resume_conversation(request: HttpRequest, conversation: Id) -> dict[str, str]:
    return actions.resume_conversation(conversation, bearer(request))


@router.post("/conversations/{conversation}/messages", response={202: Stored})
def send_message(request: HttpRequest, conversation: Id, message: MessageIn) -> Status[dict[str, int]]:
    return Status(202, {"seq": actions.send_message(_session(request, conversation), message.event_id, message.text)})


@router.get("/conversations/{conversation}/events")
def list_events(
    request: HttpRequest, conversation: Id, after: Annotated[int, Query(ge=0, lt=2**31)] = 0
) -> dict[str, Any]:
    events, more = queries.events_after(_session(request, conversation), after)
    return {"events": events, "more": more}


@router.post("/conversations/{conversation}/waits/{wait}")
def answer_wait(request: HttpRequest, conversation: Id, wait: Id) -> dict[str, str]:
    actions.answer(_session(request, conversation), wait, json_body(request))
    return {"status": "answered"}


@router.delete("/conversations/{conversation}/waits/{wait}")
def dismiss_wait(request: HttpRequest, conversation: Id, wait: Id) -> dict[str, str]:
    actions.dismiss(_session(request, conversation), wait)
    return {"status": "dismissed"}


@router.post("/waits")
def answer_token(request: HttpRequest) -> dict[str, str]:
    actions.answer_token(bearer(request), json_body(request))
    return {"status": "answered"}
