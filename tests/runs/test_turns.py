import asyncio

import pytest
from pydantic import BaseModel

from channels_app.actions import dismiss
from constal import Context, Passage, agent, tool
from constal.lib.errors import Invalid
from constal.sdk.model import Reply, ToolCall, Usage
from constal.testing import ModelError, ScriptedModel, calls


@tool()
async def double(n: int) -> int:
    """Double a number."""
    return n * 2


@tool(effect="read-only", needs=["bank"])
async def overreach(operation: str, ctx: Context) -> dict:
    """Call the bank."""
    return await ctx.invoke(ctx.resources.bank, operation, {"amount": 1} if operation != "rates" else {})


@tool(effect="idempotent", needs=["bank.idempotent"])
async def narrow(operation: str, ctx: Context) -> dict:
    """Call the bank."""
    return await ctx.invoke(ctx.resources.bank, operation, {"amount": 1} if operation != "rates" else {})


@tool()
async def leaky() -> None:
    """Fail."""
    raise RuntimeError("password=hunter2")


@agent(id="turner", version="1")
async def turner(tools: list[str], ctx: Context):
    response = await ctx.turn(objective="Go.", tools=tools)
    return {"text": response.text, "calls": [[result.status, result.value] for result in response.tool_calls]}


def test_only_declared_tools_are_offered_or_accepted(banking):
    h, bank = banking(model=[calls("pay", amount=5), "Sorry."])
    run = h.start(turner, ["double", "rates"])
    assert [spec.name for spec in h.model.prompts[0].tools] == run.entries("turn")[0]["tools"] == ["double", "rates"]
    assert (run.output["calls"], bank.calls) == ([["unknown", None]], [])
    assert 'no tool named "absent"' in h.start(turner, ["absent"]).error


def test_invalid_arguments_go_back_to_the_model_twice_and_no_more(harness):
    bad = [calls("double", n="many"), Reply(tool_calls=(ToolCall("1", "double", "{oops"),))]
    h = harness(model=[*bad, calls("double", n=2), "Four.", *bad, bad[0], "Unreached."])
    assert h.start(turner, ["double"]).output["calls"] == [["invalid", None], ["invalid", None], ["done", 4]]
    assert "n: Input should be a valid integer" in h.model.prompts[1].rounds[0].results[0].text
    assert "kept giving invalid arguments" in h.start(turner, ["double"]).error


def test_parallel_tool_calls_run_together_and_keep_their_order(harness):
    @agent(id="meeting", version="1")
    async def meeting(_, ctx: Context):
        barrier = asyncio.Barrier(2)

        @tool()
        async def meet(n: int) -> int:
            await barrier.wait()
            await asyncio.sleep(n / 100)
            return n

        return [result.value for result in (await ctx.turn(tools=[meet])).tool_calls]

    assert harness(model=[[calls("meet", n=5), calls("meet", n=1)], "Met."]).start(meeting).output == [5, 1]


@pytest.mark.parametrize(
    ("name", "operation", "status"),
    [
        ("overreach", "rates", "done"),
        ("overreach", "idempotent", "denied"),
        ("narrow", "idempotent", "done"),
        ("narrow", "non-idempotent", "denied"),
        ("narrow", "rates", "denied"),
    ],
)
def test_the_gate_holds_a_tool_to_its_ceiling_and_its_needs(banking, name, operation, status):
    h, bank = banking(model=[calls(name, operation=operation), "Done."])
    assert h.start(turner, [name]).output["calls"][0][0] == status
    assert len(bank.calls) == (status == "done")


@pytest.mark.parametrize(
    ("needs", "cause"), [("bank.non-idempotent", "which is non-idempotent"), ("vault", "no binding")]
)
def test_apply_checks_a_tool_against_the_operations_it_needs(banking, needs, cause):
    declared = tool(effect="idempotent", needs=needs)(double.function)
    with pytest.raises(Invalid, match=cause):
        banking(agent(id="a", version="1", tools=[declared])(turner.code))


def test_a_tools_exception_stays_out_of_the_prompt(harness):
    h = harness(model=[calls("leaky"), "Sorry."])
    run = h.start(turner, ["leaky"])
    assert run.output["calls"] == [["failed", None]]
    assert "hunter2" not in str(h.model.prompts) and "hunter2" in run.entries("tool")[0]["reason"]


class Label(BaseModel):
    topic: str
    urgency: int


@pytest.mark.parametrize(
    "script",
    [
        [calls("submit_result", topic="billing", urgency=2)],
        [calls("submit_result", topic="billing"), calls("submit_result", topic="billing", urgency=2)],
        ['{"topic": "billing", "urgency": 2}'],
        ["It is about billing.", calls("double", n=1), calls("submit_result", topic="billing", urgency=2)],
    ],
)
def test_an_artifact_is_a_validated_value(harness, script):
    @agent(id="labeller", version="1")
    async def labeller(_, ctx: Context):
        label = (await ctx.turn(objective="Label it.", tools=["double"], artifact=Label)).artifact
        await ctx.sleep(1)
        return label == Label(topic="billing", urgency=2)

    assert harness(model=script).start(labeller).finish().output is True


