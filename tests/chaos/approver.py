"""A simulated member of staff, who settles unknown outcomes from the service's record."""

import time
from collections import Counter
from contextlib import suppress

from approvals import actions
from constal.lib.errors import Conflict
from constal.tenants.actions import add_member
from runs import sessions, waits
from runs.models import Wait
from tests.chaos.callers import persist
from tests.chaos.stage import TENANT

_IN_FLIGHT_SECONDS = 3


class Approver:
    def __init__(self, service, thawed_by):
        """`thawed_by(moment)` is when the last worker that froze before that moment went on."""
        self._service, self._thawed_by = service, thawed_by
        self._member = persist(lambda: add_member(TENANT, "approver@example.com", "Approver", "approver", None))
        self.counts = Counter()

    def work(self, finished):
        while not finished.wait(0.3):
            persist(self._clear_queue)

    def _clear_queue(self):
        for wait in Wait.of(TENANT).filter(status="open", audience="approver"):
            with suppress(Conflict):  # The outcome has come in meanwhile.
                if wait.kind == Wait.Kind.SETTLEMENT:
                    self._settle(wait)
                else:
                    self._answer(wait, {"approved": True}, "writes approved while another was unknown")

    def _settle(self, wait):
        """Absence proves nothing while a frozen worker could still wake and send."""
        ref = waits.content(sessions.load(TENANT, wait.session_id), wait)["arguments"]["ref"]
        asked = wait.created_at.timestamp()
        quiet = time.time() > max(asked, self._thawed_by(asked)) + _IN_FLIGHT_SECONDS
        if applied := self._service.applied.get(ref):
            found = {"happened": True, "evidence": "It is in the record.", "result": {"id": applied[0]}}
            self._answer(wait, found, "unknown outcomes settled as done")
        elif quiet:
            self._answer(wait, {"happened": False, "evidence": "It is not."}, "unknown outcomes settled as not done")

    def _answer(self, wait, value, what):
        actions.answer(self._member, wait.id, value)
        self.counts[what] += 1
