"""A small store behind the built-in agent, for the tests of the operations and of the management API."""

import json

from constal.testing import Fake, ScriptedModel, calls

ORDER = {"operation": "store.order", "arguments": {"id": "args.order"}}
REFUND = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}}


def rule(then, when="true", name=None, operation="store.refund", **fields):
    return {"name": name or then, "operations": [operation], "when": when, "then": then, **fields}


def limit(most, **fields):
    return {"name": "daily", "operations": ["store.refund"], "amount": "args.amount", "max": most, **fields}


def _obey(prompt):
    """The customer's message is the call to make, as JSON."""
    if prompt.rounds:
        return "Done."
    tool, arguments = json.loads(prompt.objective)
    return calls(tool, **arguments)


def open_store(harness, refund=lambda call: {"id": 1}, **policy):
    store = Fake()
    store.operation("refund", effect="non-idempotent", input=REFUND)(refund)
    store.operation("hours", effect="read-only")(lambda call: {"opens": 9})
    store.operation("order", effect="read-only", owner="customer")(
        lambda call: {"customer": call.arguments["id"].partition("-")[0], "total": 100}
    )
    tools = {name: {"operation": f"store.{name}", "description": name} for name in store.operations}
    opened = harness(
        model=ScriptedModel(then=_obey),
        resources={"store": store},
        tools=tools,
        policy={"rules": [rule("allow")]} | policy,
    )
    opened.store = store
    return opened


def ask(h, customer, tool, *, press=True, chat=None, **arguments):
    chat = chat or h.chat(customer)
    chat.say(json.dumps([tool, arguments]))
    if chat.waits and press is not None:
        chat.answer({"approved": press})
    return chat


def refund(h, amount, customer="ann", order=None, **options):
    return ask(h, customer, "refund", order=order or f"{customer}-1", amount=amount, **options)
