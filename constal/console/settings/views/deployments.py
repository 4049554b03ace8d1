"""A deployment's tabs, besides the form that is its own page."""

from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse

from constal.catalog import policy as deciding
from constal.catalog.manifest import DeploymentSpec, Manifest
from constal.console.settings import access
from constal.console.settings.controls import Number
from constal.console.settings.forms import bindings as binding_forms
from constal.console.settings.forms import common
from constal.console.settings.layout import Form
from constal.lib.errors import Invalid, NotFound, Refusal
from constal.operations.bindings import resolve_for
from constal.sdk.values import Json
from constal.tenants.models import Member


def _find(member: Member, name: str) -> tuple[Manifest, DeploymentSpec]:
    manifest = access.working(member)
    if name not in manifest.deployments:
        raise NotFound("There is no such deployment.")
    return manifest, manifest.deployments[name]


@access.settings_view("GET")
def tools(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    manifest, spec = _find(member, name)
    operations = common.reachable(manifest, spec)
    rows = []
    for key, tool in spec.tools.items():
        operation, binding = operations.get(tool.operation), spec.bindings[tool.operation.partition(".")[0]]
        personal = binding.scope != "deployment" or (operation and operation.personal)
        rows.append((key, tool, operation, deciding.covering(spec.policy.rules, tool.operation), personal))
    return access.page(request, member, "tools", name=name, rows=rows, options=common.labelled(operations).items())


@access.settings_view("GET")
def bindings(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    bound = _find(member, name)[1].bindings
    return access.page(request, member, "bindings", name=name, rows=bound.items(), has_model="model" in bound)


@access.settings_view("GET")
def policy(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return access.page(request, member, "policy", name=name, policy=_find(member, name)[1].policy)


@access.settings_view("GET", "POST")
def callers(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    """It changes nothing. The form is posted to keep a customer's id out of addresses, and so out of logs."""
    _find(member, name)
    form = Form(request, binding_forms.caller())
    if not form.is_valid():
        return access.page(request, member, "callers", 422 if form.is_bound else 200, name=name, form=form)
    given = form.cleaned_data
    try:
        claims = {claim["name"]: _claim(claim) for claim in given["claims"] or ()}
        found = resolve_for(member, name, given["customer"], given["principal"], claims)
    except Refusal as refusal:
        return access.page(request, member, "callers", refusal.status, name=name, form=form, refusal=str(refusal))
    return access.page(request, member, "callers", name=name, form=form, found=found)


def _claim(claim: Json) -> Any:
    kind, text = claim.get("type"), claim["value"]
    try:
        if kind == "number":
            return Number("").to_python(text)
        if kind == "true or false":
            return {"true": True, "false": False}[text.lower()]
    except (ValidationError, KeyError):
        raise Invalid(f'The claim "{claim["name"]}" is not of the type "{kind}".') from None
    return [item.strip() for item in text.split(",")] if kind == "list" else text
