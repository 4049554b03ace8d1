"""The shape of a tenant's configuration. docs/configuration.md describes each field."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from constal.sdk.values import EffectClass, Json

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,49}$")]
Origin = Annotated[str, StringConstraints(pattern=r"^https?://[A-Za-z0-9.\[\]:-]+$")]
Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86400)]
DAY = 86400


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Reconcile(Spec):
    """A read of the same resource that finds a write by its idempotency key."""

    operation: str
    key_argument: str
    settles_within: float | None = Field(None, ge=0)
    """Seconds after which the service can no longer apply a request that we gave up on."""


class Operation(Spec):
    effect: EffectClass | None = None
    """An operation that nobody has classified counts as non-idempotent and needs approval."""
    title: str = ""
    route: Json = {}
    input: Json = {"type": "object"}
    """JSON Schema of the arguments, without the identity-bound ones."""
    output: Json = {}
    identity: dict[str, str] = {}
    """Argument name to the claim that fills it. The claim "sub" is the customer's id."""
    owner: str | None = None
    """The field of the result, or of each item of a list, that must hold the customer's id."""
    receipt: str = ""
    key_lifetime: Seconds = DAY
    reconcile: Reconcile | None = None

    @property
    def effect_class(self) -> EffectClass:
        return self.effect or "non-idempotent"

    @property
    def writes(self) -> bool:
        return self.effect != "read-only"

    @property
    def personal(self) -> bool:
        return bool(self.identity or self.owner)


class ResourceSpec(Spec):
    kind: Literal["model", "http", "knowledge"]
    adapter: str | None = None
    """A name in the CONSTAL_ADAPTERS setting. The default is the kind."""
    credential: Name | None = None
    settings: Json = {}
    operations: dict[str, Operation] = {}


class Choices(Spec):
    """A read that lists what a form offers for one argument."""

    operation: str
    value: str
    label: str


class ToolConfig(Spec):
    operation: str
    """A binding and one of its operations, as in "shop.order.get"."""
    description: str
    examples: tuple[str, ...] = ()
    display: str = ""
    empty: str = "There is nothing to show."
    choices: dict[str, Choices] = {}


class Lookup(Spec):
    """A read that the gate makes for the rules that name it. Each argument is a CEL expression."""

    operation: str
    arguments: dict[str, str] = {}


class Rule(Spec):
    name: Name
    operations: tuple[str, ...]
    """Patterns such as "shop.refund.create" or "shop.*"."""
    when: str = "true"
    then: Literal["allow", "deny", "ask_customer", "ask_staff"]
    reason: str = ""
    role: Literal["support", "approver", "admin"] = "approver"
    timeout: Seconds = 3 * DAY


class Policy(Spec):
    lookups: dict[Name, Lookup] = {}
    rules: tuple[Rule, ...] = ()


class Limits(Spec):
    """What one run may spend."""

    rounds: int = Field(25, gt=0)
    tool_calls: int = Field(50, gt=0)
    tokens: int = Field(500_000, gt=0)
    cost: float = Field(5.0, gt=0)
    seconds: Seconds = 600


class DeploymentSpec(Spec):
    agent: str = "support"
    version: str = "1.0.0"
    instructions: str = ""
    bindings: dict[Name, Name] = {}
    """Logical name to resource name."""
    tools: dict[Name, ToolConfig] = {}
    policy: Policy = Policy()
    limits: Limits = Limits()
    queue: Name = "default"
    confirmation_timeout: Seconds = 3600


class QueueSpec(Spec):
    concurrency: int | None = Field(None, gt=0)
    """Runs executing at once, across all workers."""
    rate: int | None = Field(None, gt=0)
    """Runs started or resumed in any `period` seconds, across all workers."""
    period: Seconds = 1
    backlog: int = Field(100_000, gt=0)
    """Runs waiting to execute, past which new events are refused."""


class CredentialSpec(Spec):
    env: str
    """The environment variable that holds the secret when the manifest is applied."""


class ChannelSpec(Spec):
    deployment: Name
    title: str = "Support"
    greeting: str = "Hello! How can we help?"
    origins: tuple[Origin, ...] = ()
    """The sites that may embed the widget."""
    identity_credential: Name | None = None
    """The shared secret that signs customers' identity tokens."""


class Manifest(Spec):
    tenant: Name = "default"
    credentials: dict[Name, CredentialSpec] = {}
    queues: dict[Name, QueueSpec] = {}
    resources: dict[Name, ResourceSpec] = {}
    deployments: dict[Name, DeploymentSpec] = {}
    channels: dict[Name, ChannelSpec] = {}
