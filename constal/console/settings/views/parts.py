"""The pages that add, edit and remove a part of any section."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse

from approvals import changes
from constal.catalog.manifest import Manifest
from constal.console.settings import access
from constal.console.settings.editing import Editor, Stale
from constal.console.settings.parts import Section, address
from constal.lib.errors import NotFound, Refusal
from constal.operations import preview
from constal.sdk.values import Json
from constal.tenants.models import Member


@access.settings_view("GET", "POST")
def edit(request: HttpRequest, member: Member, /, section: Section, **names: str) -> HttpResponse:
    editor = Editor(request, member, section, section.path(names.values()))
    if "remove" in request.GET:
        return _remove(request, member, editor)
    context = section.extra(editor.place) | {"form": editor.form}
    if request.method == "GET":
        return _page(request, member, editor, section.template, context)
    if not editor.form.is_valid():
        context["refusal"] = "Nothing was saved. Correct what is marked below."
        return _page(request, member, editor, section.template, context, 422)
    after = editor.target if section.stays else editor.path[: section.listed_at]
    outcome = _attempt(request, member, editor, editor.revised, editor.secrets, address(*after))
    if isinstance(outcome, HttpResponse):
        return outcome
    return _page(request, member, editor, section.template, context | outcome[0], outcome[1])


def _remove(request: HttpRequest, member: Member, editor: Editor) -> HttpResponse:
    section = editor.section
    if editor.is_new or not section.route.endswith("*"):
        raise NotFound(f"There is no such {section.noun}.")
    if request.method == "GET":
        return _page(request, member, editor, "remove", {})
    outcome = _attempt(request, member, editor, editor.removed, {}, address(*editor.path[: section.listed_at]))
    return outcome if isinstance(outcome, HttpResponse) else _page(request, member, editor, "remove", *outcome)


def _attempt(
    request: HttpRequest,
    member: Member,
    editor: Editor,
    revise: Callable[[Manifest], Manifest],
    secrets: changes.Secrets,
    url: str,
) -> HttpResponse | tuple[Json, int]:
    """The way on from a saved change. Otherwise what the form shows next, a preview or a refusal, and its status."""
    try:
        if "preview" in request.POST:
            return {"report": preview.preview(member, revise(access.working(member)), editor.path[1])}, 200
        proposed = changes.propose(member.tenant_id, member, revise, secrets, _note(request, member, editor))
    except Refusal as refusal:
        if isinstance(refusal, Stale):
            editor.seen = access.head(member)
        return {"refusal": str(refusal), "stale": isinstance(refusal, Stale)}, refusal.status
    return access.saved(request, proposed, url)


def _note(request: HttpRequest, member: Member, editor: Editor) -> str:
    """A waiting change gathers many edits, so it keeps its author's note and gets none that names only one."""
    if typed := request.POST.get("note", "").strip():
        return typed
    if editor.opened and editor.opened.number is None:
        return editor.opened.note
    if editor.place.manifest.second_admin:
        return ""
    verb = "Remove" if "remove" in request.GET else "Add" if editor.is_new else "Edit"
    path = editor.target[:-1] if editor.section.name_help is None else editor.target
    return f"{verb} {'.'.join(path)}"[:500]


def _page(
    request: HttpRequest,
    member: Member,
    editor: Editor,
    template: str,
    context: dict[str, Any],
    status: int = 200,
) -> HttpResponse:
    path, section = editor.path, editor.section
    name = path[-1] if section.name_help is not None else editor.place.value("customer")
    return access.page(
        request,
        member,
        template,
        status,
        editor=editor,
        part=section,
        name=f"New {section.noun}" if editor.is_new else name,
        trail=[
            (step if index % 2 else step.capitalize(), address(*path[: index + 1]))
            for index, step in enumerate(path[:-1])
            if index < len(path[: section.listed_at])
        ],
        **context,
    )
