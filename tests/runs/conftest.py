import pytest

from constal.testing import ScriptedModel, calls
from tests.runs.bank import TOOLS, Bank, policy, rule


@pytest.fixture
def banking(harness):
    """Opens a harness whose deployment binds a Bank, and by default allows its writes."""

    def start(*agents, bank=None, rules=None, **options):
        bank = bank or Bank()
        rules = [rule("allow")] if rules is None else rules
        return harness(*agents, resources={"bank": bank}, policy=policy(*rules), tools=TOOLS, **options), bank

    return start


@pytest.fixture
def teller():
    """A model that turns "pay 5" into a call, and repeats what the runtime has not already told."""

    def line(prompt):
        if prompt.rounds:
            result = prompt.rounds[-1].results[0]
            return "" if result.told else result.text
        tool, _, argument = prompt.objective.partition(" ")
        known = {"pay": lambda: {"amount": float(argument)}, "account": lambda: {"id": argument}, "handoff": dict}
        return calls(tool, **known[tool]()) if tool in known else "Hello."

    return ScriptedModel(then=line)
