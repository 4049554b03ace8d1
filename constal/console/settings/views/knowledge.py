"""Knowledge bases and their sources. A folder of the server is added only from the command line."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from constal.console import pages
from constal.console.settings import access
from constal.console.settings.forms import knowledge as forms
from constal.console.settings.layout import Form
from constal.knowledge import actions, leases, queries, reports, uploads
from constal.knowledge.models import Source
from constal.lib.errors import Invalid, NotFound, Refusal
from constal.sdk.values import Json
from constal.tenants.models import Member
from runs.events import MAX_MESSAGE
from runs.queries import PAGE


def go(request: HttpRequest, said: str, page: str, *arguments: object) -> HttpResponse:
    messages.success(request, said)
    return HttpResponseRedirect(reverse(f"console:settings:{page}", args=arguments))


def submit(
    request: HttpRequest, member: Member, template: str, form: Form, act: Callable[[Json], HttpResponse], **context: Any
) -> HttpResponse:
    """Draws the form, or acts on it. A refusal draws it again with what was typed."""
    status = 200
    try:
        if form.is_valid():
            return act(form.cleaned_data)
        if form.is_bound:
            raise Invalid("Correct what is marked below.")
    except Refusal as refusal:
        context["refusal"], status = str(refusal), refusal.status
    return access.page(request, member, f"knowledge/{template}", status, form=form, **context)


@access.settings_view("GET", "POST")
def bases(request: HttpRequest, member: Member) -> HttpResponse:
    def create(given: Json) -> HttpResponse:
        base = actions.create_base(member.tenant_id, given["name"], member)
        return go(request, "Add files or a site, or write an article.", "base", base.name)

    return submit(request, member, "bases", Form(request, forms.base()), create, rows=queries.bases(member.tenant_id))


def _importing(found: list[queries.SourceSummary]) -> bool:
    return any(each.latest and each.latest.status in leases.OPEN for each in found)


@access.settings_view("GET", live=True)
def sources(request: HttpRequest, member: Member, base: str) -> HttpResponse:
    found = queries.sources(member.tenant_id, base)
    page = Paginator(found[::-1], PAGE).get_page(pages.position(request, "page"))
    resources = access.working(member).resources.values()
    used = any(spec.kind == "knowledge" and spec.settings.get("base") == base for spec in resources)
    unread = reports.unread(member.tenant_id, [each.latest.pk for each in page if each.latest])
    rows = [(each, unread.get(each.source.pk)) for each in page]
    context: Json = {"base": base, "page": page, "rows": rows, "busy": _importing(found), "used": used}
    return access.page(request, member, "knowledge/sources", **context)


@access.settings_view("POST")
def delete(request: HttpRequest, member: Member, base: str) -> HttpResponse:
    actions.delete_base(member.tenant_id, base, member)
    return go(request, f"The knowledge base {base} is removed.", "knowledge")


@access.settings_view("GET", "POST")
def upload(request: HttpRequest, member: Member, base: str) -> HttpResponse:
    def add(given: Json) -> HttpResponse:
        queued = uploads.upload_all(member.tenant_id, base, given["files"], given["url"], member)
        return go(request, f"Uploaded {len(queued)} {'file' if len(queued) == 1 else 'files'}.", "base", base)

    queries.get_base(member.tenant_id, base)
    form = Form(request, forms.upload())
    return submit(request, member, "form", form, add, base=base, title="Upload files", button="Upload")


@access.settings_view("GET", "POST")
def site(request: HttpRequest, member: Member, base: str) -> HttpResponse:
    def add(given: Json) -> HttpResponse:
        if not isinstance(given["refresh_hours"], int):
            raise Invalid("The hours between refreshes must be a whole number.")
        actions.add_site(member.tenant_id, base, **given, by=member)
        return go(request, "The site is saved, and will be read now.", "base", base)

    queries.get_base(member.tenant_id, base)
    known = Source.of(member.tenant_id).filter(kind=Source.Kind.SITE, pk=pages.position(request, "source") or 0)
    stored = known.values("refresh_hours", "allow_private", address=F("location")).first()
    form = Form(request, forms.site(), dict(stored or {}))
    return submit(request, member, "form", form, add, base=base, title="Import a site", button="Import")


@access.settings_view("GET", live=True)
def source(request: HttpRequest, member: Member, source_id: int) -> HttpResponse:
    base = queries.get_source(member.tenant_id, source_id).base.name
    found = [each for each in queries.sources(member.tenant_id, base) if each.source.pk == source_id]
    if not found:
        raise NotFound("There is no such source.")
    finished = reports.last_finished(found[0].source)
    page = Paginator(reports.lines(finished) if finished else [], PAGE).get_page(pages.position(request, "page"))
    context: Json = {"base": base, "row": found[0], "finished": finished, "page": page, "busy": _importing(found)}
    return access.page(request, member, "knowledge/source", **context)


@access.settings_view("POST")
def refresh(request: HttpRequest, member: Member, source_id: int) -> HttpResponse:
    actions.refresh(member.tenant_id, source_id, member)
    return go(request, "It will be read again now.", "source", source_id)


@access.settings_view("POST")
def remove(request: HttpRequest, member: Member, source_id: int) -> HttpResponse:
    base = queries.get_source(member.tenant_id, source_id).base.name
    actions.remove_source(member.tenant_id, source_id, member)
    return go(request, "The source and its articles are removed.", "base", base)


@access.settings_view("GET", "POST")
def ask(request: HttpRequest, member: Member, base: str) -> HttpResponse:
    """It changes nothing. The form is posted to keep a customer's words out of addresses, and so out of logs."""

    def search(given: Json) -> HttpResponse:
        if len(given["question"]) > MAX_MESSAGE:
            raise Invalid(f"A question is at most {MAX_MESSAGE:,} characters.")
        found = queries.search(member.tenant_id, base, given["question"], staff=given["staff"])
        return access.page(request, member, "knowledge/ask", base=base, form=form, found=found)

    queries.get_base(member.tenant_id, base)
    form = Form(request, forms.question())
    return submit(request, member, "ask", form, search, base=base)
