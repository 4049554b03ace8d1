"""A tenant's configuration as a whole, and previewing it."""

from functools import partial
from typing import Annotated, Any

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import Field

from approvals import changes
from constal.api import entries
from constal.api.access import KeyRequest, needs, sees
from constal.api.shapes import Changed, Given
from constal.catalog import files
from constal.catalog.manifest import Manifest, Name
from constal.operations import preview
from constal.tenants.models import ApiKey
from runs import deploying

router = Router(tags=["configuration"])
READ, WRITE = needs("configuration:read"), needs("configuration:write")
_TEXT = {"schema": {"type": "string"}}
_TOML = {"application/toml": _TEXT}


def taking(*media_types: str) -> dict[str, Any]:
    """The options of a write whose body is a file."""
    body = {"required": True, "content": dict.fromkeys(media_types, _TEXT)}
    return WRITE | {"openapi_extra": WRITE["openapi_extra"] | {"requestBody": body}}


class Application(Given):
    manifest: Manifest
    secrets: dict[Name, str] = Field({}, description="By credential. They are never given back.")
    prune: bool = Field(False, description="Remove what the manifest does not name.")
    note: str = ""


class Trial(Given):
    deployment: Name | None = None
    days: int = 30


class ManifestTrial(Trial):
    manifest: Manifest


def _own(key: ApiKey, manifest: Manifest) -> Manifest:
    return manifest if "tenant" in manifest.model_fields_set else manifest.model_copy(update={"tenant": key.tenant_id})


def _apply(key: ApiKey, given: Application) -> Changed:
    manifest = _own(key, given.manifest)
    return entries.propose(
        key, lambda now: manifest if given.prune else deploying.merged(now, manifest), given.secrets, given.note
    )


def _preview(key: ApiKey, manifest: Manifest, trial: Trial) -> preview.Report:
    now = changes.working(key.tenant_id, key.member)
    wanted = entries.completed(key, now, deploying.merged(entries.visible(key, now), _own(key, manifest)))
    return preview.preview(key.member, wanted, trial.deployment, days=trial.days, sees=partial(sees, key))


@router.get("/configuration", response=Manifest, **READ)
def get_configuration(request: KeyRequest, working: bool = False) -> Manifest:
    return entries.configuration(request.auth, working=working)


@router.post("/configuration", response=Changed, **WRITE)
def apply_configuration(request: KeyRequest, given: Application) -> Changed:
    return _apply(request.auth, given)


@router.get(
    "/configuration.toml",
    auth=READ["auth"],
    openapi_extra=READ["openapi_extra"] | {"responses": {200: {"content": _TOML}}},
)
def export_toml(request: KeyRequest, working: bool = False) -> HttpResponse:
    text = files.as_toml(entries.configuration(request.auth, working=working))
    return HttpResponse(text, content_type="application/toml; charset=utf-8")


@router.post("/configuration.toml", response=Changed, **taking(*_TOML))
def apply_toml(request: KeyRequest, prune: bool = False, note: str = "") -> Changed:
    return _apply(request.auth, Application(manifest=files.parse(request.body), prune=prune, note=note))


@router.post("/configuration/preview", response=preview.Report, **WRITE)
def preview_configuration(request: KeyRequest, given: ManifestTrial) -> preview.Report:
    return _preview(request.auth, given.manifest, given)


@router.post("/configuration/preview.toml", response=preview.Report, **taking(*_TOML))
def preview_toml(request: KeyRequest, trial: Annotated[Trial, Query()]) -> preview.Report:
    return _preview(request.auth, files.parse(request.body), trial)
