import base64

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from approvals.actions import require
from approvals.sight import Sight
from constal.console import pages, timeline
from constal.lib.errors import Forbidden, Invalid, NotFound
from constal.tenants.models import Member, Role
from runs import controls, journal, queries, registry
from runs.models import Run

Status = Run.Status
_FILTERS = (
    "parked",
    "failed",
    "paused",
    "stopped",
    "suspended",
    "running",
    "queued",
    "behind",
    "completed",
    "cancelled",
)
_PLAIN_CONTROLS = {"pause": controls.pause, "resume": controls.resume, "cancel": controls.cancel}
_MAX_VERSION = 64


@pages.staff("GET")
def index(request: HttpRequest, member: Member) -> HttpResponse:
    status, session, after = (pages.identifier(request, name) for name in ("status", "session", "after"))
    troubled = queries.troubled_runs(member.tenant_id)
    listed = Sight(member).runs(queries.runs(member.tenant_id, after, status=status, session=session))
    filters = [(name, troubled.get(name)) for name in _FILTERS]
    return pages.page(request, member, "runs", "runs", listed=listed, status=status, filters=filters)


@pages.staff("GET")
def show(request: HttpRequest, member: Member, run_id: str) -> HttpResponse:
    run = queries.run(member.tenant_id, run_id)
    after = pages.position(request, "after") or 0
    entries, retry = queries.journal_of(run, after), queries.retry_of(run)
    view = Sight(member).view(run.session)
    return pages.page(
        request,
        member,
        "run",
        "runs",
        run=view.run(run),
        session=view.session,
        retry=retry,
        staff_roles=Role.values,
        listed=entries.map(lambda recorded: timeline.describe(view.recorded(run.row, recorded))),
        spent=None if after or entries.next else timeline.spent(entries.items),
        controls=_offered(run.row, retried=retry is not None) if member.acts_as(Role.ADMIN) else [],
        versions=[version for agent, version in registry.configured() if agent == run.row.agent],
    )


@pages.staff("GET")
def screenshot(request: HttpRequest, member: Member, run_id: str, seq: str) -> HttpResponse:
    run = queries.run(member.tenant_id, run_id)
    if not Sight(member).sees_screenshots(run.session):
        raise Forbidden("A screenshot cannot be redacted. Reveal this conversation to see it.")
    found = [entry for entry, _ in journal.read(run.session, run_id, int(seq) - 1, 1) if entry.seq == int(seq)]
    try:
        image = base64.b64decode(timeline.screenshot_in(found[0].data) or "") if found else b""
    except ValueError:
        image = b""
    if not image:
        raise NotFound("There is no such screenshot.")
    return HttpResponse(image, "image/jpeg")


def _offered(run: Run, *, retried: bool) -> list[str]:
    stopped, ended = run.status in (Status.PAUSED, Status.PARKED), run.status in Run.ENDED
    offered = {
        "pause": not (ended or stopped or run.pausing),
        "resume": stopped or (run.pausing and not ended),
        "retry": run.status in (Status.FAILED, Status.CANCELLED, Status.PARKED) and not (retried or run.parent_id),
        "move": stopped or run.status == Status.SUSPENDED,
        "cancel": not ended,
    }
    return [name for name, applies in offered.items() if applies]


@pages.staff("POST")
def control(request: HttpRequest, member: Member, run_id: str, action: str) -> HttpResponse:
    require(member, Role.ADMIN)
    tenant = member.tenant_id
    if action == "retry":
        run_id = controls.retry(tenant, run_id, _version(request) or None, by=member)
    elif action == "move":
        if not (version := _version(request)):
            raise Invalid("Give the version to move this run to.")
        controls.move(tenant, run_id, version, by=member)
    elif action in _PLAIN_CONTROLS:
        _PLAIN_CONTROLS[action](tenant, run_id, by=member)
    else:
        raise NotFound("There is no such control.")
    return pages.done(request, reverse("console:run", args=[run_id]), leave=action == "retry")


def _version(request: HttpRequest) -> str:
    version = request.POST.get("version", "").strip()
    if len(version) > _MAX_VERSION or not version.isprintable():
        raise Invalid(f"A version is at most {_MAX_VERSION} printable characters.")
    return version
