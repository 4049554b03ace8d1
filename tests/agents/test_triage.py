import pytest

from constal import Context, agent
from constal.agents.triage import triage
from constal.lib.errors import Invalid
from constal.testing import Fake, ModelError, ScriptedModel, calls
from runs.models import Handoff
from tests.runs.bank import TOOLS, Bank

ROUTES = {
    "complaints": {"description": "Complaints", "queue": "second-line"},
    "rates": {"description": "Exchange rates", "instructions": "You know rates.", "tools": ["rates"]},
    "loans": {"description": "Loans", "agent": "loans", "version": "1"},
}


@agent(id="loans", version="1")
async def loans(message: str, ctx: Context) -> str:
    return f"Loans heard: {message}"


def routed(harness, *lines, routes=ROUTES, **resources):
    model = ScriptedModel(*lines, then=lambda prompt: f"{prompt.system} {[tool.name for tool in prompt.tools]}")
    h = harness(
        triage, loans, model=model, resources={"bank": Bank(), **resources}, tools=TOOLS, assistant={"routes": routes}
    )
    return h, h.chat("ann")


def picks(destination, sure=True):
    return calls("submit_result", destination=destination, sure=sure)


@pytest.mark.parametrize(
    ("lines", "replies", "handoffs"),
    [
        ([picks("complaints")], [], [("routed", "second-line")]),
        ([picks("rates")], ["You know rates. ['rates', 'handoff']"], []),
        ([picks("loans")], ["Loans heard: A question."], []),
        ([picks("loans", sure=False)], [], [("unrouted", "")]),
        ([picks(None)], [], [("unrouted", "")]),
        ([picks("crn:constal:other:http/bank")] * 3, [], [("unrouted", "")]),
    ],
)
def test_a_request_goes_to_a_registered_queue_specialist_or_child_or_is_declined(harness, lines, replies, handoffs):
    h, chat = routed(harness, *lines)
    chat.say("A question.")
    assert (chat.replies, list(Handoff.of(h.tenant).values_list("trigger", "queue"))) == (replies, handoffs)


def test_a_customer_is_not_kept_waiting_through_a_long_rate_limit(harness):
    _, chat = routed(harness, ModelError("429", retryable=True, retry_after=600))
    chat.say("A question.")
    assert chat.events[-1]["type"] == "handoff"


def test_the_admins_examples_route_without_a_model_and_a_follow_up_stays_put(harness):
    classifier = Fake("classifier")
    classifier.operation("classify", effect="read-only")(
        lambda call: {"destination": "loans" if "borrow" in call.arguments["text"] else "unregistered"}
    )
    h, chat = routed(harness, classifier=classifier)
    chat.say("Can I borrow?")
    chat.say("For how long?")
    assert (chat.replies, h.model.prompts) == (["Loans heard: Can I borrow?", "Loans heard: For how long?"], [])


@pytest.mark.parametrize(
    ("route", "cause"),
    [({"agent": "absent"}, "not known"), ({"instructions": "x", "tools": ["absent"]}, "which the deployment lacks")],
)
def test_a_route_to_nowhere_is_refused(harness, route, cause):
    with pytest.raises(Invalid, match=cause):
        routed(harness, routes={"bad": {"description": "Bad"} | route})
