from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from approvals import changes
from constal.catalog import actions
from constal.catalog.manifest import SECTIONS, Manifest
from constal.catalog.models import Change
from constal.console.settings import access, editing
from constal.console.settings.parts import address
from constal.lib.errors import Conflict, Invalid, NotFound, Refusal
from constal.operations import preview
from constal.sdk.values import Json
from constal.tenants.models import Member, Role
from runs import deploying

Status = Change.Status
_PAGE = 50
_TONES = {"+": "good", "-": "bad", "@": "gap"}


@access.settings_view("GET")
def index(request: HttpRequest, member: Member) -> HttpResponse:
    rows = Change.of(member.tenant_id).select_related("author__user", "reviewer__user").defer("manifest_json")
    # A change that its author's next edit replaced was never put to anybody.
    decided = rows.exclude(status=Status.PENDING).exclude(status=Status.WITHDRAWN, reviewer=None)
    return access.page(
        request,
        member,
        "revisions",
        pending=rows.filter(status=Status.PENDING).order_by("id"),
        page=Paginator(decided.order_by("-decided_at", "-id"), _PAGE).get_page(request.GET.get("page")),
        live=deploying.latest(member.tenant_id),
    )


@access.settings_view("GET")
def show(request: HttpRequest, member: Member, change_id: str) -> HttpResponse:
    change = changes.find(member.tenant_id, int(change_id))
    previews = change.status == Status.PENDING and member.acts_as(Role.ADMIN)
    return access.page(
        request,
        member,
        "change",
        change=change,
        lines=_lines(changes.diff(change)),
        live=deploying.latest(member.tenant_id),
        own=change.author is not None and change.author.person_id == member.person_id,
        **_previewed(member, change) if previews else {},
    )


def _lines(diff: str) -> list[tuple[str, str]]:
    return [(_TONES.get(line[:1], ""), line) for line in diff.split("\n")[2:] if line]


def _previewed(member: Member, change: Change) -> Json:
    """What the change would decide on top of the live configuration."""
    tenant = member.tenant_id
    base, wanted = deploying.manifest_of(tenant, change.base), deploying.manifest_of(tenant, change)
    touched = {
        section: {
            name: part for name, part in getattr(wanted, section).items() if getattr(base, section).get(name) != part
        }
        for section in SECTIONS
    }
    if not (touched["deployments"] or touched["resources"]):
        return {}
    try:
        return {
            "report": preview.preview(
                member, deploying.merged(deploying.current(tenant), Manifest.model_validate(touched))
            )
        }
    except Refusal as refusal:
        return {"no_report": str(refusal)}


@access.settings_view("POST")
def review(request: HttpRequest, member: Member, change_id: str) -> HttpResponse:
    if (decision := request.POST.get("approved")) not in ("yes", "no"):
        raise Invalid("Approve or reject the change.")
    change = changes.find(member.tenant_id, int(change_id))
    try:
        change = changes.review(member, change.pk, approved=decision == "yes")
    except (Conflict, Invalid) as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, f"Revision {change.number} is live." if change.number else f"It was {change.status}.")
    return HttpResponseRedirect(address("revisions", change_id))


@access.settings_view("GET", "POST")
def roll_back(request: HttpRequest, member: Member, change_id: str) -> HttpResponse:
    """The page shows what going back would undo, and the button undoes no more than that."""
    earlier = changes.find(member.tenant_id, int(change_id))
    if earlier.number is None:
        raise NotFound("That change never became a revision.")
    refusal = None
    if request.method == "POST":
        try:
            return access.saved(request, _rolled_back(request, member, earlier.number), address("revisions"))
        except Refusal as error:
            refusal = error
    head = access.head(member)
    lines = _lines(changes.difference(*(deploying.manifest_of(member.tenant_id, side) for side in (head, earlier))))
    status = refusal.status if refusal else 200
    return access.page(request, member, "roll_back", status, change=earlier, head=head, lines=lines, refusal=refusal)


def _rolled_back(request: HttpRequest, member: Member, number: int) -> changes.Proposed:
    with transaction.atomic():
        actions.lock_tenant(member.tenant_id)
        if editing.change_named(member, request.POST, "seen") != access.head(member):
            raise Conflict(
                "The configuration has changed since you opened this page. This is what would be undone now."
            )
        return changes.roll_back(member, number)
