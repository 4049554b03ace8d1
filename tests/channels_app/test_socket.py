import json

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from constal.lib import clock
from tests.channels_app.conftest import identity
from tests.processes import Customer


def frames_until(socket, **wanted):
    frames = []
    while not frames or not wanted.items() <= frames[-1].items():
        frames.append(json.loads(socket.recv(20)))
    return frames


def test_a_reply_streams_as_numbered_drafts_and_then_arrives_whole(url, site):
    customer = Customer(url, site.channel)
    with connect(customer.socket_url) as socket:
        socket.send(json.dumps({"token": customer.token}))
        frames_until(socket, type="ready")
        customer.say("hello")
        frames = frames_until(socket, role="assistant")
    drafts = [frame for frame in frames if frame["type"] == "draft"]
    assert [draft["offset"] for draft in drafts] == [0, 1]
    assert "".join(draft["text"] for draft in drafts) == frames[-1]["text"] == "One. Two. Three."


def test_reconnecting_gives_what_was_missed_and_nothing_twice(url, site):
    customer = Customer(url, site.channel)
    seen = customer.ask("first")["seq"]
    customer.ask("second")
    with connect(customer.socket_url) as socket:
        socket.send(json.dumps({"token": customer.token, "after": seen}))
        assert frames_until(socket, type="ready")[:-1] == customer.events(after=seen)


@pytest.mark.parametrize("hello", ["{", "{}", '{"token": "nonsense"}', "another's"])
def test_a_socket_without_its_token_learns_nothing(url, site, hello):
    customer = Customer(url, site.channel)
    customer.ask("hello")
    with connect(customer.socket_url) as socket, pytest.raises(ConnectionClosed, match="4401"):
        socket.send(json.dumps({"token": Customer(url, site.channel).token}) if hello == "another's" else hello)
        socket.recv(20)


def test_a_socket_closes_when_its_identity_expires(url, site):
    customer = Customer(url, site.channel, identity())
    with connect(customer.socket_url) as socket:
        socket.send(json.dumps({"token": customer.token}))
        frames_until(socket, type="ready")
        clock.advance(601)
        socket.send('{"type": "ping"}')
        with pytest.raises(ConnectionClosed, match="expired"):
            socket.recv(20)
