from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from approvals import changes, switches
from constal.catalog import files, stops
from constal.catalog.manifest import DeploymentSpec, Manifest
from constal.catalog.models import Stop
from constal.console.settings import access
from constal.console.settings.controls import Flag, Upload
from constal.console.settings.layout import Form, Group
from constal.console.settings.parts import address
from constal.lib.errors import Invalid, NotFound, Refusal
from constal.tenants.models import Member, Role
from runs import deploying, registry


@access.settings_view("GET")
def show(request: HttpRequest, member: Member) -> HttpResponse:
    """The switches act on what is live, and not on a change that waits."""
    tenant = member.tenant_id
    live, working = deploying.current(tenant), access.working(member)
    stopped = list(Stop.of(tenant).select_related("by__user").order_by("at"))
    off = {(stop.deployment, stop.tool) for stop in stopped}
    return access.page(
        request,
        member,
        "overview",
        stopped=stopped,
        deployments=[
            (name, (name, stops.AGENT) in off, [(tool, what, (name, tool) in off) for tool, what in _tools(spec)])
            for name, spec in live.deployments.items()
        ],
        steps=_first_steps(working),
        revision=deploying.latest(tenant),
        reviewed=live.second_admin,
        wanted=working.second_admin,
        admins=Member.of(tenant).filter(role=Role.ADMIN, active=True, behind=None).count(),
    )


def _tools(spec: DeploymentSpec) -> list[tuple[str, str]]:
    agent = registry.configured().get((spec.agent, spec.version))
    coded = [(name, "Python") for name in (agent.tools if agent else ())]
    return [*((name, tool.operation) for name, tool in spec.tools.items()), *coded]


def _first_steps(manifest: Manifest) -> list[tuple[str, str, bool]]:
    """Nothing, once there is a channel."""
    steps = {
        "credentials": "Store the keys of your API and your model",
        "resources": "Connect your API and a model, and classify each operation",
        "deployments": "Bind them to a deployment, make tools and write rules",
        "channels": "Open a channel, and put its widget on your site",
    }
    return [] if manifest.channels else [(text, address(to), bool(getattr(manifest, to))) for to, text in steps.items()]


@access.settings_view("POST")
def switch(request: HttpRequest, member: Member, deployment: str, action: str) -> HttpResponse:
    if action not in ("stop", "restart"):
        raise NotFound("There is no such switch.")
    tool = request.POST.get("tool", stops.AGENT)
    if not tool.isprintable():
        raise NotFound("There is no such tool.")
    (switches.stop if action == "stop" else switches.restart)(member.tenant_id, member, deployment, tool)
    if action == "restart":
        messages.success(request, "Restarted. Conversations stay with staff until they are handed back.")
    return HttpResponseRedirect(address())


@access.settings_view("POST")
def second_admin(request: HttpRequest, member: Member) -> HttpResponse:
    if (wanted := request.POST.get("required")) not in ("yes", "no"):
        raise Invalid("Say whether a second admin is required.")
    return access.saved(request, changes.edit(member, ["second_admin"], wanted == "yes"), address())


@access.settings_view("GET")
def export(request: HttpRequest, member: Member) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{member.tenant_id}.toml"'}
    return HttpResponse(files.as_toml(deploying.current(member.tenant_id)), "application/toml", headers=headers)


@access.settings_view("GET", "POST")
def apply(request: HttpRequest, member: Member) -> HttpResponse:
    controls = {
        "file": Upload(
            "TOML file", "What it names replaces what has that name. It is taken whole or not at all.", required=True
        ),
        "prune": Flag("Remove what the file does not name", "A credential that is removed loses its secret."),
    }
    form = Form(request, [Group("", controls)])
    if not form.is_valid():
        return access.page(request, member, "apply", 422 if form.is_bound else 200, form=form)
    upload, note = form.cleaned_data["file"], request.POST.get("note", "").strip()
    try:
        manifest = files.parse(upload.read(files.MAX_BYTES + 1), upload.name)
        proposed = changes.apply(member, manifest, prune=form.cleaned_data["prune"], note=note)
    except Refusal as refusal:
        return access.page(request, member, "apply", refusal.status, form=form, refusal=str(refusal))
    return access.saved(request, proposed, address())
