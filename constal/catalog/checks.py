"""What can be found wrong with a configuration before it is live. Each fault names its place."""

import re
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from constal.catalog import expressions, pinned, policy
from constal.catalog.files import place
from constal.catalog.manifest import Allowance, Manifest, Operation, ResourceSpec, Rule, ToolConfig
from constal.catalog.pinned import Pinned
from constal.lib import clock, display, schemas
from constal.privacy import patterns
from constal.sdk.model import FORM_TOOL
from constal.sdk.values import Json

TOPICS = ("legal", "medical", "account-closure")
_SAMPLES = {"string": "text", "integer": 1, "number": 1.5, "boolean": True, "array": []}


def references(manifest: Manifest) -> None:
    """Every name that the manifest uses is one that it declares, and so its own tenant's."""

    def require(where: str, kind: str, name: str | None, known: Any) -> None:
        with place(where):
            if name and name not in known:
                raise ValueError(f'there is no {kind} named "{name}"')

    for kind, pattern in manifest.privacy.patterns.items():
        with place(f"privacy.patterns.{kind}"):
            patterns.check(pattern)
    for name, resource in manifest.resources.items():
        require(f"resources.{name}", "credential", resource.credential, manifest.credentials)
    for name, deployment in manifest.deployments.items():
        require(f"deployments.{name}", "queue", deployment.queue, ["default", *manifest.queues])
        for key, binding in deployment.bindings.items():
            for target in binding.targets:
                require(f"deployments.{name}.bindings.{key}", "resource", target.resource, manifest.resources)
                require(f"deployments.{name}.bindings.{key}", "credential", target.credential, manifest.credentials)
    for name, channel in manifest.channels.items():
        require(f"channels.{name}", "deployment", channel.deployment, manifest.deployments)
        for credential in (channel.identity_credential, channel.previous_identity_credential):
            require(f"channels.{name}", "credential", credential, manifest.credentials)


def completed_resource(tenant: str, name: str, spec: ResourceSpec) -> ResourceSpec:
    """The resource with its adapter's own operations, if it lists none."""
    with place(f"resources.{name}"):
        adapter = pinned.adapter_class(spec)(tenant, spec.settings)
        if hasattr(adapter, "generate") != (spec.kind == "model") or (spec.kind == "model" and spec.operations):
            raise ValueError(f"its adapter or operations do not fit a resource of kind {spec.kind}")
    own = getattr(adapter, "operations", {})
    operations = spec.operations or {key: Operation(**value) for key, value in own.items()}
    for key, operation in operations.items():
        with place(f"resources.{name}.operations.{key}"):
            _operation(operation, operations)
            keyed = getattr(adapter, "sends_key", lambda route: True)(operation.route)
            if operation.effect in ("idempotent", "reconcilable") and not keyed:
                raise ValueError("its route sends no idempotency key, so it can only be read-only or non-idempotent")
            adapter.check(operation.route, [*operation.input.get("properties", ()), *operation.identity])
    return spec.model_copy(update={"operations": operations})


def _operation(operation: Operation, siblings: dict[str, Operation]) -> None:
    schemas.check_schema(operation.input)
    schemas.check_schema(operation.output)
    _arguments(operation.input)
    for text in filter(None, (operation.success, operation.failure)):
        expressions.check(text, ["result"])
    arguments = operation.input.get("properties", {}).keys() - operation.identity.keys()
    for name in operation.identity.keys() - operation.input.get("properties", {}).keys():
        if near := get_close_matches(name, arguments, 1, 0.8):
            raise ValueError(
                f"`identity` names {name}, which would leave the argument {near[0]} for the model to choose"
            )
    if unknown := set(operation.same_request or ()) - operation.input.get("properties", {}).keys():
        raise ValueError(f"`same_request` names {min(unknown)}, which is not an argument")
    if (operation.effect == "reconcilable") != (operation.reconcile is not None):
        raise ValueError('effect = "reconcilable" and `reconcile` go together')
    if operation.reconcile and siblings.get(operation.reconcile.operation, operation).writes:
        raise ValueError("`reconcile` must name a read-only operation of this resource")


def _arguments(schema: Json) -> None:
    """Cards and forms are drawn from it, which asks more of it than JSON Schema does."""
    kind = schema.get("type", "object")
    if "object" not in (kind if isinstance(kind, list) else [kind]):
        raise ValueError("`input` must describe an object, whose properties are the arguments")
    for name, field in schema.get("properties", {}).items():
        if not isinstance(field, dict):
            raise ValueError(f'the argument "{name}" needs a table as its schema; an empty one takes any value')
        if not isinstance(field.get("x-currency", ""), str):
            raise ValueError(f'the x-currency of "{name}" must be a code such as "USD"')


