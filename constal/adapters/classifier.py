"""A router, trained on an admin's examples, as a resource."""

import asyncio
from typing import ClassVar

from constal.language.embeddings import EmbeddingError
from constal.language.routing import Router, check_examples
from constal.lib.errors import Invalid
from constal.sdk.adapter import Call, Done, Outcome, Refused
from constal.sdk.values import Json

_INPUT = {
    "type": "object",
    "properties": {"text": {"type": "string"}},
    "required": ["text"],
    "additionalProperties": False,
}


class Classifier:
    """Every operation picks a destination. The first call trains."""

    operations: ClassVar[dict[str, Json]] = {
        "classify": {"effect": "read-only", "title": "Pick a destination", "input": _INPUT}
    }

    def __init__(self, tenant: str, settings: Json) -> None:
        self._examples = _examples(settings)
        self._training: asyncio.Task[Router] | None = None

    def check(self, route: Json, arguments: list[str]) -> None:
        if "text" not in arguments:
            raise ValueError('A classifier needs the argument "text".')

    async def call(self, call: Call) -> Outcome:
        try:
            router = await self._router()
            return Done({"destination": await asyncio.to_thread(router.route, call.arguments["text"])})
        except EmbeddingError as error:
            return Refused(str(error))

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        try:
            router = await self._router()
        except EmbeddingError as error:
            return Refused(str(error))
        return Done(f"Learned {len(router.destinations)} destinations from {len(self._examples)} examples.")

    async def aclose(self) -> None:
        pass

    async def _router(self) -> Router:
        """Callers share one training and hold no thread while they wait. It outlives a caller that times out."""
        if self._training is None or (self._training.done() and self._training.exception()):
            self._training = asyncio.create_task(asyncio.to_thread(Router, self._examples))
        return await asyncio.shield(self._training)


def _examples(settings: Json) -> list[tuple[str, str]]:
    given = settings.get("examples")
    if set(settings) != {"examples"} or not isinstance(given, dict):
        raise ValueError('A classifier takes one setting, "examples": a list of phrases for each destination.')
    for destination, phrases in given.items():
        if not isinstance(phrases, list | tuple) or not phrases or not all(isinstance(one, str) for one in phrases):
            raise ValueError(f'The destination "{destination}" needs a list of one or more phrases.')
    examples = [(phrase, destination) for destination, phrases in given.items() for phrase in phrases]
    try:
        check_examples(examples)
    except Invalid as error:
        raise ValueError(str(error)) from None
    return examples
