"""Applying a manifest: what the catalog checks, and what needs the agents' code and the runs."""

from collections.abc import Iterator, Mapping

from django.db import transaction
from django.db.models import Count

from constal.catalog import actions
from constal.catalog.manifest import Manifest
from constal.catalog.pinned import Pinned
from constal.sdk.tools import within
from runs import registry
from runs.models import Run


def apply(manifest: Manifest, agents: registry.Agents, secrets: Mapping[str, str] | None = None) -> list[str]:
    """Store the manifest whole, or refuse it whole. Returns warnings."""
    with transaction.atomic():
        for deployment in actions.store(manifest, secrets or {}):
            with actions.place(f"deployments.{deployment.name}"):
                _check_agent(deployment, agents, required=deployment.name in manifest.deployments)
    return list(_stranded(manifest.tenant, agents))


def _check_agent(deployment: Pinned, agents: registry.Agents, *, required: bool) -> None:
    spec = deployment.spec
    agent = agents.get((spec.agent, spec.version))
    if agent is None and required:
        raise ValueError(f"there is no agent {spec.agent} {spec.version}. Name its module in CONSTAL_AGENTS")
    for tool in agent.declared_tools if agent else ():
        for need in tool.needs:
            deployment.resolve(need) if "." in need else deployment.bound(need)
    for tool in agent.tools.values() if agent else ():
        for need in tool.needs:
            effects = [operation.effect_class for operation in deployment.operations([need]).values()]
            if effects and not any(within(effect, tool.effect) for effect in effects):
                raise ValueError(
                    f'tool {tool.name} has effect="{tool.effect}", but it needs {need}, which is {effects[0]}'
                )


def _stranded(tenant: str, agents: registry.Agents) -> Iterator[str]:
    unfinished = Run.of(tenant).exclude(status__in=Run.ENDED).exclude(queue__name=actions.DIRECT_QUEUE)
    for agent, version, count in unfinished.values_list("agent", "version").annotate(Count("id")).order_by("agent"):
        if (agent, version) not in agents:
            yield (
                f"{count} unfinished run(s) of {agent} {version} would be parked, because CONSTAL_AGENTS no longer "
                "has that version. Keep it importable until they end, or move them in the console."
            )
