"""The shape of a tenant's configuration. docs/configuration.md describes each field."""

import json
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from constal.lib import canonical, schemas
from constal.sdk.values import EffectClass, Json

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,49}$")]
Origin = Annotated[str, StringConstraints(pattern=r"^https?://[A-Za-z0-9.\[\]:-]+$")]
Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86400)]
StaffRole = Literal["support", "approver", "admin"]
DAY = 86400
SECTIONS = ("credentials", "queues", "resources", "deployments", "channels")


def _free_form(given: object) -> object:
    """A table, or JSON text for what TOML cannot say."""
    value = json.loads(given) if isinstance(given, str) else given
    if fault := schemas.fault({}, value):
        raise ValueError(fault)
    value = canonical.plain(value)
    json.dumps(value, ensure_ascii=False).encode()  # JSON text can spell half a character, which cannot be stored.
    return _tables_last(value)


def _tables_last(value: object) -> object:
    """The order that TOML gives, so that applying an export is no change. A form's fields are all tables."""
    if isinstance(value, list):
        return [_tables_last(item) for item in value]
    if not isinstance(value, dict):
        return value

    def rank(key: str) -> tuple[bool, bool]:
        item = value[key]
        return isinstance(item, dict), isinstance(item, list) and any(isinstance(each, dict) for each in item)

    return {key: _tables_last(value[key]) for key in sorted(value, key=rank)}


def _url(text: str) -> str:
    AnyHttpUrl(text)
    return text


Free = Annotated[Json, BeforeValidator(_free_form)]
Url = Annotated[str, StringConstraints(pattern=r"^https?://\S+$"), AfterValidator(_url)]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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
    route: Free = {}
    input: Free = {"type": "object"}
    """JSON Schema of the arguments."""
    output: Free = {}
    identity: dict[str, str] = {}
    """Argument name to the claim that fills it. "sub" is who signed in, and "customer" their customer id."""
    owner: str | None = None
    """The field of the result, or of each item of a list, that must hold the customer's id."""
    receipt: str = ""
    reference: str = ""
    """A display template for the case reference in a result, such as a ticket's number."""
    description: str = ""
    """The service's own words, as imported. A model never sees them; a tool has its own description."""
    success: str | None = None
    """CEL over `result` that must hold for an answer to count as success."""
    failure: str | None = None
    """CEL over `result` that proves a refusal. A write's answer that meets neither is no outcome."""
    same_request: tuple[str, ...] | None = None
    """The arguments that make a later call a change of an earlier one, whose card or approval it then replaces."""
    key_lifetime: Seconds = DAY
    reconcile: Reconcile | None = None

    @property
    def arguments(self) -> Json:
        """The schema that a model sees and a call must meet: no identity-bound arguments, and no undeclared ones."""
        schema = dict(self.input)
        if "properties" in schema:
            schema["properties"] = {name: v for name, v in schema["properties"].items() if name not in self.identity}
            schema.setdefault("additionalProperties", False)
        if "required" in schema:
            schema["required"] = [name for name in schema["required"] if name not in self.identity]
        return schema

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
    kind: Literal["model", "http", "mcp", "browser", "knowledge", "classifier"]
    adapter: str | None = None
    """A name in the CONSTAL_ADAPTERS setting. The default is the kind."""
    credential: Name | None = None
    settings: Free = {}
    operations: dict[str, Operation] = {}


class Choices(Spec):
    """A read that lists what a form offers for one argument."""

    operation: str
    value: str
    label: str


class Card(Spec):
    """Wording for the confirmation card. Each is a display template over `args` and the policy's lookups."""

    text: str = ""
    fields: dict[str, str] = {}
    """Label to template. They are shown before the arguments, which always appear."""


class ToolConfig(Spec):
    operation: str
    """A binding and one of its operations, as in "shop.order.get"."""
    description: str
    examples: tuple[str, ...] = ()
    display: str = ""
    empty: str = "There is nothing to show."
    choices: dict[str, Choices] = {}
    fields: tuple[str, ...] | None = None
    """The fields of the result that the model sees, such as "address.city". The default is all."""
    card: Card | None = None


