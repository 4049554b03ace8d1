"""A knowledge base as a resource."""

import asyncio
from dataclasses import asdict
from typing import ClassVar

from django.db import connection

from constal.knowledge.queries import current_index
from constal.language.embeddings import EmbeddingError
from constal.sdk.adapter import Call, Done, Outcome, Refused
from constal.sdk.values import Json

MOST_PASSAGES = 4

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

    def check(self, route: Json, arguments: list[str]) -> None:
        if "question" not in arguments:
            raise ValueError('A search needs the argument "question".')

    async def call(self, call: Call) -> Outcome:
        try:
            return await asyncio.to_thread(self._search, call.arguments["question"], call.arguments.get("history", []))
        except EmbeddingError as error:
            return Refused(str(error))

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        outcome = await self.call(Call("search", {}, {"question": "help"}))
        return Done(f'The knowledge base "{self._base}" can be searched.') if isinstance(outcome, Done) else outcome

    async def aclose(self) -> None:
        pass

    def _search(self, question: str, history: list[Json]) -> Outcome:
        try:
            index = current_index(self._tenant, self._base)
        finally:
            # No request ends on this thread, so nothing else would hand its connection back.
            connection.close()
        if index is None:
            return Refused(f'Nothing has been imported into the knowledge base "{self._base}".', missing=True)
        earlier = " ".join([message["text"] for message in history if message["role"] == "customer"][-2:])
        return Done({"passages": [asdict(passage) for passage in index.search(question, earlier, MOST_PASSAGES)]})
