"""A small support desk: a shop that refunds, and conversations in each state that staff meet."""

from constal.testing import Fake, ScriptedModel, Unknown, calls

REFUND = {"type": "object", "properties": {"amount": {"type": "number", "x-currency": "USD"}}}
POLICY = {
    "lookups": {"order": {"operation": "shop.order.get"}},
    "rules": [
        {"name": "small", "operations": ["shop.refund.create"], "then": "ask_customer"},
        {
            "name": "large-refund",
            "operations": ["shop.refund.create"],
            "when": 'args.amount > 100 && order.status == "delivered"',
            "then": "ask_staff",
            "reason": "This is above $100.",
        },
    ],
}
LOST = 13
"""The shop drops the connection on a refund of this amount."""


class Desk:
    def __init__(self, harness, *agents):
        self.refunds, shop = [], Fake()
        shop.operation("order.get", effect="read-only")(lambda call: {"status": "delivered", "items": 3})
        shop.operation("refund.create", effect="non-idempotent", title="Refund", input=REFUND)(self._refund)
        self.harness = harness(
            *agents,
            agent="support",
            version="1.0.0",
            model=ScriptedModel(then="Noted."),
            resources={"shop": shop},
            tools={"refund": {"operation": "shop.refund.create", "description": "Refund."}},
            policy=POLICY,
        )
        self.tenant, self.member, self.start = self.harness.tenant, self.harness.member, self.harness.start

    def _refund(self, call):
        self.refunds.append(call.arguments["amount"])
        return Unknown("The connection dropped.") if call.arguments["amount"] == LOST else {"id": "R-1"}

    def chat(self, text, *lines, customer="ann"):
        self.harness.model.lines += lines
        chat = self.harness.chat(customer, claims=customer and {"name": f"{customer.title()} Lee"})
        chat.say(text)
        return chat

    def handoff(self, customer="ann"):
        line = calls("handoff", cause="Wants a person", summary="Her tent leaks.")
        return self.chat("About my tent", line, customer=customer)

    def refund(self, amount, customer="ann"):
        """The customer has confirmed it."""
        chat = self.chat(f"Refund {amount}", calls("refund", amount=amount), customer=customer)
        chat.approve()
        return chat
