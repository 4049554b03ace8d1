"""The built-in triage agent. It picks one of the deployment's routes by name, and declines when unsure."""

from typing import Any, Literal

from pydantic import Field, create_model

from constal.agents import support
from constal.sdk.agents import agent
from constal.sdk.context import Context
from constal.sdk.errors import Failed
from constal.sdk.small_talk import is_small_talk
from constal.sdk.values import Json

_INSTRUCTIONS = "Choose the destination that fits the request. If none clearly does, choose null."


@agent(id="triage", version="1.0.0")
async def triage(message: str, ctx: Context) -> Any:
    """In a conversation, a message that fits no route stays with the specialist or child that had the last one."""
    routes = ctx.routes
    chosen = await _choose(message, routes, ctx)
    if chosen:
        await ctx.commit({"kind": "routed", "destination": chosen})
    else:
        earlier = [
            fact["destination"] for fact in (await ctx.ledger.view("facts")).facts if fact.get("kind") == "routed"
        ]
        chosen = next((name for name in earlier[-1:] if name in routes and not routes[name]["queue"]), None)
    if chosen is None and is_small_talk(message):
        return {"destination": None, "text": "How can we help?"}
    if chosen is None:
        await ctx.handoff("The request fits none of the routes.", trigger="unrouted")
        return {"destination": None}
    route = routes[chosen]
    if route["queue"]:
        await ctx.handoff(f"Routed to {chosen}.", trigger="routed", queue=route["queue"])
        return {"destination": chosen}
    if route["agent"]:
        output = await ctx.spawn(ctx.agent(route["agent"], route["version"]), message, tools=route["tools"])
        said = (
            {"text": output} if isinstance(output, str) else output if isinstance(output, dict) else {"output": output}
        )
    else:
        tools = ctx.tools if route["tools"] is None else [*route["tools"], "handoff"]
        said = await support.answer(message, ctx, f"{ctx.instructions}\n\n{route['instructions']}".strip(), tools)
    return said | {"destination": chosen}


async def _choose(message: str, routes: dict[str, Json], ctx: Context) -> str | None:
    if not routes or is_small_talk(message):
        return None
    if "classifier" in ctx.resources:
        chosen = (await ctx.invoke(ctx.resources.classifier, "classify", {"text": message}))["destination"]
        return chosen if chosen in routes else None
    names: Any = Literal[tuple(routes)]
    choice = create_model(
        "Choice", destination=(names | None, ...), sure=(bool, Field(description="False if another could fit as well."))
    )
    described = {"destinations": {name: route["description"] for name, route in routes.items()}}
    try:
        picked: Any = (
            await ctx.turn(system=_INSTRUCTIONS, objective=message, context=described, artifact=choice)
        ).artifact
    except Failed:
        return None
    return picked.destination if picked.sure else None
