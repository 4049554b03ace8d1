import time
import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from django.db import transaction

from constal.catalog import pinned
from constal.catalog.files import read_manifest
from constal.catalog.manifest import Manifest
from constal.lib import clock
from constal.sdk.agents import Agent
from constal.sdk.values import Json, Principal
from constal.tenants.actions import add_member
from constal.tenants.models import Member
from constal.testing import fakes
from constal.testing.crashes import Fuse, FusedWriter
from constal.testing.handles import Chat, RunHandle
from runs import deadlines, deploying, events, queues, registry, sessions
from runs.engine.executor import Executor
from runs.models import Episode, Handoff, Run, Wait
from runs.scheduling import Job

_SETTLE_SECONDS = 30


class Harness:
    """A tenant of its own with a running executor. Use it as a context manager.

    The first agent answers conversations. `model` and `resources` replace the manifest's resources of the same
    name, or are bound under their own. Other keywords are fields of the deployment, such as `policy` and `limits`.
    """

    def __init__(
        self,
        *agents: Agent[Any],
        model: fakes.ScriptedModel | Sequence[Any] | None = None,
        resources: Mapping[str, fakes.Fake | fakes.ScriptedModel] | None = None,
        manifest: Path | Json | None = None,
        secrets: Mapping[str, str] | None = None,
        **deployment: Any,
    ) -> None:
        self.tenant = f"test-{uuid.uuid4().hex[:12]}"
        self.model = model if isinstance(model, fakes.ScriptedModel) else fakes.ScriptedModel(*model or ())
        self.agents = registry.configured() | registry.index(agents)
        self._fakes = dict(resources or {})
        read = read_manifest(manifest) if isinstance(manifest, Path) else Manifest(**manifest or {})
        self._manifest = read.model_dump(exclude_unset=True)
        if model is not None or "model" not in read.resources:
            self._fakes["model"] = self.model
        self._deployment = next(iter(read.deployments), "test")
        self._secrets = secrets or {}
        self._fields = ({"agent": agents[0].id, "version": agents[0].version} if agents else {}) | deployment
        self._members: dict[str, Member] = {}
        self._fuse = Fuse()
        self.crashes = 0

    def __enter__(self) -> Self:
        settings.CONSTAL_ADAPTERS.update(
            fake="constal.testing.fakes.FakeAdapter", scripted="constal.testing.fakes.ScriptedAdapter"
        )
        fakes.installed.update({(self.tenant, name): fake for name, fake in self._fakes.items()})
        self.deploy()
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.stop(grace=0)
        for name in self._fakes:
            del fakes.installed[self.tenant, name]
        Run.of(self.tenant).exclude(status__in=Run.ENDED).update(status=Run.Status.CANCELLED)
        Wait.of(self.tenant).filter(status="open").update(status=Wait.Status.VOIDED)
        for model in (Episode, Handoff):
            model.of(self.tenant).update(due_at=None)
        clock.reset()

    def deploy(self, **deployment: Any) -> list[str]:
        """Apply a new revision with these fields changed. Returns `apply`'s warnings."""
        self._fields |= deployment
        resources = dict(self._manifest.get("resources", {}))
        spec = self._manifest.get("deployments", {}).get(self._deployment, {}) | self._fields
        spec["assistant"] = {"fragment_seconds": 0} | spec.get("assistant", {})
        for name, fake in self._fakes.items():
            if isinstance(fake, fakes.ScriptedModel):
                resources[name] = {"kind": "model", "adapter": "scripted", "settings": {"name": name}}
            else:
                operations = resources.get(name, {}).get("operations", {}) | fake.operations
                resources[name] = {
                    "kind": resources.get(name, {}).get("kind", fake.kind),
                    "adapter": "fake",
                    "settings": {"name": name},
                    "operations": operations,
                }
        used = {resource.get("credential") for resource in resources.values()}
        manifest = self._manifest | {
            "tenant": self.tenant,
            "credentials": {name: {} for name in used if name} | self._manifest.get("credentials", {}),
            "resources": resources,
            "deployments": {
                self._deployment: spec | {"bindings": {n: n for n in resources} | spec.get("bindings", {})}
            },
            "channels": {self.tenant: {"deployment": self._deployment}},
        }
        return deploying.apply(Manifest(**manifest), self.agents, self._secrets)

    def _start(self) -> None:
        self._executor = Executor(self.agents, queues.Scope(self.tenant), writer=partial(FusedWriter, self._fuse))
        self._executor.start()

    def _principal(self, customer: str | None, claims: Json | None, expires_in: float | None) -> Principal:
        return Principal(self.tenant, customer, claims or {}, None if expires_in is None else clock.after(expires_in))

    def start(
        self,
        agent: Agent[Any],
        input: object = None,
        *,
        customer: str | None = None,
        claims: Json | None = None,
        event_id: str | None = None,
        settle: bool = True,
    ) -> RunHandle:
        """Start a run outside any conversation, and return when it has ended or is waiting."""
        self.agents.setdefault((agent.id, agent.version), agent)
        deployed = events.job_for(pinned.active(self.tenant, self._deployment))
        job = Job(deployed.deployment, deployed.queue, agent.id, agent.version)
        request = events.checked_input(agent, input)
        started = events.start(self._principal(customer, claims, None), job, request, event_id)
        if settle:
            self.settle()
        return RunHandle(self, started.session, started.run)

    def chat(self, customer: str | None = None, *, claims: Json | None = None, expires_in: float | None = None) -> Chat:
        """Open a conversation as a signed-in customer or, without one, as a visitor."""
        with transaction.atomic():
            session = sessions.create(self._principal(customer, claims, expires_in), self.tenant)
        assert session is not None
        return Chat(self, session.id)

    def member(self, role: str = "admin") -> Member:
        if role not in self._members:
            self._members[role] = add_member(self.tenant, f"{role}@{self.tenant}.example", role.title(), role, None)
        return self._members[role]

    def advance(self, seconds: float) -> None:
        """Move the clock forward, and let whatever falls due happen."""
        self.settle()
        clock.advance(seconds)
        self._executor.sweep()
        self.settle()

    def crash_at(self, commit: int, *, after: bool = False) -> None:
        """Kill the executor just before, or just after, its nth commit from now. A new one then takes over."""
        self._fuse.blows_at, self._fuse.after = self._fuse.commits + commit, after

    @property
    def commits(self) -> int:
        return self._fuse.commits

    def restart(self) -> None:
        """Kill the executor now, and start another that does not wait for the old one's leases."""
        self._fuse.blown = True
        self._executor.stop(grace=0)
        Run.of(self.tenant).filter(status=Run.Status.RUNNING).update(due_at=clock.now())
        self._fuse.blown = False
        self.crashes += 1
        self._start()

    def settle(self) -> None:
        """Return when no run can move until something is answered or time passes."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        active = Run.of(self.tenant).filter(status__in=[Run.Status.QUEUED, Run.Status.RUNNING])
        waits = Wait.of(self.tenant).filter(status="open")
        # `busy` comes first to spare the queries, and again last for a run that was claimed meanwhile.
        while (
            self._executor.busy
            or waits.filter(deadline__lte=clock.now()).exists()
            or deadlines.due(self.tenant, 1)
            or active.exists()
            or self._executor.busy
            or self._fuse.blown
        ):
            if self._fuse.blown:
                self.restart()
            if time.monotonic() > deadline:
                raise AssertionError(f"Runs are still executing after {_SETTLE_SECONDS} seconds.")
            time.sleep(0.003)
