"""The switches that stop an agent or one of its tools. They are no part of a revision, and need no review."""

from collections.abc import Collection

from constal.catalog.models import Stop

AGENT = "*"
Stops = frozenset[str]
"""What is stopped in one deployment: AGENT, tool names, and the operations behind those tools."""


def of(tenant: str, deployment: str) -> Stops:
    return among([(tenant, deployment)])[tenant, deployment]


def among(deployments: Collection[tuple[str, str]]) -> dict[tuple[str, str], Stops]:
    found: dict[tuple[str, str], Stops] = dict.fromkeys(deployments, frozenset())
    for stop in Stop.unscoped.filter(tenant_id__in={tenant for tenant, _ in deployments}):
        if (key := (stop.tenant_id, stop.deployment)) in found:
            found[key] |= {stop.tool, stop.operation or stop.tool}
    return found
