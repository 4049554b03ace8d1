"""What a step leaves behind when agent code cancels it: its open questions, its child, and its write."""

import asyncio
from typing import Any

from django.db.models import Q

from constal.sdk.values import Json
from runs import effects, endings, ledger, waits
from runs.engine.memory import Memory
from runs.engine.recorder import Recorder
from runs.engine.replay import JournalStep
from runs.models import Run, Wait
from runs.sessions import OpenSession


async def withdraw(
    session: OpenSession,
    recorder: Recorder,
    memory: Memory,
    step: JournalStep,
    sends: set[asyncio.Task[Any]],
) -> None:
    def noted(kind: str) -> list[Json]:
        return [entry.data for entry in memory.left_by(step.id) if entry.kind == kind]

    def close_questions(held: bool) -> None:
        asked = Wait.of(session.tenant).filter(id__in=[note["wait"] for note in noted("wait")])
        card = asked.filter(kind=Wait.Kind.CONFIRMATION, status=Wait.Status.ANSWERED).last()
        waits.void(session, Q(id__in=asked.exclude(kind=Wait.Kind.TOKEN).values("id")))
        if (
            card
            and not (noted("intent") or noted("notice"))
            and waits.closed_among([card.id])[0].answer(session)["approved"]
        ):
            ledger.notify(session, f"{waits.content(session, card)['title']}: this was not done. It was called off.")
        children = Run.of(session.tenant).filter(id__in=[note["child"] for note in noted("spawn")])
        for child in children.exclude(status__in=Run.ENDED).values_list("id", flat=True):
            ending = {"error": "Failed", "reason": "Its parent cancelled it."}
            endings.end(session, child, Run.Status.CANCELLED, ending, child=True)

    def hand_over_write(held: bool) -> None:
        effects.abandon(session, noted("intent")[-1]["effect"])

    await recorder.commit(close_questions)
    if noted("intent"):
        if sends:
            await asyncio.wait(sends)
        await recorder.commit(hand_over_write)
