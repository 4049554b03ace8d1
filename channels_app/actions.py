"""What a customer can do, through any channel."""

import hmac
import re
from typing import Any

from django.db import transaction

from channels_app import identity
from constal.catalog import pinned
from constal.catalog.models import Channel
from constal.lib.errors import Conflict, NotFound, Unauthenticated
from runs import events, requests, sessions, waits
from runs.models import Session, Wait
from runs.sessions import OpenSession


def find_channel(name: str) -> Channel:
    channel = Channel.unscoped.filter(id=name, active=True).first()
    if channel is None:
        raise NotFound("There is no such channel.")
    return channel


def start_conversation(channel_name: str, identity_token: str | None) -> dict[str, str]:
    channel = find_channel(channel_name)
    principal = identity.principal_for(channel, identity_token)
    with transaction.atomic():
        session = sessions.create(principal, channel.id)
    assert session is not None
    return {"id": session.id, "token": identity.conversation_token(session.id, principal)}


def resume_conversation(session_id: str, identity_token: str | None) -> dict[str, str]:
    """Trade a fresh identity token for a new conversation token."""
    if identity_token is None:
        raise Unauthenticated("Send the customer's identity token as a bearer in the Authorization header.")
    row = Session.unscoped.filter(id=session_id, channel__active=True).select_related("channel").first()
    if row is None or row.channel is None:
        raise NotFound("There is no such conversation.")
    principal = identity.principal_for(row.channel, identity_token)
    with transaction.atomic():
        sessions.renew_identity(sessions.load(row.tenant_id, session_id), principal)
    return {"id": session_id, "token": identity.conversation_token(session_id, principal)}


def send_message(session: OpenSession, event_id: str, text: str) -> int:
    channel = find_channel(session.channel or "")
    return events.receive_message(session, pinned.active(session.tenant, channel.spec.deployment), event_id, text)


def _customers_wait(session: OpenSession, wait_id: str) -> Wait:
    wait = Wait.of(session.tenant).filter(id=wait_id, session_id=session.id, audience="customer").first()
    if wait is None:
        raise NotFound("There is no such question for you in this conversation.")
    return wait


def answer(session: OpenSession, wait_id: str, value: Any) -> None:
    with transaction.atomic():
        session.lock()
        wait = _customers_wait(session, wait_id)
        if waits.answer(session, wait, value) and wait.kind == Wait.Kind.CONFIRMATION and value["approved"]:
            requests.confirmed(session, wait)


def dismiss(session: OpenSession, wait_id: str) -> None:
    """Close a form or card or, for a card that has been confirmed, withdraw the request from staff."""
    with transaction.atomic():
        session.lock()
        wait = _customers_wait(session, wait_id)
        closed = waits.close(session, wait, Wait.Status.DISMISSED) or requests.withdraw(session, wait)
        if not closed and wait.status != Wait.Status.DISMISSED:
            raise Conflict("This is no longer open.")


def answer_token(token: str | None, value: Any) -> None:
    """An outside system's answer to `ctx.token`."""
    shaped = re.fullmatch(r"(wait_[0-9a-f]{31})\.[0-9a-f]{32}", token or "")
    wait = Wait.unscoped.filter(id=shaped[1], audience="token").first() if shaped else None
    if wait is None or not hmac.compare_digest(waits.token_for(wait.tenant_id, wait.id), token or ""):
        raise Unauthenticated("Send a valid wait token as a bearer in the Authorization header.")
    session = sessions.load(wait.tenant_id, wait.session_id)
    with transaction.atomic():
        session.lock()
        waits.answer(session, wait, value)
