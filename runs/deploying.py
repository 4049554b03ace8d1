"""Making a configuration live, as the tenant's next revision."""

from collections.abc import Iterator, Mapping

from django.db import transaction
from django.db.models import Count

from constal.catalog import actions, credentials
from constal.catalog.files import place
from constal.catalog.manifest import SECTIONS, CredentialSpec, Manifest
from constal.catalog.models import Change
from constal.catalog.pinned import Pinned
from constal.lib import clock
from constal.sdk.tools import within
from constal.tenants.actions import audit
from runs import registry, subjects
from runs.models import Run


def latest(tenant: str) -> Change | None:
    return Change.of(tenant).exclude(number=None).order_by("-number").first()


def manifest_of(tenant: str, change: Change | None) -> Manifest:
    return subjects.reveal(Manifest.model_validate_json(change.manifest_json)) if change else Manifest(tenant=tenant)


def current(tenant: str) -> Manifest:
    return manifest_of(tenant, latest(tenant))


def merged(base: Manifest, patch: Manifest) -> Manifest:
    """What the patch names replaces what the base has under that name. The rest is kept."""
    sections = {section: getattr(base, section) | getattr(patch, section) for section in SECTIONS}
    return base.model_copy(update={name: getattr(patch, name) for name in patch.model_fields_set} | sections)


def declaring(manifest: Manifest, secrets: Mapping[str, str]) -> Manifest:
    """A secret with no credential of its own is a bearer."""
    with place("secrets"):
        implied = Manifest(credentials=dict.fromkeys(secrets.keys() - manifest.credentials.keys(), CredentialSpec()))
    return merged(manifest, implied)


def apply(patch: Manifest, agents: registry.Agents, secrets: Mapping[str, str] | None = None) -> list[str]:
    """Merge a manifest into its tenant's configuration, with no review. Returns warnings."""
    with transaction.atomic():
        actions.lock_tenant(patch.tenant)
        manifest = declaring(merged(current(patch.tenant), patch), secrets or {})
        activate(Change(tenant_id=patch.tenant), manifest, agents, secrets or {})
    return warnings(manifest, agents)


def activate(change: Change, manifest: Manifest, agents: registry.Agents, secrets: Mapping[str, str]) -> None:
    """Store it whole, or raise. Needs the tenant's lock. A change that changes nothing gets no number."""
    tenant, previous = manifest.tenant, latest(manifest.tenant)
    earlier = Manifest.model_validate_json(previous.manifest_json) if previous else Manifest(tenant=tenant)
    stored = subjects.conceal(manifest)
    change.secret_names = sorted(name for name, secret in secrets.items() if credentials.read(tenant, name) != secret)
    actions.retire(earlier, stored)
    for deployment in actions.store(stored, secrets, change.author):
        with place(f"deployments.{deployment.name}"):
            _check_agent(deployment, agents, changed=earlier.deployments.get(deployment.name) != deployment.spec)
    if change.pk or change.secret_names or stored.model_dump_json() != earlier.model_dump_json():
        change.manifest_json, change.base, change.sealed_secrets = stored.model_dump_json(), previous, None
        change.status, change.decided_at = Change.Status.APPLIED, clock.now()
        change.number = (previous.number or 0) + 1 if previous else 1
        change.save()
        audit(tenant, change.author, "configuration.applied", str(change.pk))


def _check_agent(deployment: Pinned, agents: registry.Agents, *, changed: bool) -> None:
    spec = deployment.spec
    for name, route in spec.assistant.routes.items():
        if changed and route.agent and (route.agent, route.version) not in agents:
            raise ValueError(f'the route "{name}" names the agent {route.agent} {route.version}, which is not known')
    agent = agents.get((spec.agent, spec.version))
    if agent is None:
        if changed:
            raise ValueError(f"there is no agent {spec.agent} {spec.version}. Name its module in CONSTAL_AGENTS")
        return
    needed = [(tool, need) for tool in agent.tools.values() for need in tool.needs]
    for variant in deployment.variants():
        for need in (need for tool in agent.declared_tools for need in tool.needs):
            variant.resolve(need) if "." in need else variant.bound(need)
        for tool, need in needed:
            effects = [operation.effect_class for operation in variant.operations([need]).values()]
            if effects and not any(within(effect, tool.effect) for effect in effects):
                raise ValueError(
                    f'tool {tool.name} has effect="{tool.effect}", but needs {need}, which is {effects[0]}'
                )


def warnings(manifest: Manifest, agents: registry.Agents) -> list[str]:
    unset = sorted(manifest.credentials.keys() - credentials.with_secrets(manifest.tenant))
    missing = [f'The credential "{name}" has no secret, so whatever uses it is refused.' for name in unset]
    return [*_stranded(manifest, agents), *missing]


def _stranded(manifest: Manifest, agents: registry.Agents) -> Iterator[str]:
    unfinished = Run.of(manifest.tenant).exclude(status__in=Run.ENDED).exclude(queue__name=actions.DIRECT_QUEUE)
    groups = unfinished.values_list("agent", "version", "deployment__name").annotate(Count("id")).order_by("agent")
    for agent, version, deployment, count in groups:
        if (agent, version) not in agents:
            yield (
                f"{count} unfinished run(s) of {agent} {version} would be parked, because CONSTAL_AGENTS no longer "
                "has that version. Keep it importable until they end, or move them in the console."
            )
        elif deployment not in manifest.deployments:
            yield f'{count} unfinished run(s) of the removed deployment "{deployment}" can make no further call.'
