"""A question and the conversation before it, as vectors and weighted terms."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from constal.knowledge.bm25 import terms
from constal.language.embeddings import LONGEST_TEXT, Embedder, Vectors
from constal.sdk.values import Json

MOST_MESSAGES = 10
FADING = 0.9
"""A message's weight against that of the next."""
FOLLOW_UP_FADING = 0.5
FULL_MESSAGE = 5
"""Terms. A message with fewer says less about the subject."""

_POINTS_BACK = re.compile(r"\b(?:it|its|that|this|they|them|these|those)\b", re.IGNORECASE)
_ASKS = re.compile(r"\?|^\W*(?:how|what|when|where|which|why|is|are|does|do|can|will)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    vectors: Vectors
    """The question's, then the conversation's if it has a subject."""
    terms: dict[int, float]
    earlier_terms: dict[int, float]
    follows_up: bool
    """It asks about something that it does not name, as "how much is it?" does."""


def read(text: str, history: Sequence[Json], embedder: Embedder) -> Question:
    text = text[:LONGEST_TEXT]
    own = dict.fromkeys(terms(text), 1.0)
    follows_up = len(own) <= 2 and bool(_POINTS_BACK.search(text) and _ASKS.search(text))
    said = [(message["text"], set(terms(message["text"]))) for message in reversed(history[-MOST_MESSAGES:])]
    said = [(earlier, words) for earlier, words in said if words]
    vectors = embedder.embed([text if text.strip() else "?", *(earlier for earlier, _ in said)])
    if not said:
        return Question(vectors, own, {}, False)
    earlier_terms: dict[int, float] = defaultdict(float)
    subject = np.zeros_like(vectors[0])
    for age, ((_, words), vector) in enumerate(zip(said, vectors[1:], strict=True)):
        weight = (FOLLOW_UP_FADING if follows_up else FADING) ** age
        subject += weight * min(len(words) / FULL_MESSAGE, 1) * vector
        for word in words:
            earlier_terms[word] += weight
    return Question(np.stack([vectors[0], subject / (np.linalg.norm(subject) or 1)]), own, earlier_terms, follows_up)
