"""Changing a tenant's configuration. The console, the management API and the command line all come through here.

`by` is None for the command line. Where the tenant asks for a second admin, a change waits for one; an author's
further edits build on their own waiting change and replace it, so that a reviewer approves exactly what they read.
"""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from approvals.actions import require
from constal.catalog import actions, credentials, files
from constal.catalog.manifest import SECTIONS, Manifest
from constal.catalog.models import Change
from constal.lib import clock
from constal.lib.errors import Conflict, Forbidden, Invalid, NotFound
from constal.tenants.actions import audit
from constal.tenants.models import Member, Role, tenant_key
from runs import deploying, live, registry, subjects

Status = Change.Status
Secrets = Mapping[str, str]


@dataclass(frozen=True)
class Proposed:
    change: Change | None
    """None if it would change nothing."""
    warnings: list[str]


def draft_of(tenant: str, by: Member | None) -> Change | None:
    return Change.of(tenant).filter(status=Status.PENDING, author=by).first()


def working(tenant: str, by: Member | None) -> Manifest:
    """The configuration as this author would next edit it."""
    draft = draft_of(tenant, by)
    return deploying.manifest_of(tenant, draft) if draft else deploying.current(tenant)


def propose(
    tenant: str,
    by: Member | None,
    revise: Callable[[Manifest], Manifest],
    secrets: Secrets | None = None,
    note: str = "",
) -> Proposed:
    """`revise` turns the working configuration into the wanted one, under the tenant's lock."""
    if by:
        require(by, Role.ADMIN)
    if len(note) > 500 or "\0" in note:
        raise Invalid("A note has up to 500 characters, and no NUL.")
    agents = registry.configured()
    with transaction.atomic():
        actions.lock_tenant(tenant)
        draft = draft_of(tenant, by)
        given = _secrets_of(draft) | dict(secrets or {})
        before = working(tenant, by)
        manifest = deploying.declaring(revise(before), secrets or {})
        manifest = _without_new_variables(manifest, before) if by else manifest
        if manifest.tenant != tenant:
            raise Invalid(f'The manifest is for tenant "{manifest.tenant}", not "{tenant}".')
        given = {name: secret for name, secret in given.items() if name in manifest.credentials}
        change = Change(tenant_id=tenant, author=by, note=note, base=draft.base if draft else deploying.latest(tenant))
        if draft:
            _close(draft, Status.WITHDRAWN)
        if deploying.current(tenant).second_admin:
            _hold(change, manifest, agents, given)
        else:
            deploying.activate(change, _rebased(change, manifest), agents, given)
    return Proposed(change if change.pk else None, deploying.warnings(manifest, agents))


def _without_new_variables(manifest: Manifest, before: Manifest) -> Manifest:
    """Only the command line sets `env`, or an operator's next export and apply could load the server's own secrets."""
    kept = {name: spec.env for name, spec in before.credentials.items()}
    specs = {name: spec.model_copy(update={"env": kept.get(name)}) for name, spec in manifest.credentials.items()}
    return manifest.model_copy(update={"credentials": specs})


def _hold(change: Change, manifest: Manifest, agents: registry.Agents, secrets: Secrets) -> None:
    """Try the change, undo it, and keep it for review."""
    trial = Change(tenant_id=change.tenant_id)
    with transaction.atomic():
        deploying.activate(trial, _rebased(change, manifest), agents, secrets)
        transaction.set_rollback(True)
    if trial.pk:
        change.manifest_json, change.secret_names = subjects.conceal(manifest).model_dump_json(), trial.secret_names
        # One that equals the live secret is not shown to the reviewer, and could later undo a rotation.
        named = {name: secrets[name] for name in trial.secret_names}
        change.sealed_secrets = tenant_key(change.tenant_id).seal(named, "change")
        change.save()
        audit(change.tenant_id, change.author, "configuration.proposed", str(change.pk))
        live.staff_work_changed(change.tenant_id)


def _secrets_of(change: Change | None) -> dict[str, str]:
    sealed = change and change.sealed_secrets
    return dict(tenant_key(change.tenant_id).open(sealed, "change")) if change and sealed else {}


def _close(change: Change, status: str) -> None:
    change.status, change.sealed_secrets, change.decided_at = status, None, clock.now()
    change.save()
    live.staff_work_changed(change.tenant_id)


