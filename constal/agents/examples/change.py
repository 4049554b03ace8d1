"""Approve, then apply. The approver sees the exact call, and the gate accepts their decision for no other."""

from pydantic import BaseModel

from constal import Context, WaitTimeout, agent


class Change(BaseModel):
    ticket: str
    priority: str


@agent(id="change", version="1.0.0")
async def change(request: str, ctx: Context) -> str:
    proposed = (await ctx.turn(system="Turn the request into a change.", objective=request, artifact=Change)).artifact
    ticketing, arguments = ctx.resources.ticketing, proposed.model_dump()
    try:
        decision = await ctx.wait(
            "Apply this change?",
            audience="approver",
            show=ticketing.proposal("ticket.update", arguments),
            timeout=86400,
        )
    except WaitTimeout:
        return "expired"
    if not decision.approved:
        return "rejected"
    await ctx.invoke(ticketing, "ticket.update", arguments, approval=decision)
    await ctx.commit({"kind": "change", **arguments, "approved_by": ctx.answered_by(decision)})
    return "applied"
