from pathlib import Path

import pytest

import constal.demo
from constal import Context, agent, tool
from constal.agents.examples.chain import Article
from constal.agents.examples.change import change
from constal.agents.examples.content import announcer
from constal.agents.examples.router import router
from constal.agents.examples.saved_turn import order_desk
from constal.testing import Fake, ScriptedModel, calls


def test_content_generation(harness):
    lines = [calls("submit_result", headline=headline, body="It folds.") for headline in ("x" * 81, "A new tent")]
    run = harness(model=lines).start(announcer, {"product": "a tent", "audience": "walkers"})
    assert run.output == {"headline": "A new tent", "body": "It folds."}


def test_the_prompt_chain_resumes_at_its_next_link(harness):
    h = harness(model=ScriptedModel(then=lambda prompt: f"{prompt.system.split()[0]}({prompt.objective})"))
    h.crash_at(2, after=True)
    assert h.start(Article, "returns").output == "Make(Write(Outline(returns)))"
    assert (h.crashes, len(h.model.prompts)) == (1, 3)


def test_the_router_spawns_the_specialists_that_the_model_chose(harness):
    model = ScriptedModel(calls("submit_result", specialists=["technical", "billing"]), then=lambda p: p.system)
    output = harness(model=model).start(router, "I was charged twice and cannot log in.").output
    assert output == "Answer only the technical part.\n\nAnswer only the billing part."


def test_a_saved_turn_calls_no_provider_again(harness):
    shop = Fake()
    shop.operation("order.get")(
        lambda call: {"id": "A-1001", "customer": "ann", "status": "shipped", "total": 5, "refunded": 0}
    )
    h = harness(
        order_desk,
        model=[calls("order_status", order_id="A-1001"), lambda p: f"It has {p.rounds[0].results[0].value}."],
        resources={"shop": shop},
        manifest=Path(constal.demo.__file__).with_name("shop.toml"),
    )
    h.crash_at(1, after=True)
    chat = h.chat("ann")
    chat.say("Where is A-1001?")
    assert (chat.replies, h.crashes, len(h.model.prompts), len(shop.calls)) == (["It has shipped."], 1, 2, 1)


@pytest.mark.parametrize("ending", ["applied", "rejected", "expired"])
def test_a_change_is_applied_only_once_approved(harness, ending):
    ticketing = Fake()
    ticketing.operation("ticket.update", effect="idempotent")(lambda call: call.arguments)
    h = harness(
        model=[calls("submit_result", ticket="T-1", priority="high")],
        resources={"ticketing": ticketing},
        policy={"rules": [{"name": "review", "operations": ["ticketing.*"], "then": "ask_staff"}]},
    )
    run = h.start(change, "Make T-1 urgent.")
    assert ticketing.calls == []
    {"applied": run.approve, "rejected": run.reject, "expired": lambda: h.advance(86401)}[ending]()
    assert (run.output, len(ticketing.calls)) == (ending, ending == "applied")


async def fine(request, ctx: Context): ...


async def untyped(order_id): ...


@pytest.mark.parametrize(
    ("declare", "advice"),
    [
        (lambda: agent(id="a b", version="1"), "letters, digits"),
        (lambda: agent(id="a", version=1), "is a string"),
        (lambda: agent(id="a", version="1")(lambda request, ctx: None), "async def"),
        (lambda: agent(id="a", version="1")(Article.code), 'mode="durable"'),
        (lambda: agent(id="a", version="1", mode="durable")(fine), "must be a class"),
        (lambda: tool(effect="safe"), "read-only, idempotent"),
        (lambda: tool()(untyped), "type annotation"),
    ],
)
def test_a_wrong_declaration_says_what_to_do(declare, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        declare()
