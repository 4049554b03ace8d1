import pytest
from pydantic import BaseModel

from constal import Context, agent, tool
from constal.testing import calls
from tests.runs.bank import Bank

CARD = "4242 4242 4242 4242"
BARE = CARD.replace(" ", "")


class Details(BaseModel):
    note: str


@agent(id="taker", version="1")
async def taker(request, ctx: Context):
    answer = await ctx.wait("Details", schema=Details)
    response = await ctx.turn(objective=str(request), context={"note": answer.note}, tools=["rates"])
    return response.tool_calls[0].value


def test_no_way_in_lets_a_card_reach_storage_or_a_model(banking):
    bank = Bank()
    record = {"card": {"number": BARE, "cvc": "737"}, "note": f"Paid with {CARD}.", "ticket_id": "4111111111111111"}
    bank.operation("rates")(lambda call: record)
    h, _ = banking(taker, bank=bank, model=[calls("rates"), "Done."] * 2)
    chat, event = h.chat("ann"), h.start(taker, {"comment": f"Charge {CARD} please"})
    chat.say(f"My card is {CARD}, cvv 737.")
    chat.answer({"note": BARE})
    event.answer({"note": f"It was {CARD}."})
    stored = [
        [entry.data.get(part) for entry in run.journal for part in ("value", "context")] for run in (event, *chat.runs)
    ]
    seen = str([stored, chat.events[0]["text"], [(p.objective, p.context, p.rounds) for p in h.model.prompts]])
    assert "4242" not in seen and "737" not in seen
    assert event.output["ticket_id"] == "4111111111111111"


@pytest.mark.parametrize(
    "record",
    [
        {"card_number": CARD},
        {"text": CARD.replace(" ", "-")},
        {"text": f"card:{BARE},cvv:737"},
        {"card": {"code": "737"}},
    ],
)
def test_a_python_tools_result_loses_its_cards_but_not_its_ids(harness, record):
    kept = {"id": "4111111111111111", "url": "https://desk.example/tickets/4111111111111111"}

    @tool()
    async def wallet() -> dict:
        return record | kept

    @agent(id="reader", version="1")
    async def reader(_, ctx: Context):
        return (await ctx.turn(tools=[wallet])).tool_calls[0].value

    seen = harness(model=[calls("wallet"), "Done."]).start(reader).output
    assert kept.items() <= seen.items() and "4242" not in str(seen) and "737" not in str(seen)
