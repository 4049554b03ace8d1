"""Those who send events and answers. Like any good client, each repeats a request until it gets a clear answer."""

import itertools
import json
import threading
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from django.db import Error, connection

from constal.catalog import pinned
from constal.sdk.values import Principal
from runs import events
from tests.chaos.errands import Told
from tests.chaos.stage import TENANT

PATIENCE = 120


class GaveUp(Exception):
    pass


def tries(what, pause=0.2):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        yield
        time.sleep(pause)
    raise GaveUp(what)


def persist(action):
    """Call the product's own code in this process, until the database lets it finish."""
    for _ in tries("the database"):
        try:
            return action()
        except Error:
            continue
        finally:
            connection.close()
    return None


def start(errand, customer=None):
    def action():
        job = events.job_for(pinned.active(TENANT, "errand"))
        return events.start(Principal(TENANT, customer), job, json.dumps(errand.request), errand.ref)

    return persist(action)


class Callers:
    def __init__(self, webs, service):
        self.told, self.counts = Told(), Counter()
        self._addresses = itertools.cycle([web.url.removeprefix("http://") for web in webs])
        self._service, self._counting = service, threading.Lock()

    def _count(self, what):
        with self._counting:
            self.counts[what] += 1

    def _request(self, method, path, body=None, bearer=None, expect=(200, 201, 202)):
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        for _ in tries(f"{method} {path}", 0.1):
            try:
                with closing(HTTPConnection(next(self._addresses), timeout=10)) as http:
                    http.request(method, f"/api/v1{path}", body and json.dumps(body), headers)
                    response = http.getresponse()
                    status, content = response.status, response.read()
            except (OSError, HTTPException):
                status = None
            if status in expect:
                return status, json.loads(content)
            if status not in (None, 503):
                raise GaveUp(f"{method} {path} answered {status}")
            self._count("requests repeated after no answer or a 503")
        return None

    def visit(self, visit):
        if visit.conversation:
            self._converse(visit.errands)
        else:
            self._deliver(visit.errands[0], lambda errand: start(errand, visit.customer))

    def _deliver(self, errand, send):
        send(errand)
        self.told.acknowledged.add(errand.ref)
        for again in range(errand.deliveries - 1):
            time.sleep(again)
            send(errand)
            self._count("events redelivered")

    def _converse(self, errands):
        _, opened = self._request("POST", "/channels/chaos/conversations")

        def call(method, path, body=None, **options):
            return self._request(method, f"/conversations/{opened['id']}{path}", body, opened["token"], **options)[1]

        def say(errand):
            call("POST", "/messages", {"event_id": errand.ref, "text": json.dumps(errand.request)})

        for errand in errands:
            self._deliver(errand, say)
        approving = {ref: not errand.declined for errand in errands for ref in errand.writes}
        position = replies = 0
        for _ in tries(f"a reply to {errands[0].ref}", 1):
            for event in call("GET", f"/events?after={position}")["events"]:
                position, replies = event["seq"], replies + (event.get("role") == "assistant")
                if event["type"] == "handoff":
                    raise GaveUp(f"{errands[0].ref} was handed to a person")
                if event["type"] == "confirmation":
                    decision = {"approved": approving[event["arguments"]["ref"]]}
                    # The conversation's second errand may have replaced this request.
                    call("POST", f"/waits/{event['wait']}", decision, expect=(200, 409))
                    self._count("buttons pressed")
            if replies >= len(errands):
                return

    def answer(self, errand, rival):
        if not (token := self._service.token(errand.ref, PATIENCE)):
            raise GaveUp(f"the token of {errand.ref}")
        time.sleep(errand.answers[rival])
        status, _ = self._request("POST", "/waits", {"rival": str(rival)}, token, expect=(200, 409))
        self.told.answers.setdefault(errand.ref, {})[str(rival)] = status == 200
