"""The built-in support agent. A deployment gives it instructions, a knowledge base and tools."""

from typing import Any

from constal.sdk.agents import agent
from constal.sdk.context import Context
from constal.sdk.values import Passage


@agent(id="support", version="1.0.0")
async def support(message: str, ctx: Context) -> dict[str, Any]:
    history = await ctx.ledger.view("history")
    passages = []
    if "knowledge" in ctx.resources:
        found = await ctx.invoke(ctx.resources.knowledge, "search", {"question": message})
        passages = [Passage(**passage) for passage in found["passages"]]
    response = await ctx.turn(
        system=ctx.instructions, objective=message, history=history, passages=passages, tools=ctx.tools, stream=True
    )
    for result in response.tool_calls:
        # A write is already a fact, its receipt.
        if result.status == "done" and not result.told:
            await ctx.commit({"kind": "retrieved", "tool": result.call.name, "text": result.text})
    return {"text": response.text, "citations": response.citations}
