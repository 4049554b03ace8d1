"""A bounded support turn saved as one step. A resume reads its answer and calls neither the model nor the tool."""

from typing import Any

from pydantic import BaseModel

from constal import Context, agent, tool


@tool(effect="read-only", needs="shop.order.get")
async def order_status(order_id: str, ctx: Context) -> Any:
    """Look up the status of one of the customer's orders."""
    order = await ctx.invoke(ctx.resources.shop, "order.get", {"order_id": order_id})
    return order["status"]


class Answer(BaseModel):
    text: str
    looked_up: int


@agent(id="order-desk", version="1.0.0")
async def order_desk(message: str, ctx: Context) -> Answer:
    async def answer(token: str) -> Answer:
        history = await ctx.ledger.view("history", entries=10)
        response = await ctx.turn(
            system="Answer from tool results.", objective=message, history=history, tools=[order_status]
        )
        return Answer(text=response.text, looked_up=len(response.tool_calls))

    saved = await ctx.step("answer", answer, output=Answer, retry=2)
    await ctx.commit({"kind": "answer", "text": saved.text})
    return saved
