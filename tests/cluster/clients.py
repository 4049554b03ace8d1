"""What the cluster's tests do as a customer."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.processes import Customer


def walk(web, name, channel="walker"):
    """Start a run that visits the doors NAME-first and NAME-second."""
    customer = Customer(web.url, channel)
    customer.say(name).raise_for_status()
    return customer


def turn_to(web, customer):
    customer.http.base_url = f"{web.url}/api/v1/conversations/{customer.id}"


def replies(customer):
    customer.next("message", role="assistant")
    return [event["text"] for event in customer.events() if event.get("role") == "assistant"]


@contextmanager
def listening(web, customer):
    """A socket that never pings, so everything on it was pushed."""
    with connect(f"{web.url.replace('http', 'ws')}/api/v1/conversations/{customer.id}/socket", proxy=None) as socket:
        socket.send(json.dumps({"token": customer.token}))
        frames_until(socket, type="ready")
        yield socket


def frames_until(socket, seconds=30, **fields):
    frames = [json.loads(socket.recv(seconds))]
    while not fields.items() <= frames[-1].items():
        frames.append(json.loads(socket.recv(seconds)))
    return frames