def deployment(revision: Pinned) -> None:
    """Tools and rules must work whichever resource a scoped binding resolves to."""
    where, spec = f"deployments.{revision.name}", revision.spec
    for name, binding in spec.bindings.items():
        with place(f"{where}.bindings.{name}"):
            for rule in binding.rules:
                expressions.check(rule.when, ["principal"])
    for variant in revision.variants():
        with place(f"{where}.assistant"):
            _assistant(variant)
        for name, tool in spec.tools.items():
            with place(f"{where}.tools.{name}"):
                _tool(variant, name, tool)
        _lookups(variant, where)
        for section in ("rules", "limits"):
            rulings = getattr(spec.policy, section)
            for number, ruling in enumerate(rulings):
                with place(f"{where}.policy.{section}.{ruling.name}"):
                    if ruling.name in [other.name for other in rulings[:number]]:
                        raise ValueError("two have this name")
                    _ruling(variant, ruling)


def _assistant(revision: Pinned) -> None:
    assistant = revision.spec.assistant
    for name in assistant.fallbacks:
        if revision.bound(name).spec.kind != "model":
            raise ValueError(f'the fallback "{name}" is not a model')
    for name, topic in assistant.topics.items():
        if not topic.examples and name not in TOPICS:
            raise ValueError(f'the topic "{name}" needs example phrases (built in: {", ".join(TOPICS)})')
    for name, route in assistant.routes.items():
        if route.instructions and (unknown := set(route.tools or ()) - revision.spec.tools.keys()):
            raise ValueError(f'the route "{name}" names the tool "{min(unknown)}", which the deployment lacks')


def _read(revision: Pinned, qualified: str) -> Operation:
    bound, name = revision.resolve(qualified)
    if bound.operation(name).writes:
        raise ValueError(f"{qualified} is not read-only")
    return bound.operation(name)


def _tool(revision: Pinned, name: str, tool: ToolConfig) -> None:
    if name in ("handoff", FORM_TOOL):
        raise ValueError("a built-in tool has this name")
    revision.resolve(tool.operation)
    for choices in tool.choices.values():
        _read(revision, choices.operation)
    known = ["args", *revision.spec.policy.lookups]
    if tool.card and (unknown := display.roots(tool.card.text, *tool.card.fields.values()) - set(known)):
        raise ValueError(f'its card names "{min(unknown)}" (known: {", ".join(known)})')


def _lookups(revision: Pinned, where: str) -> None:
    known = list(policy.VARIABLES)
    for name, lookup in revision.spec.policy.lookups.items():
        with place(f"{where}.policy.lookups.{name}"):
            if name in (*known, "cents"):
                raise ValueError("a built-in variable has this name")
            _read(revision, lookup.operation)
            for text in lookup.arguments.values():
                expressions.check(text, known)
        known.append(name)


def _ruling(revision: Pinned, ruling: Rule | Allowance) -> None:
    lookups, text = revision.spec.policy.lookups, ruling.when if isinstance(ruling, Rule) else ruling.amount
    expressions.check(text, [*policy.VARIABLES, *lookups])
    if ruling.escalate_after and ruling.escalate_after >= ruling.timeout:
        raise ValueError("`escalate_after` must be shorter than `timeout`")
    operations = revision.operations(list(revision.bindings))
    covered: list[Operation] = []
    for pattern in ruling.operations:
        if not (matched := [operation for name, operation in operations.items() if fnmatchcase(name, pattern)]):
            raise ValueError(f'no operation matches "{pattern}"')
        covered += matched
    if isinstance(ruling, Allowance) and not any(operation.writes for operation in covered):
        raise ValueError("a limit counts writes, and none of its operations is one")
    _arguments_exist(text, covered)
    looked_up = {name: _sample(_read(revision, lookup.operation).output) for name, lookup in lookups.items()}
    for operation in covered:
        variables = looked_up | {"args": _sample(operation.input), "now": clock.now()}
        _try(text, variables, bool if isinstance(ruling, Rule) else int)


def _arguments_exist(text: str, covered: list[Operation]) -> None:
    if all(operation.input.get("properties") for operation in covered):
        known = {name for operation in covered for name in (*operation.input["properties"], *operation.identity)}
        if unknown := set(re.findall(r"(?<![\w.])args\.(\w+)(?![\w(])", text)) - known:
            raise ValueError(f'there is no argument named "{min(unknown)}" (arguments: {", ".join(sorted(known))})')


def _sample(schema: Any) -> Any:
    """A value of the schema's shape, without the fields whose type it does not give."""
    if not isinstance(schema, dict) or "properties" not in schema:
        return _SAMPLES.get(str(schema.get("type"))) if isinstance(schema, dict) else None
    return {name: value for name, field in schema["properties"].items() if (value := _sample(field)) is not None}


def _try(text: str, variables: Json, wanted: type) -> None:
    """A sample cannot stand for every call, so only what would fail on any call is a fault."""
    given = {name: value for name, value in variables.items() if value is not None}
    try:
        result = expressions.evaluate(text, given)
    except TypeError as error:
        raise ValueError(f"{error} For money, use cents(x).") from None
    except Exception as error:
        missing = re.search(r"[Uu]ndefined variable or function: '(\w+)'", str(error))
        if missing and missing[1] not in expressions.compiled(text).names:
            raise ValueError(f'there is no function named "{missing[1]}"') from None
        return
    if type(result) is not wanted:
        raise ValueError(
            "it must be true or false" if wanted is bool else "it must be a whole number, such as cents(x)"
        )
