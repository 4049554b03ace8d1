"""Stopping an agent or one of its tools at once. One admin is enough."""

from django.db import transaction

from approvals.actions import require
from constal.catalog import pinned, stops
from constal.catalog.models import Stop
from constal.lib.errors import NotFound
from constal.tenants.actions import audit
from constal.tenants.models import Member, Role
from runs import handoffs, registry, scheduling, sessions, waits
from runs.models import Run, Wait


def stop(tenant: str, by: Member | None, deployment: str, tool: str = stops.AGENT) -> None:
    """No write gets past the gate once this returns. Conversations with work under way go to staff now, and the
    others when their customer next needs what is stopped."""
    if by:
        require(by, Role.ADMIN)
    spec = pinned.active(tenant, deployment).spec
    agent = registry.configured().get((spec.agent, spec.version))
    if tool not in (stops.AGENT, *spec.tools, *(agent.tools if agent else ())):
        raise NotFound("There is no such tool.")
    operation = spec.tools[tool].operation if tool in spec.tools else ""
    with transaction.atomic():
        named = {"tenant_id": tenant, "deployment": deployment, "tool": tool}
        if Stop.unscoped.get_or_create(**named, defaults={"operation": operation, "by": by})[1]:
            audit(tenant, by, "switch.stopped", f"{deployment}/{tool}")
    for session_id in _under_way(tenant, deployment, tool, operation):
        session = sessions.load(tenant, session_id)
        with transaction.atomic():
            session.lock()
            handoffs.hand_off(session, handoffs.STOPPED)


def _under_way(tenant: str, deployment: str, tool: str, operation: str) -> set[str]:
    runs = Run.of(tenant).filter(deployment__name=deployment, session__held=False, session__channel__isnull=False)
    if tool == stops.AGENT:
        return set(runs.exclude(status__in=Run.ENDED).values_list("session_id", flat=True))
    asking = Wait.of(tenant).filter(status="open", kind__in=[Wait.Kind.CONFIRMATION, Wait.Kind.APPROVAL], run__in=runs)
    return {
        wait.session_id
        for wait in asking
        if waits.content(sessions.load(tenant, wait.session_id), wait)["operation"] == operation
    }


def restart(tenant: str, by: Member | None, deployment: str, tool: str = stops.AGENT) -> None:
    """Runs that the switch held go on. Conversations stay with staff until they are handed back."""
    if by:
        require(by, Role.ADMIN)
    with transaction.atomic():
        if Stop.of(tenant).filter(deployment=deployment, tool=tool).delete()[0]:
            audit(tenant, by, "switch.restarted", f"{deployment}/{tool}")
    held = Run.of(tenant).filter(deployment__name=deployment, status=Run.Status.STOPPED).order_by("created_at")
    for run, session_id in held.values_list("id", "session_id") if tool == stops.AGENT else ():
        session = sessions.load(tenant, session_id)
        with transaction.atomic():
            session.lock()
            scheduling.requeue(session, run, Run.Status.STOPPED)
