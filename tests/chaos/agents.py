"""Imported by every process of the chaos cluster."""

import asyncio
import json

from pydantic import BaseModel

from constal import Context, Denied, Failed, Rejected, WaitTimeout, agent
from runs.engine import listening, recovery
from tests.chaos.errands import RACE_SECONDS
from tests.cluster.freezing import freeze_once

recovery.BACKOFF = (0.1, 0.2, 0.4, 0.8, 1.6)  # The real pauses add up to a minute and a half.
listening.triage = lambda *_, **__: None  # These messages are not language, and need no embedding model.


class Answer(BaseModel):
    rival: str


@agent(id="errand", version="1.0.0")
async def errand(message: str, ctx: Context) -> str:
    request = json.loads(message)
    ref, writes = request["ref"], request["writes"]
    if request["freeze"]:
        freeze_once(ref)
    await ctx.commit({"began": ref})
    await ctx.step("look", lambda token: ctx.invoke(ctx.resources.outside, "read", {"ref": ref}), retry=10)
    await ctx.step("think", lambda token: asyncio.sleep(request["think"]))
    winner = await race(ref, ctx) if request["raced"] else None
    written = await (ctx.spawn(writer, writes) if request["delegated"] else write_all(writes, ctx))
    return json.dumps({"ref": ref, "winner": winner, "written": written})


@agent(id="writer", version="1.0.0")
async def writer(writes: dict[str, str], ctx: Context) -> dict[str, int | None]:
    return await write_all(writes, ctx)


async def race(ref, ctx):
    token = await ctx.token("race", schema=Answer, timeout=RACE_SECONDS)
    await ctx.invoke(ctx.resources.outside, "announce", {"ref": ref, "token": token.value})
    try:
        return (await ctx.wait(token)).rival
    except WaitTimeout:
        return None


async def write_all(writes, ctx):
    """The id that the service gave each write, or None for one that failed."""
    refs = sorted(writes)
    return dict(zip(refs, await asyncio.gather(*(write(ref, writes[ref], ctx) for ref in refs)), strict=True))


async def write(ref, effect, ctx):
    try:
        return (await ctx.invoke(ctx.resources.outside, effect, {"ref": ref}))["id"]
    except (Denied, Failed, Rejected):
        return None
