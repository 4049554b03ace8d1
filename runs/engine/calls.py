"""One call to a resource: preparing its arguments, sending it once, and checking what came back."""

import asyncio
import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from constal.catalog import expressions
from constal.catalog.credentials import Access
from constal.catalog.manifest import Operation
from constal.catalog.pinned import Bound
from constal.lib import display, schemas
from constal.privacy.cards import remove_cards, remove_cards_from_record
from constal.sdk.adapter import Call, Done, Outcome, Refused, Unknown
from constal.sdk.errors import Denied, Failed, InvalidArguments
from constal.sdk.values import Json, Principal
from runs.engine.host import access_to
from runs.engine.steps import Steps, storable

logger = logging.getLogger(__name__)
_READ_PAUSES = (0.1, 0.5)
SIGN_IN = "You need to sign in before I can do that."


@dataclass(frozen=True)
class Prepared:
    bound: Bound
    name: str
    operation: Operation
    given: Json
    arguments: Json
    """What was given, and the identity-bound arguments."""

    @property
    def qualified(self) -> str:
        return f"{self.bound.binding}.{self.name}"

    @property
    def target(self) -> str:
        return f"{self.bound.crn}#{self.name}"

    @property
    def card(self) -> Json:
        """The call as the server draws it for a person: every given argument, and nothing that a model worded."""
        return {
            "title": self.operation.title or self.name,
            "fields": display.rows(self.given, self.operation.arguments),
            "operation": self.qualified,
            "arguments": self.given,
        }


def prepare(bound: Bound, name: str, given: Json, principal: Principal) -> Prepared:
    operation = bound.operation(name)
    if chosen := given.keys() & operation.identity.keys():
        raise InvalidArguments(f"{min(chosen)} comes from the caller's identity and cannot be given.")
    if fault := schemas.fault(operation.arguments, given):
        raise InvalidArguments(fault)
    claims = {**principal.claims, "sub": principal.id or principal.customer, "customer": principal.customer}
    identity = {argument: claims.get(claim) for argument, claim in operation.identity.items()}
    if operation.personal and not principal.verified:
        raise Denied(SIGN_IN)
    if None in identity.values():
        raise Denied("Your sign-in does not carry the details that this needs.")
    return Prepared(bound, name, operation, given, given | identity)


async def send(steps: Steps, call: Prepared, access: Access, key: str | None = None) -> Outcome:
    """A result that breaks its schema is no outcome."""
    try:
        adapter = await steps.host.adapter(call.bound)
        outcome: Outcome = await adapter.call(
            Call(call.name, call.operation.route, call.arguments, access.secret, key, access.auth, steps.session.id)
        )
        if not isinstance(outcome, Done):
            return replace(outcome, reason=remove_cards(outcome.reason))
        value = storable(outcome.value, "The result")
    except Exception as error:
        logger.error("The adapter of %s raised %s in run %s.", call.bound.crn, type(error).__name__, steps.run.id)
        return Unknown("The call ended in an unexpected error.")
    if schemas.fault(call.operation.output, value):
        return Unknown("The service's answer was not in the expected form.")
    return _judged(call.operation, Done(remove_cards_from_record(value), outcome.evidence))


def _judged(operation: Operation, answer: Done) -> Outcome:
    """Some services say no, or not yet, inside a successful response."""
    variables = {"result": answer.value}
    if operation.failure and expressions.holds(operation.failure, variables):
        return Refused("The service turned it down.")
    if operation.success and not expressions.holds(operation.success, variables):
        return Unknown("The service's answer did not show success.", answer.evidence)
    return answer


async def access_for(steps: Steps, bound: Bound) -> Access:
    return await steps.recorder.read(partial(access_to, bound)) if bound.credential else Access()


def is_callers(call: Prepared, value: Any, principal: Principal) -> bool:
    owner = call.operation.owner
    items = value if isinstance(value, list) else [value]
    return owner is None or all(
        (found := display.pick(item, owner)) is not None and str(found) == principal.customer for item in items
    )


async def read(steps: Steps, call: Prepared) -> Done:
    """Somebody else's record gets the same refusal as one that does not exist."""
    access = await access_for(steps, call.bound)
    outcome = await send(steps, call, access)
    for pause in _READ_PAUSES:
        if isinstance(outcome, Unknown) or (
            isinstance(outcome, Refused) and outcome.retryable and not outcome.retry_after
        ):
            await asyncio.sleep(pause)
            outcome = await send(steps, call, access)
    if isinstance(outcome, Done) and is_callers(call, outcome.value, steps.session.principal):
        return outcome
    if isinstance(outcome, Done) or (isinstance(outcome, Refused) and outcome.missing and call.operation.personal):
        raise Denied("I can't find that on your account, so I can't show it or act on it.", rule="owner")
    raise Failed(outcome.reason)
