"""A knowledge base as a resource."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import ClassVar

from django.db import connection

from constal.knowledge import queries
from constal.lib.errors import NotFound, Refusal
from constal.sdk.adapter import Call, Done, Outcome, Refused
from constal.sdk.values import Json

_TEXT = {"type": "string"}
_MESSAGE = {"type": "object", "properties": {"role": _TEXT, "text": _TEXT}, "required": ["role", "text"]}
_INPUT = {
    "type": "object",
    "properties": {"question": _TEXT, "history": {"type": "array", "items": _MESSAGE}},
    "required": ["question"],
    "additionalProperties": False,
}


class Knowledge:
    """Every operation is a search."""

    operations: ClassVar[dict[str, Json]] = {
        "search": {"effect": "read-only", "title": "Search the help articles", "input": _INPUT}
    }

    def __init__(self, tenant: str, settings: Json) -> None:
        if set(settings) != {"base"} or not isinstance(settings["base"], str) or not settings["base"]:
            raise ValueError('A knowledge resource takes one setting, "base": the name of a knowledge base.')
        self._tenant = tenant
        self._base: str = settings["base"]
        # Searches that wait for an index to be built must not hold the threads that the loop lends to other runs.
        self._threads = ThreadPoolExecutor(2, "constal-search")

    def check(self, route: Json, arguments: list[str]) -> None:
        if "question" not in arguments:
            raise ValueError('A search needs the argument "question".')

    async def call(self, call: Call) -> Outcome:
        def search() -> Json:
            question, history = call.arguments["question"], call.arguments.get("history", [])
            found = queries.search(self._tenant, self._base, question, history)
            return {"passages": [asdict(passage) for passage in found.passages]}

        return await self._on_a_thread(search)

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        def try_it() -> str:
            queries.search(self._tenant, self._base, "help")
            count = queries.articles(self._tenant, self._base).filter(staff_only=False).count()
            return f"Articles that customers can be answered from: {count}."

        return await self._on_a_thread(try_it)

    async def aclose(self) -> None:
        self._threads.shutdown(wait=False)

    async def _on_a_thread(self, work: Callable[[], object]) -> Outcome:
        def outcome() -> Outcome:
            try:
                return Done(work())
            except Refusal as refusal:
                return Refused(str(refusal), missing=isinstance(refusal, NotFound))
            finally:
                # No request ends on this thread, so nothing else would hand its connection back.
                connection.close()

        return await asyncio.get_running_loop().run_in_executor(self._threads, outcome)
