"""Running one agent in this process, which alone has its code."""

import time
from collections.abc import Callable
from typing import Any

from django.db import transaction

from constal.catalog import actions, pinned
from constal.catalog.files import place
from constal.catalog.manifest import BindingSpec, DeploymentSpec, Manifest, ResourceSpec
from constal.catalog.models import Deployment
from constal.lib.errors import Invalid
from constal.operations import default_model
from constal.privacy.cards import remove_cards_from_record
from constal.sdk.agents import Agent
from constal.sdk.values import Json, Principal
from constal.tenants.models import Role
from runs import controls, deploying, endings, events, queues, registry, sessions, waits
from runs.engine.executor import Executor
from runs.models import Run, Wait
from runs.scheduling import Job

_DEPLOYMENT = "command-line"


def run(
    agent: Agent[Any],
    agents: registry.Agents,
    request: object,
    tenant: str,
    deployment: str | None,
    event_id: str | None,
    tell: Callable[[str], None],
) -> tuple[str, Json]:
    """Returns the status and result once the run has ended or is parked."""
    request = events.checked_input(agent, request)
    revision = pinned.active(tenant, deployment) if deployment else _deployment_for(agent, tenant)
    job = Job(revision.id, queues.find(tenant, actions.DIRECT_QUEUE), agent.id, agent.version)
    started = events.start(Principal(tenant), job, request, event_id)
    session, runs = sessions.load(tenant, started.session), Run.of(tenant).filter(session_id=started.session)
    if session.key.open(runs.get(id=started.run).sealed_input, f"{started.run}:input")[
        "input"
    ] != remove_cards_from_record(request):
        tell("This event id is known, so its run keeps the input that it was first given.")
    for parked in runs.filter(status=Run.Status.PARKED):
        controls.resume(tenant, parked.id)
    executor = Executor(agents, queues.Scope(tenant, started.session))
    executor.start()
    try:
        return _follow(session, tell)
    finally:
        executor.stop(grace=2)


def _deployment_for(agent: Agent[Any], tenant: str) -> pinned.Pinned:
    """The one deployment that names this agent or, if there is none, one that binds only a model."""
    named = [
        row.name
        for row in Deployment.of(tenant).filter(active=True).exclude(name=_DEPLOYMENT)
        if pinned.load(row.id).spec.agent == agent.id
    ]
    if len(named) == 1:
        return pinned.active(tenant, named[0])
    if named:
        raise Invalid(f"Several deployments run {agent.id} ({', '.join(named)}). Choose one with --deployment.")
    model, secrets = default_model.from_environment() or (ResourceSpec(kind="model", adapter="local"), {})
    spec = DeploymentSpec(bindings=dict.fromkeys(["model", agent.model], BindingSpec(resource=_DEPLOYMENT)))
    with place("--tenant"):
        manifest = Manifest(tenant=tenant, resources={_DEPLOYMENT: model}, deployments={_DEPLOYMENT: spec})
    with transaction.atomic():
        actions.lock_tenant(tenant)
        actions.store(deploying.declaring(manifest, secrets), secrets)
    return pinned.active(tenant, _DEPLOYMENT)


def _follow(session: sessions.OpenSession, tell: Callable[[str], None]) -> tuple[str, Json]:
    runs = Run.of(session.tenant).filter(session_id=session.id)
    questions = Wait.of(session.tenant).filter(session_id=session.id, status="open", audience__in=Role.values)
    told: set[str] = set()
    pause = 0.005
    while True:
        latest = runs.filter(parent=None).latest("created_at")
        stuck = latest if latest.status in Run.ENDED else runs.filter(status=Run.Status.PARKED).first()
        if stuck:
            return stuck.status, endings.result_of(session, stuck)
        for wait in questions.exclude(id__in=told):
            told.add(wait.id)
            tell(f'Waiting for staff to answer "{waits.content(session, wait)["title"]}" in the console.')
        time.sleep(pause := min(pause * 1.3, 0.2))
