"""Hybrid search over one revision's passages, in memory."""

import logging
from collections.abc import Sequence

import bm25s
import numpy as np

from constal.language.embeddings import Vectors, embed
from constal.language.keywords import keywords
from constal.sdk.values import Passage

RELEVANT = 0.38
"""The least score of a passage that is returned: its cosine similarity, plus its share of KEYWORD_WEIGHT."""
KEYWORD_WEIGHT = 0.3
HISTORY_WEIGHT = 0.2

# bm25s sets its own logger to DEBUG as it is imported.
logging.getLogger("bm25s").setLevel(logging.WARNING)


def searchable(title: str, text: str) -> str:
    """A passage often leaves its subject to the article's title."""
    return f"{title}\n{text}"


class Index:
    def __init__(self, passages: Sequence[Passage], vectors: Vectors) -> None:
        self._passages = passages
        self._vectors = vectors
        self._bm25 = bm25s.BM25()
        # bm25s cannot index a corpus that has no words at all.
        words = [keywords(searchable(passage.title, passage.text)) or [""] for passage in passages]
        self._bm25.index(words, show_progress=False)
        self._rarest = float(np.log(1 + (len(passages) + 0.5) / 1.5))

    def search(self, question: str, earlier: str, limit: int) -> list[Passage]:
        """The question alone decides what is relevant. What was said earlier only helps to order it."""
        words = list(dict.fromkeys(keywords(question)))
        if not words:
            return []
        scores = self._vectors @ embed([question])[0] + KEYWORD_WEIGHT * self._keyword_scores(words)
        relevant = np.flatnonzero(scores >= RELEVANT)
        scores = scores[relevant]
        if earlier and len(relevant) > 1:
            # The fewer words a question has of its own, the more it leans on the conversation.
            scores += HISTORY_WEIGHT / len(words) * (self._vectors[relevant] @ embed([earlier])[0])
        return [self._passages[position] for position in relevant[np.argsort(-scores, kind="stable")[:limit]]]

    def _keyword_scores(self, words: list[str]) -> Vectors:
        """BM25 from 0 to 1, where 1 would be a passage full of every word, each found nowhere else."""
        scores: Vectors = self._bm25.get_scores(words) / (len(words) * self._rarest)
        return scores