def test_an_artifact_need_not_be_an_object_and_prose_is_never_one(harness):
    @agent(id="lister", version="1")
    async def lister(_, ctx: Context):
        return (await ctx.turn(artifact=list[int])).artifact

    h = harness(model=ScriptedModel(calls("submit_result", value=[1, 2]), then="No."))
    assert (h.start(lister).output, h.start(lister).status) == ([1, 2], "failed")


@pytest.mark.parametrize(
    ("limits", "name", "rounds"),
    [
        ({}, "rounds", 25),
        ({"tool_calls": 3}, "tool_calls", 4),
        ({"tokens": 250}, "tokens", 3),
        ({"cost": 0.015}, "cost", 2),
    ],
)
def test_a_run_cannot_spend_past_its_limits(harness, limits, name, rounds):
    line = Reply(tool_calls=(ToolCall("1", "double", {"n": 1}),), usage=Usage(90, 10, 0.01))
    h = harness(model=ScriptedModel(then=line), limits=limits)
    assert f"({name})" in h.start(turner, ["double"]).error
    assert len(h.model.prompts) == rounds


@pytest.mark.parametrize("slow", ["model", "tool"])
def test_a_model_or_tool_that_hangs_is_cut_off_at_the_time_limit(harness, slow):
    @tool()
    async def hang() -> None:
        await asyncio.sleep(60)

    @agent(id="hanging", version="1")
    async def hanging(_, ctx: Context):
        await ctx.turn(tools=[hang])

    line = calls("hang") if slow == "tool" else lambda prompt: asyncio.sleep(60)
    assert "(seconds)" in harness(model=[line, "Late."], limits={"seconds": 0.2}).start(hanging).error


def test_a_provider_fault_is_retried_without_repeating_earlier_rounds(harness):
    down = ModelError("The provider answered 500.", retryable=True)
    h = harness(model=[calls("double", n=1), down, down, "Two.", down, down, down])
    run = h.start(turner, ["double"]).finish()
    assert (run.output["text"], len(run.entries("model_fault")), len(h.model.prompts)) == ("Two.", 2, 4)
    assert h.start(turner, []).finish().error == "The provider answered 500."


def test_a_rate_limit_is_waited_out_and_spends_no_attempt(harness):
    h = harness(model=[*[ModelError("429", retryable=True, retry_after=120)] * 6, "At last."])
    run = h.start(turner, [])
    h.advance(110)
    assert (run.status, len(h.model.prompts)) == ("suspended", 1)
    assert run.finish().output["text"] == "At last."


def test_a_failing_model_sends_the_customer_to_a_person(harness):
    chat = harness(model=[ModelError("The key was refused.")]).chat()
    chat.say("hello")
    assert [event["type"] for event in chat.events] == ["message", "notice", "handoff"]
    assert chat.runs[0].error == "The key was refused." and "key" not in str(chat.events)


def test_only_real_passages_are_cited(harness):
    @agent(id="citer", version="1")
    async def citer(_, ctx: Context):
        passages = [Passage(f"{n}.md", f"Article {n}", "Text.") for n in (1, 2, 3)]
        return [citation["source"] for citation in (await ctx.turn(passages=passages)).citations]

    assert harness(model=["So [3, 1], and [9]."]).start(citer).output == ["1.md", "3.md"]


def test_missing_arguments_are_asked_for_with_a_form_that_can_be_dismissed(banking):
    ask = calls("ask_with_form", tool="pay", arguments={})
    h, bank = banking(
        model=[ask, "Never mind.", ask, lambda p: calls("pay", **p.rounds[0].results[0].value["arguments"])]
    )
    chat = h.chat("ann")
    chat.say("pay")
    assert list(chat.events[-1]["schema"]["properties"]) == ["amount"]
    dismiss(chat.session, chat.waits[0]["id"])
    chat.say("pay after all")
    chat.answer({"amount": 7})
    assert (chat.events[-1]["arguments"], chat.replies, bank.writes) == ({"amount": 7}, ["Never mind."], [])


def test_a_tool_that_fails_after_its_write_ends_the_turn(banking):
    @tool(effect="non-idempotent", needs="bank")
    async def clumsy(ctx: Context) -> str:
        return (await ctx.invoke(ctx.resources.bank, "non-idempotent", {"amount": 5}))["absent"]

    h, bank = banking(model=ScriptedModel(then=calls("clumsy")))
    run = h.start(agent(id="a", version="1", tools=[clumsy])(turner.code), ["clumsy"])
    assert (run.error, len(bank.payments)) == ("KeyError: 'absent'", 1)
