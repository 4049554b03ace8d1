"""What a test holds on to: a run, or a conversation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from approvals import actions as staff
from channels_app import actions, queries
from constal.lib import clock, ids
from constal.sdk.values import Json
from constal.tenants.models import Role
from runs import controls, endings, journal, ledger, sessions, waits
from runs.models import Run, Wait

if TYPE_CHECKING:
    from constal.testing.harness import Harness


@dataclass(frozen=True)
class Case:
    """A session. Each action returns once the engine has nothing more to do."""

    harness: "Harness"
    session_id: str

    @property
    def session(self) -> sessions.OpenSession:
        return sessions.load(self.harness.tenant, self.session_id)

    @property
    def facts(self) -> list[Json]:
        entries = ledger.read(self.session, ledger.Audience.AGENT, limit=10_000)
        return [entry.data for entry in entries if entry.kind in ("fact", "receipt")]

    @property
    def waits(self) -> list[Json]:
        """The open waits that a person can answer, oldest first: id, kind, audience, and what is shown."""
        rows = Wait.of(self.harness.tenant).filter(session_id=self.session_id, status="open")
        return [
            {"id": wait.id, "kind": wait.kind, "audience": wait.audience, **waits.content(self.session, wait)}
            for wait in rows.filter(audience__in=["customer", *Role.values]).order_by("created_at")
        ]

    def answer(self, value: Any, *, title: str | None = None, role: str = "admin") -> None:
        """Answer the oldest open wait, or the one with this title, as its audience."""
        matching = [wait for wait in self.waits if title in (None, wait["title"])]
        if not matching:
            raise AssertionError(f"No such wait is open. Open: {[wait['title'] for wait in self.waits]}")
        if matching[0]["audience"] == "customer":
            actions.answer(self.session, matching[0]["id"], value)
        else:
            staff.answer(self.harness.member(role), matching[0]["id"], value)
        self.harness.settle()

    def approve(self) -> None:
        self.answer({"approved": True})

    def reject(self) -> None:
        self.answer({"approved": False})


@dataclass(frozen=True)
class RunHandle(Case):
    id: str

    @property
    def _row(self) -> Run:
        return Run.of(self.harness.tenant).get(id=self.id)

    @property
    def status(self) -> str:
        return self._row.status

    @property
    def error(self) -> str | None:
        """Why it failed or is parked."""
        return endings.result_of(self.session, self._row).get("reason")

    @property
    def output(self) -> Any:
        result = endings.result_of(self.session, self._row)
        if "output" not in result:
            raise AssertionError(f"The run is {self.status}. {result.get('reason', '')}\n{result.get('traceback', '')}")
        return result["output"]

    @property
    def journal(self) -> list[journal.Entry]:
        return [entry for entry, _ in journal.read(self.session, self.id, limit=100_000)]

    def entries(self, kind: str) -> list[Json]:
        return [entry.data for entry in self.journal if entry.kind == kind]

    def finish(self) -> "RunHandle":
        """Advance the clock through sleeps and pauses between attempts, until none is left."""
        timers = Wait.of(self.harness.tenant).filter(session_id=self.session_id, status="open", kind=Wait.Kind.TIMER)
        self.harness.settle()
        for _ in range(1000):
            if (timer := timers.order_by("deadline").first()) is None or timer.deadline is None:
                return self
            self.harness.advance(max((timer.deadline - clock.now()).total_seconds(), 0))
        raise AssertionError("The run is still sleeping after 1,000 timers.")

    def pause(self) -> None:
        controls.pause(self.harness.tenant, self.id)
        self.harness.settle()

    def resume(self) -> None:
        controls.resume(self.harness.tenant, self.id)
        self.harness.settle()

    def cancel(self) -> None:
        controls.cancel(self.harness.tenant, self.id)
        self.harness.settle()

    def move(self, version: str) -> None:
        controls.move(self.harness.tenant, self.id, version)
        self.harness.settle()

    def retry(self, version: str | None = None) -> "RunHandle":
        linked = controls.retry(self.harness.tenant, self.id, version)
        self.harness.settle()
        return RunHandle(self.harness, self.session_id, linked)


@dataclass(frozen=True)
class Chat(Case):
    @property
    def events(self) -> list[Json]:
        """What the customer sees, as the conversation API gives it."""
        events: list[Json] = []
        more = True
        while more:
            page, more = queries.events_after(self.session, events[-1]["seq"] if events else 0)
            events += page
        return events

    @property
    def replies(self) -> list[str]:
        return [event["text"] for event in self.events if event.get("role") == "assistant"]

    @property
    def runs(self) -> list[RunHandle]:
        rows = Run.of(self.harness.tenant).filter(session_id=self.session_id, parent=None).order_by("created_at")
        return [RunHandle(self.harness, self.session_id, run) for run in rows.values_list("id", flat=True)]

    def say(self, text: str, *, event_id: str | None = None, settle: bool = True) -> None:
        actions.send_message(self.session, event_id or ids.new("event"), text)
        if settle:
            self.harness.settle()
