"""Retention periods and the tenant's own patterns, and the way to a customer's data."""

from django.http import HttpRequest, HttpResponse

from approvals import changes
from constal.catalog.manifest import Manifest
from constal.console.settings import access, parts
from constal.console.settings.controls import Column, Number, Pairs
from constal.console.settings.editing import change_named
from constal.console.settings.layout import Form, Group
from constal.lib.errors import Refusal
from constal.tenants.models import Member
from runs import deploying


def _groups() -> list[Group]:
    periods = {
        "retention_days": Number("Keep for (days)", "Counted from the last activity. Empty keeps them for ever."),
        "visitor_retention_days": Number("Keep visitors' for (days)", "For those who never signed in, if shorter."),
    }
    patterns = Pairs(
        "Patterns",
        r"A kind such as order, with A-\d{4}, shows A-1001 as [ORDER_1]. The syntax is RE2, in any case.",
        kind=Column("Kind"),
        pattern=Column("Regular expression", code=True),
    )
    return [
        Group("Retention", periods, "Conversations and cases older than this are erased at once, and for good."),
        Group("Redaction", {"patterns": patterns}, "These are hidden as well as what Constal finds by itself."),
    ]


@access.settings_view("GET", "POST")
def edit(request: HttpRequest, member: Member) -> HttpResponse:
    """Saving applies only what was edited since the form was opened."""
    opened = change_named(member, request.POST, "opened") if request.method == "POST" else access.head(member)
    form = Form(request, _groups(), deploying.manifest_of(member.tenant_id, opened).privacy.model_dump(mode="json"))
    context = {"form": form, "editor": {"opened": opened, "seen": opened}}
    if not form.is_valid():
        return access.page(request, member, "privacy", 422 if form.is_bound else 200, **context)

    def revised(now: Manifest) -> Manifest:
        part = now.privacy.model_dump(mode="json") | form.edits()
        return changes.edited(now, ["privacy"], {name: value for name, value in part.items() if value is not None})

    try:
        proposed = changes.propose(member.tenant_id, member, revised, note=request.POST.get("note", "").strip())
    except Refusal as refusal:
        return access.page(request, member, "privacy", refusal.status, refusal=str(refusal), **context)
    return access.saved(request, proposed, parts.address("privacy"))
