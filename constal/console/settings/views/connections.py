"""What an admin does to a resource or a credential besides editing it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from approvals import changes
from constal.console.settings import access, editing
from constal.console.settings.forms.resources import importing
from constal.console.settings.layout import Form
from constal.console.settings.parts import NEW, address
from constal.lib.errors import Conflict, NotFound, Refusal
from constal.operations import resources
from constal.sdk.values import Json
from constal.tenants.models import Member

_MOST_SKIPPED = 20


@access.settings_view("POST")
def revoke(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    changes.revoke_credential(member, name)
    messages.success(request, f'The secret of "{name}" is revoked. Whatever uses it is refused until it has a new one.')
    return HttpResponseRedirect(address("credentials"))


@access.settings_view("POST")
def test(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    works, detail = resources.test_connection(member, name)
    if works:
        messages.success(request, f"The connection works. {detail}")
    else:
        messages.error(request, f"The connection failed. {detail}")
    return HttpResponseRedirect(address("resources", name))


@access.settings_view("GET", "POST")
def read_operations(request: HttpRequest, member: Member, name: str, source: str) -> HttpResponse:
    """From an OpenAPI file or an MCP server, as a new resource or into a known one."""
    manifest = access.working(member)
    known = manifest.resources.get(name)
    if known is None and name != NEW:
        raise NotFound("There is no such resource.")
    form = Form(request, importing(manifest, source, known))
    context = {"form": form, "source": source, "name": known and name}
    if not form.is_valid():
        return access.page(request, member, "import", 422 if form.is_bound else 200, **context)
    given = dict(form.cleaned_data)
    name = given.pop("name", name)
    try:
        editing.check_name(name)
        if known is None and name in manifest.resources:
            raise Conflict(f'There is already a resource named "{name}". Update it from its own page.')
        proposed, skipped = _read(member, name, source, given)
    except Refusal as refusal:
        return access.page(request, member, "import", refusal.status, refusal=str(refusal), **context)
    response = access.saved(request, proposed, address("resources", name))
    if skipped:
        lines = [f"{operation}: {why}" for operation, why in list(skipped.items())[:_MOST_SKIPPED]]
        more = ["…"] if len(skipped) > len(lines) else []
        messages.warning(request, "\n".join([f"Operations that were left out: {len(skipped)}.", *lines, *more]))
    return response


def _read(member: Member, name: str, source: str, given: Json) -> resources.Imported:
    if source == "mcp":
        return resources.discover_mcp(member, name, **given)
    return resources.import_openapi(member, name, given.pop("document").read(), **given)