def _rebased(change: Change, wanted: Manifest) -> Manifest:
    """The change on top of whatever was applied since it was written."""
    tenant = change.tenant_id
    if deploying.latest(tenant) == change.base:
        return wanted
    base, now = deploying.manifest_of(tenant, change.base), deploying.current(tenant)

    def combined(where: str, was: Mapping[str, Any], theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> Any:
        touched = {name for name in {*was, *ours} if was.get(name) != ours.get(name)}
        if clash := [name for name in touched if theirs.get(name) not in (was.get(name), ours.get(name))]:
            raise Conflict(f"{where}{min(clash)} has changed since this was proposed. Withdraw it and start again.")
        kept = {name: (ours if name in touched else theirs).get(name) for name in {**theirs, **ours}}
        return {name: value for name, value in kept.items() if value is not None}

    sides = (base, now, wanted)
    fields = combined("", *({name: value for name, value in side if name not in SECTIONS} for side in sides))
    fields |= {section: combined(f"{section}.", *(getattr(side, section) for side in sides)) for section in SECTIONS}
    return now.model_copy(update=fields)


def apply(
    by: Member | None, manifest: Manifest, secrets: Secrets | None = None, *, prune: bool = False, note: str = ""
) -> Proposed:
    """With `prune`, what the manifest does not name is removed."""
    tenant = by.tenant_id if by else manifest.tenant
    if "tenant" not in manifest.model_fields_set:
        manifest = manifest.model_copy(update={"tenant": tenant})
    return propose(tenant, by, lambda now: manifest if prune else deploying.merged(now, manifest), secrets, note)


def edit(by: Member, path: Sequence[str], value: Any, secrets: Secrets | None = None, note: str = "") -> Proposed:
    """Set one part, such as ["deployments", "support", "tools", "refund"], or with None remove it."""
    return propose(by.tenant_id, by, lambda now: edited(now, path, value), secrets, note)


def edited(manifest: Manifest, path: Sequence[str], value: Any) -> Manifest:
    data = manifest.model_dump(mode="json")
    holder: Any = data
    for name in path[:-1]:
        if not isinstance(holder := holder.get(name), dict):
            raise NotFound(f"The configuration has no {'.'.join(path[:-1])}.")
    if value is not None:
        holder[path[-1]] = value
    elif holder.pop(path[-1], None) is None:
        raise NotFound(f"The configuration has no {'.'.join(path)}.")
    with files.place("The change is not valid"):
        return Manifest.model_validate(data)


def roll_back(by: Member, number: int) -> Proposed:
    """An earlier revision becomes the next one. Secrets are not rolled back."""
    earlier = Change.of(by.tenant_id).filter(number=number).first()
    if earlier is None:
        raise NotFound("There is no such revision.")
    wanted = deploying.manifest_of(by.tenant_id, earlier)
    return propose(by.tenant_id, by, lambda now: wanted, note=f"Roll back to revision {number}.")


def find(tenant: str, change_id: int) -> Change:
    change = Change.of(tenant).select_related("author__user", "reviewer__user").filter(id=change_id).first()
    if change is None:
        raise NotFound("There is no such change.")
    return change


def review(by: Member, change_id: int, *, approved: bool) -> Change:
    """Its author can only withdraw it."""
    require(by, Role.ADMIN)
    with transaction.atomic():
        actions.lock_tenant(by.tenant_id)
        change = find(by.tenant_id, change_id)
        if change.status != Status.PENDING:
            raise Conflict(f"This change is no longer waiting: it was {change.status}.")
        own = change.author is not None and change.author.person_id == by.person_id
        if own and approved:
            raise Forbidden("Another admin must approve your change.")
        change.reviewer = by
        if approved:
            manifest = _rebased(change, deploying.manifest_of(by.tenant_id, change))
            deploying.activate(change, manifest, registry.configured(), _secrets_of(change))
            live.staff_work_changed(by.tenant_id)
        else:
            _close(change, Status.WITHDRAWN if own else Status.REJECTED)
        audit(
            by.tenant_id, by, "configuration.approved" if approved else f"configuration.{change.status}", str(change.pk)
        )
    return change


def diff(change: Change) -> str:
    """Against the revision that it was made on, as a unified diff of TOML. `secret_names` lists the secrets it sets."""
    return difference(*(deploying.manifest_of(change.tenant_id, side) for side in (change.base, change)))


def difference(before: Manifest, after: Manifest) -> str:
    old, new = (files.as_toml(side).splitlines(True) for side in (before, after))
    return "".join(difflib.unified_diff(old, new, "before", "after", n=6))


def revoke_credential(by: Member, name: str) -> None:
    """It holds from the next call, and needs no second admin."""
    require(by, Role.ADMIN)
    with transaction.atomic():
        credentials.revoke(by.tenant_id, name, by)