class Lookup(Spec):
    """A read that the gate makes for the rules that name it. Each argument is a CEL expression."""

    operation: str
    arguments: dict[str, str] = {}


class Ruling(Spec):
    name: Name
    operations: tuple[str, ...] = Field(min_length=1)
    """Patterns such as "shop.refund.create" or "shop.*"."""
    reason: str = ""
    role: StaffRole = "approver"
    timeout: Seconds = 3 * DAY
    escalate_after: Seconds | None = None
    """Seconds after which an unanswered approval passes to `escalate_to` for the rest of its time."""
    escalate_to: StaffRole = "admin"


class Rule(Ruling):
    when: str = "true"
    then: Literal["allow", "deny", "ask_customer", "ask_staff"]
    handoff: bool = False
    """Whether a customer whom it denies is passed to a person."""


class Allowance(Ruling):
    """A cumulative limit for each customer."""

    amount: str = "1"
    """CEL for a whole number that a call uses up."""
    max: int = Field(ge=0, lt=2**62)
    period: Seconds = DAY
    then: Literal["deny", "ask_staff"] = "deny"
    handoff: bool = True


class Policy(Spec):
    lookups: dict[Name, Lookup] = {}
    rules: tuple[Rule, ...] = ()
    limits: tuple[Allowance, ...] = ()


class Target(Spec):
    resource: Name
    credential: Name | None = None
    """The default is the resource's own."""


class BindingEntry(Target):
    customer: str = Field(min_length=1)
    principal: str | None = Field(None, min_length=1)
    """One of the people who sign in for that customer."""


class BindingRule(Target):
    when: str
    """CEL over `principal`. It is tried only for a verified caller."""


class BindingSpec(Spec):
    """The narrowest match wins: a principal's entry, a customer's, the first rule, then `resource`."""

    scope: Literal["deployment", "customer", "principal"] = "deployment"
    """Nothing wider than this may match."""
    resource: Name | None = None
    credential: Name | None = None
    entries: tuple[BindingEntry, ...] = ()
    rules: tuple[BindingRule, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: object) -> object:
        return {"resource": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _nothing_wider(self) -> Self:
        if self.scope != "deployment" and (self.resource or self.credential):
            raise ValueError(f"a binding scoped to a {self.scope} has no `resource` to fall back to")
        if self.scope == "principal" and any(entry.principal is None for entry in self.entries):
            raise ValueError("each entry of a binding scoped to a principal names its `principal`")
        if self.scope == "deployment" and not self.resource:
            raise ValueError("name its `resource`, or give it a narrower `scope`")
        if len({(entry.customer, entry.principal) for entry in self.entries}) < len(self.entries):
            raise ValueError("two entries are for the same caller")
        return self

    @property
    def targets(self) -> list[Target]:
        default = [Target(resource=self.resource, credential=self.credential)] if self.resource else []
        return [*default, *self.rules, *self.entries]


class Limits(Spec):
    """What one run may spend."""

    rounds: int = Field(25, gt=0)
    tool_calls: int = Field(50, gt=0)
    tokens: int = Field(500_000, gt=0)
    cost: float = Field(5.0, gt=0)
    seconds: Seconds = 600


class Topic(Spec):
    examples: tuple[str, ...] = ()
    """The built-in topics need none."""
    then: Literal["handoff", "hold", "ignore"] = "handoff"
    queue: Name | Literal[""] = ""


class Route(Spec):
    """Where the triage agent can send a request: a staff queue, a child agent, or else a specialist."""

    description: str
    queue: Name | Literal[""] = ""
    agent: str = ""
    version: str = "1.0.0"
    instructions: str = ""
    tools: tuple[Name, ...] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.queue, self.agent, self.instructions))) != 1:
            raise ValueError("give exactly one of `queue`, `agent` and `instructions`")
        return self


