"""Many conversations at once, each with its own marker, which nothing of another's may hold."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from django.conf import settings
from django.db import connection
from django.utils.module_loading import import_string
from websockets.sync.client import connect

from approvals import reveals
from channels_app.identity import conversation_token
from constal.knowledge.actions import import_folder
from constal.testing import Fake, ScriptedModel
from runs import ledger
from tests.console.conftest import client_of

MARKERS = [f"zq{first}{second}mark" for first in "bdf" for second in "bdfg"]
SAID = ["Show me my orders", "How long do returns take, {}?", "Show my orders please, says {}"] * 3


def markers_in(value):
    return set(re.findall(r"zq[a-z]{2}mark", str(value).lower()))


def open_shop(harness, folder):
    async def orders(call):
        await asyncio.sleep(0.01)  # So that the calls overlap.
        return {"id": f"{call.arguments['customer']}-order"}

    async def answer(prompt):
        return await local.generate(prompt, None, None)

    shop = Fake()
    shop.operation("order.list", effect="read-only", identity={"customer": "customer"})(orders)
    tool = {"operation": "shop.order.list", "description": "List my orders.", "examples": ["Show me my orders"]}
    h = harness(
        model=ScriptedModel(then=answer),
        resources={"shop": shop},
        manifest={"resources": {"knowledge": {"kind": "knowledge", "settings": {"base": "help"}}}},
        tools={"orders": tool},
    )
    local = import_string(settings.CONSTAL_ADAPTERS["local"])(h.tenant, {})
    (folder / "returns.md").write_text("# Returns\n\nReturns take five days to reach us.\n")
    import_folder(h.tenant, "help", folder)
    return h


def test_no_prompt_reply_socket_or_page_holds_anothers_marker(harness, url, tmp_path):
    h = open_shop(harness, tmp_path)
    chats = {marker: h.chat(marker, claims={"name": f"Kim {marker}"}) for marker in MARKERS}
    with ExitStack() as stack, ThreadPoolExecutor(len(MARKERS)) as pool:

        def each(work):
            def closing(marker):
                try:
                    return work(marker)
                finally:
                    connection.close()

            return dict(zip(MARKERS, pool.map(closing, MARKERS), strict=True))

        def frames_until(marker, kind):
            frames = [json.loads(sockets[marker].recv(60))]
            while frames[-1]["type"] != kind:
                frames.append(json.loads(sockets[marker].recv(60)))
            return frames

        sockets = {}
        for marker, chat in chats.items():
            address = f"{url.replace('http', 'ws')}/api/v1/conversations/{chat.session_id}/socket"
            sockets[marker] = stack.enter_context(connect(address, proxy=None, max_queue=None))
            sockets[marker].send(json.dumps({"token": conversation_token(chat.session_id, chat.session.principal)}))
            frames_until(marker, "ready")
        for text in SAID:
            each(lambda marker, text=text: chats[marker].say(text.format(marker), settle=False))
            h.settle()
        each(lambda marker: sockets[marker].send('{"type": "ping"}'))
        frames = each(lambda marker: frames_until(marker, "pong"))

        admin = h.member("admin")
        clients = {marker: (client_of(admin), client_of(h.member("auditor"))) for marker in MARKERS}
        for chat in chats.values():
            reveals.reveal(admin, chat.session_id, "A check")

        def read(marker):
            address = f"/console/runs/{chats[marker].runs[-1].id}/"
            return [client.get(address).text for client in clients[marker]]

        pages = each(read)

    for marker, chat in chats.items():
        entries = ledger.read(chat.session, ledger.Audience.STAFF)
        summaries = [entry for entry in entries if entry.kind == "summary"]
        revealed, redacted = pages[marker]
        for held in (chat.replies, chat.facts, summaries, entries, frames[marker], revealed):
            assert markers_in(held) == {marker}
        assert markers_in([run.journal for run in chat.runs]) == {marker}
        assert "[NAME_1]" in redacted and markers_in(redacted) == set()
        assert any("five days" in reply for reply in chat.replies)
    found = [markers_in(prompt) for prompt in h.model.prompts]
    assert max(map(len, found)) == 1 and set().union(*found) == set(MARKERS)
