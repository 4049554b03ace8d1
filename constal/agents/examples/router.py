"""A router. The model picks from a fixed set, and each specialist is a child with no bindings but its model."""

import asyncio
from typing import Literal

from pydantic import BaseModel, Field

from constal import Context, agent


@agent(id="billing", version="1.0.0")
async def billing(question: str, ctx: Context) -> str:
    return (await ctx.turn(system="Answer only the billing part.", objective=question)).text


@agent(id="technical", version="1.0.0")
async def technical(question: str, ctx: Context) -> str:
    return (await ctx.turn(system="Answer only the technical part.", objective=question)).text


SPECIALISTS = {"billing": billing, "technical": technical}


class Route(BaseModel):
    specialists: list[Literal["billing", "technical"]] = Field(min_length=1, max_length=2)


@agent(id="router", version="1.0.0")
async def router(question: str, ctx: Context) -> str:
    route = (await ctx.turn(system="Choose who should answer.", objective=question, artifact=Route)).artifact
    children = [ctx.spawn(SPECIALISTS[name], question, bindings=[], limits={"rounds": 2}) for name in route.specialists]
    return "\n\n".join(await asyncio.gather(*children))
