"""Imported by every process of the test cluster."""

import os

import httpx2
from django.conf import settings

from constal import Context, agent
from constal.sdk.model import Reply
from runs import ledger
from runs.engine import executor, listening
from tests.cluster.freezing import freeze_once

client = httpx2.AsyncClient(base_url=os.environ["DOORWAY_URL"], timeout=120, trust_env=False, verify=False)


async def visit(door):
    (await client.get(f"/{door}/{os.getpid()}", headers={"Connection": "close"})).raise_for_status()


@agent(id="walker", version="1.0.0")
async def walker(name: str, ctx: Context) -> str:
    await ctx.step("first", lambda token: visit(f"{name}-first"))
    await ctx.step("second", lambda token: visit(f"{name}-second"))
    return f"Walked {name}"


@agent(id="talker", version="1.0.0")
async def talker(message: str, ctx: Context) -> str:
    return (await ctx.turn(objective=message, stream=True, grounded=False)).text


class HaltingModel:
    """Stops at a door after its first word."""

    def __init__(self, tenant, settings):
        pass

    async def generate(self, prompt, secret, on_text):
        on_text("Hello")
        await visit(prompt.objective)
        on_text(" there")
        return Reply("Hello there")

    async def aclose(self):
        pass


def append_and_freeze(session, kind, data, *rest, append=ledger.append, **options):
    """A text ending in "freeze-customer" or "freeze-assistant" stops the process that stores it for that role."""
    seq = append(session, kind, data, *rest, **options)
    if kind == "message" and data["text"].endswith(marker := f"freeze-{data['role']}"):
        freeze_once(marker)
    return seq


settings.CONSTAL_ADAPTERS["halting"] = f"{__name__}.HaltingModel"
ledger.append = append_and_freeze
listening.triage = lambda *_, **__: None  # These messages are not language, and need no embedding model.
if "NEVER_POLL" in os.environ:
    executor.POLL_SECONDS = 3600
