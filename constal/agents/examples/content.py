"""Content generation: one turn that returns a validated value."""

from pydantic import BaseModel, Field

from constal import Context, agent


class Brief(BaseModel):
    product: str
    audience: str


class Announcement(BaseModel):
    headline: str = Field(max_length=80)
    body: str


@agent(id="announcer", version="1.0.0")
async def announcer(brief: Brief, ctx: Context) -> Announcement:
    response = await ctx.turn(
        system="You write short, plain product announcements.",
        objective=f"Announce {brief.product} to {brief.audience}.",
        artifact=Announcement,
    )
    return response.artifact
