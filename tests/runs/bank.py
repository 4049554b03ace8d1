"""An outside service with one write of each effect class, which keeps its own record."""

from constal import Context, Denied, Failed, Rejected, agent
from constal.testing import Fake, Refused, Unknown

WRITES = ["idempotent", "reconcilable", "non-idempotent"]
PAYMENT = {
    "type": "object",
    "properties": {"amount": {"type": "number", "title": "Amount", "x-currency": "USD", "multipleOf": 0.01}},
    "required": ["amount"],
    "additionalProperties": False,
}
TOOLS = {
    "pay": {"operation": "bank.idempotent", "description": "Pay."},
    "account": {"operation": "bank.account", "description": "Read an account.", "display": "{id} is {state}"},
    "rates": {"operation": "bank.rates", "description": "Public rates."},
}


def rule(then, name=None, operations=("bank.*idempotent", "bank.reconcilable"), **fields):
    return {"name": name or then, "operations": operations, "then": then, **fields}


def policy(*rules):
    lookups = {"account": {"operation": "bank.account", "arguments": {"id": "principal.customer"}}}
    return {"lookups": lookups, "rules": rules}


class Bank(Fake):
    """`faults` are met by the next writes: "drop" applies one and loses the answer, "error" does neither."""

    def __init__(self, *faults, settles_within=30, **spec):
        super().__init__()
        self.faults, self.payments, self.state = list(faults), [], "open"
        for effect in WRITES:
            lookup = {"operation": "find", "key_argument": "key", "settles_within": settles_within}
            fields = {"title": "Pay", "input": PAYMENT, "output": {"required": ["id"]}, "receipt": "Paid {amount:USD}."}
            reconcile = lookup if effect == "reconcilable" else None
            self.operation(effect, effect=effect, reconcile=reconcile, **fields | spec)(self._pay)
        self.operation("find", effect="read-only")(lambda call: self._with_key(call.arguments["key"]))
        self.operation("rates", effect="read-only")(lambda call: {"rate": 3})
        self.operation("account", effect="read-only", identity={"caller": "sub"}, owner="id")(self._account)

    def _account(self, call):
        known = call.arguments["id"] != "nobody"
        return {"id": call.arguments["id"], "state": self.state} if known else Refused("No.", missing=True)

    def _with_key(self, key):
        return [payment for payment in self.payments if payment["key"] == key]

    def _pay(self, call):
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, Refused):
            return fault
        if fault != "error" and not (call.operation == "idempotent" and self._with_key(call.key)):
            self.payments.append({"id": len(self.payments) + 1, "key": call.key, **call.arguments})
        if fault == "garbage":
            return {}
        return Unknown("The connection dropped.") if fault else self._with_key(call.key)[-1]

    @property
    def writes(self):
        return [call for call in self.calls if call.operation in WRITES]


@agent(id="payer", version="1")
async def payer(order: dict, ctx: Context):
    operation, arguments = order.get("effect", "idempotent"), {"amount": order.get("amount", 5)}
    try:
        return (await ctx.invoke(ctx.resources.bank, operation, arguments, dedupe_key=order.get("key")))["id"]
    except (Denied, Rejected, Failed) as error:
        return f"{type(error).__name__}: {error}"
