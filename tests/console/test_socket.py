import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.console.conftest import client_of


def socket(url, client, session=None, origin=None):
    address = f"{url.replace('http', 'ws')}/console/socket{f'/{session}' if session else ''}"
    cookies = "; ".join(f"{name}={cookie.value}" for name, cookie in client.cookies.items())
    return connect(address, origin=origin or url, additional_headers={"Cookie": cookies}, proxy=None)


def until_pong(opened):
    opened.send("ping")
    return list(iter(lambda: json.loads(opened.recv(5)), {"type": "pong"}))


def test_a_handoff_is_hinted_to_its_own_tenant_only(url, desk, teammate, outsider):
    with socket(url, teammate) as ours, socket(url, outsider) as theirs:
        desk.handoff()
        assert json.loads(ours.recv(5)) == {"type": "changed"}
        assert until_pong(theirs) == []


def test_an_open_conversation_gets_hints_and_no_drafts(url, desk, teammate):
    chat = desk.harness.chat("ann")
    with socket(url, teammate, chat.session_id) as opened:
        chat.say("Hello")
        assert [json.loads(opened.recv(5)) for _ in range(2)] == [{"type": "changed"}] * 2
        assert until_pong(opened) == []


def test_the_socket_needs_a_sign_in_the_same_origin_and_ones_own_conversation(url, desk, teammate, outsider):
    session = desk.harness.chat("ann").session_id
    for arguments in ([client_of()], [teammate, None, "http://127.0.0.1:1"], [outsider, session]):
        with pytest.raises(InvalidStatus, match="403"):
            socket(url, *arguments)


def test_signing_out_ends_the_socket_before_its_next_hint(url, desk, teammate):
    with socket(url, teammate) as opened:
        teammate.post("/console/sign-out/")
        desk.handoff()
        with pytest.raises(ConnectionClosed, match="4401"):
            opened.recv(5)
