from django.http import HttpRequest, HttpResponse

from constal.catalog import credentials as stored
from constal.catalog.manifest import QueueSpec
from constal.console.settings import access
from constal.console.settings.forms import credentials as credential_forms
from constal.console.settings.forms import resources as resource_forms
from constal.tenants.models import Member


@access.settings_view("GET")
def credentials(request: HttpRequest, member: Member) -> HttpResponse:
    draft, usable = access.head(member), stored.with_secrets(member.tenant_id)
    held = draft.secret_names if draft and not draft.number else []
    rows = [
        (name, credential_forms.KINDS[spec.kind], "waiting" if name in held else "set" if name in usable else "")
        for name, spec in access.working(member).credentials.items()
    ]
    return access.page(request, member, "credentials", rows=rows)


@access.settings_view("GET")
def resources(request: HttpRequest, member: Member) -> HttpResponse:
    rows = [
        (
            name,
            spec,
            resource_forms.kind_of(spec.kind, spec.adapter),
            sum(not o.effect for o in spec.operations.values()),
        )
        for name, spec in access.working(member).resources.items()
    ]
    return access.page(request, member, "resources", rows=rows)


@access.settings_view("GET")
def deployments(request: HttpRequest, member: Member) -> HttpResponse:
    return access.page(request, member, "deployments", rows=access.working(member).deployments.items())


@access.settings_view("GET")
def queues(request: HttpRequest, member: Member) -> HttpResponse:
    declared = access.working(member).queues
    implicit = None if "default" in declared else QueueSpec()
    return access.page(request, member, "queues", rows=declared.items(), implicit=implicit)


@access.settings_view("GET")
def channels(request: HttpRequest, member: Member) -> HttpResponse:
    return access.page(request, member, "channels", rows=access.working(member).channels.items())
