"""What a member sees of a session. Every page and route that shows anything unsealed passes it through here.

It is redacted, unless they hold its handoff or have revealed it. Whoever may decide an open wait sees that wait.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from approvals import learning, reveals
from approvals import queries as work
from approvals.actions import is_own
from approvals.queries import OpenHandoff, OpenWait
from approvals.veils import Allowance, Redacting, Veil
from constal.sdk.values import Json, Principal
from constal.tenants.models import ApiKey, AuditEntry, Member, Role
from runs import ledger, queries
from runs.models import Handoff, Reveal, Run, Wait
from runs.queries import Line, OpenRun, Page, Preview, Recorded, Thread
from runs.sessions import OpenSession

_NO_SCREENSHOT = ("screenshot_withheld", True)


@dataclass(frozen=True)
class SeenSession:
    """It has no key, so nothing more can be opened through it."""

    id: str
    channel: str | None
    held: bool
    principal: Principal
    redacted: bool
    revealed_until: datetime | None = None

    @property
    def conversation(self) -> bool:
        return self.channel is not None


@dataclass(frozen=True)
class SeenPreview:
    session: SeenSession
    started_at: datetime
    last_message: Json | None


@dataclass(frozen=True)
class SeenRun:
    row: Run
    session: SeenSession
    input: Any
    result: Json


@dataclass(frozen=True)
class SeenWait:
    row: Wait
    session: SeenSession
    content: Json
    answer: Any
    attempts: list[Json]


@dataclass(frozen=True)
class View:
    """One session, as one reader has it."""

    opened: OpenSession
    veil: Veil
    revealed_until: datetime | None = None

    @property
    def session(self) -> SeenSession:
        own, veil = self.opened, self.veil
        return SeenSession(
            own.id, own.channel, own.held, veil.principal(own.principal), veil.hides, self.revealed_until
        )

    def preview(self, preview: Preview) -> SeenPreview:
        last = preview.last_message
        return SeenPreview(self.session, preview.started_at, last and self.veil.line("message", last))

    def entry(self, entry: ledger.Entry) -> ledger.Entry:
        return replace(entry, data=self.veil.line(entry.kind, entry.data))

    def thread(self, thread: Thread) -> Thread:
        lines = [Line(self.entry(line.entry), line.status, self.veil.everything(line.answer)) for line in thread.lines]
        return replace(thread, lines=lines)

    def handoff(self, handoff: OpenHandoff) -> OpenHandoff:
        return OpenHandoff(handoff.row, self.veil.value(handoff.reason), self.veil.summary(handoff.summary))

    def run(self, run: OpenRun) -> SeenRun:
        return SeenRun(run.row, self.session, self.veil.value(run.input), self.veil.record(run.result))

    def recorded(self, run: Run, recorded: Recorded) -> Recorded:
        entry, appended = self.veil.step(run.deployment_id, recorded.entry), recorded.appended
        if self.revealed_until is None:
            entry = replace(entry, data=_without_screenshot(entry.data))
        return Recorded(entry, recorded.at, appended and self.veil.line(_appended_by(entry.kind), appended))

    def wait(self, wait: OpenWait, attempts: Sequence[Json] = ()) -> SeenWait:
        plain = wait.row.audience != "customer" and wait.row.kind != Wait.Kind.SETTLEMENT
        answer = self.veil.value if plain else self.veil.everything
        shown = [self.veil.record(each if self.revealed_until else _without_screenshot(each)) for each in attempts]
        return SeenWait(wait.row, self.session, self.veil.record(wait.content), answer(wait.answer), shown)


def _appended_by(step: str) -> str:
    return "message" if step in ("reply", "end") else "fact"


def _without_screenshot(data: Json) -> Json:
    """No detector reads a picture."""
    if not isinstance(data.get("evidence"), dict):
        return data
    evidence = data["evidence"].items()
    return data | {
        "evidence": dict(_NO_SCREENSHOT if name == "screenshot" else (name, item) for name, item in evidence)
    }


class Sight:
    """For one request. Read the records first, and then ask how they are seen."""

    def __init__(self, reader: Member | ApiKey) -> None:
        self._key = reader if isinstance(reader, ApiKey) else None
        self._member = reader.member if isinstance(reader, ApiKey) else reader
        self._allowance = Allowance()

    def _clear(self, ids: list[str]) -> dict[str, datetime | None]:
        member = self._member
        theirs = Handoff.of(member.tenant_id).filter(session_id__in=ids, returned_at=None, assignee=member)
        held = theirs.values_list("session_id", flat=True) if member.acts_as(Role.SUPPORT) else []
        return {**dict.fromkeys(held), **reveals.current(member, ids)}

    def views(self, sessions: Iterable[OpenSession]) -> dict[str, View]:
        opened = {session.id: session for session in sessions}
        clear = self._clear(list(opened))
        learnt = learning.catch_up(self._member.tenant_id, (opened[name] for name in opened if name not in clear))
        return {
            name: View(session, Veil(), clear[name])
            if name in clear
            else View(session, Redacting(learnt.get(name), self._allowance))
            for name, session in opened.items()
        }

    def view(self, session: OpenSession) -> View:
        return self.views([session])[session.id]

    def sees_screenshots(self, session: OpenSession) -> bool:
        return bool(reveals.current(self._member, [session.id]))

    def may_decide(self, wait: OpenWait) -> bool:
        member, row = self._member, wait.row
        allowed = member.acts_as(row.audience) and (self._key is None or "approvals:write" in self._key.scopes)
        return allowed and row.status == Wait.Status.OPEN and not is_own(member, wait.session.principal)

    def previews(self, page: Page[Preview]) -> Page[SeenPreview]:
        views = self.views(preview.session for preview in page.items)
        return page.map(lambda preview: views[preview.session.id].preview(preview))

    def inbox(self, page: Page[tuple[Preview, OpenHandoff]]) -> Page[tuple[SeenPreview, OpenHandoff]]:
        views = self.views(preview.session for preview, _ in page.items)

        def seen(preview: Preview, handoff: OpenHandoff) -> tuple[SeenPreview, OpenHandoff]:
            view = views[preview.session.id]
            return view.preview(preview), view.handoff(replace(handoff, summary=""))

        return page.map(lambda item: seen(*item))

    def runs(self, page: Page[OpenRun]) -> Page[SeenRun]:
        views = self.views(run.session for run in page.items)
        return page.map(lambda run: views[run.session.id].run(run))

    def waits(self, waits: Sequence[OpenWait], attempts: Sequence[Json] = ()) -> list[SeenWait]:
        views = self.views(wait.session for wait in waits)

        def seen(wait: OpenWait) -> SeenWait:
            view = views[wait.session.id]
            return (replace(view, veil=Veil()) if self.may_decide(wait) else view).wait(wait, attempts)

        return [seen(wait) for wait in waits]

    def wait(self, wait: OpenWait) -> SeenWait:
        return self.waits([wait], work.attempts(wait) if wait.row.kind == Wait.Kind.SETTLEMENT else ())[0]

    def reasons(self, entries: Iterable[AuditEntry]) -> dict[int, str]:
        """Why each reveal among these entries was made. A reason can name the customer, so it is redacted too."""
        tenant = self._member.tenant_id
        wanted = {int(each.detail.split()[-1]): each.pk for each in entries if each.action == reveals.ACTION}
        rows = list(Reveal.of(tenant).filter(id__in=wanted))
        opened = queries.open_sessions(tenant, (row.session_id for row in rows)).values()
        views = self.views(each for each in opened if self._key is None or self._key.sees(each.principal.customer))
        return {
            wanted[row.pk]: view.veil.value(reveals.reason_of(view.opened, row))
            for row in rows
            if (view := views.get(row.session_id))
        }