class Assistant(Spec):
    """How a deployment behaves in conversations. Nothing here lets it refuse a request for a person."""

    level: Literal["faq", "grounded", "task"] = "task"
    hold_replies: bool = False
    topics: dict[Name, Topic] = {}
    routes: dict[Name, Route] = {}
    fallbacks: tuple[Name, ...] = ()
    """Model bindings to try in order when the agent's own is down."""
    fragment_seconds: float = Field(1.5, ge=0, le=10)
    claim_seconds: Seconds = 300
    idle_seconds: Seconds = 1800

    def allows(self, resource: ResourceSpec, operation: Operation) -> bool:
        documents = resource.kind in ("knowledge", "classifier")
        return self.level == "task" or (not operation.writes and (documents or self.level == "grounded"))


class DeploymentSpec(Spec):
    agent: str = "support"
    version: str = "1.0.0"
    instructions: str = ""
    bindings: dict[Name, BindingSpec] = {}
    """By logical name. A plain string names a resource for every caller."""
    tools: dict[Name, ToolConfig] = {}
    policy: Policy = Policy()
    limits: Limits = Limits()
    assistant: Assistant = Assistant()
    queue: Name = "default"
    confirmation_timeout: Seconds = 3600


class QueueSpec(Spec):
    concurrency: int | None = Field(None, gt=0, lt=2**31)
    """Runs executing at once, across all workers."""
    rate: int | None = Field(None, gt=0, lt=2**31)
    """Runs started or resumed in any `period` seconds, across all workers."""
    period: Seconds = 1
    backlog: int = Field(100_000, gt=0, lt=2**31)
    """Runs waiting to execute, past which new events are refused."""


class CredentialSpec(Spec):
    """How a secret is presented. The secret itself is never in a manifest."""

    kind: Literal["bearer", "basic", "header", "oauth"] = "bearer"
    env: str | None = None
    """An environment variable that `constal apply` reads the secret from."""
    username: str | None = None
    header: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]+$")
    token_url: Url | None = None
    client_id: str | None = None
    scopes: tuple[str, ...] = ()
    allow_private: bool = False
    """Whether `token_url` may be a private address."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = {"basic": ["username"], "header": ["header"], "oauth": ["token_url", "client_id"]}.get(self.kind, [])
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"a credential of kind {self.kind} needs `{missing[0]}`")
        return self


class Jwks(Spec):
    """An identity provider's public keys. It serves other applications too, so issuer and audience are required."""

    url: Url
    issuer: str
    audience: str
    allow_private: bool = False


class ChannelSpec(Spec):
    deployment: Name
    title: str = "Support"
    greeting: str = "Hello! How can we help?"
    origins: tuple[Origin, ...] = ()
    """The sites that may embed the widget."""
    identity_credential: Name | None = None
    """The shared secret that signs customers' identity tokens."""
    previous_identity_credential: Name | None = None
    """Accepted as well, while sites move to a new secret."""
    jwks: Jwks | None = None
    customer_claim: str = "sub"
    """The claim that names the customer. With another, such as "org", `sub` is one principal of that customer."""


class Privacy(Spec):
    retention_days: float | None = Field(None, ge=1, le=36500)
    """Days after its last activity at which a session is erased. The default is never."""
    visitor_retention_days: float | None = Field(None, ge=1, le=36500)
    """A shorter period for the conversations of visitors who never signed in."""
    patterns: dict[Name, str] = {}
    """Regular expressions for more personal data to redact, by the kind that their placeholders show."""


class Manifest(Spec):
    tenant: Name = "default"
    second_admin: bool = False
    """Whether each change needs the approval of an admin other than its author."""
    privacy: Privacy = Privacy()
    credentials: dict[Name, CredentialSpec] = {}
    queues: dict[Name, QueueSpec] = {}
    resources: dict[Name, ResourceSpec] = {}
    deployments: dict[Name, DeploymentSpec] = {}
    channels: dict[Name, ChannelSpec] = {}
