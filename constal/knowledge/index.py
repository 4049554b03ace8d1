"""Hybrid search over one revision's passages, in memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from constal.knowledge.bm25 import Postings
from constal.knowledge.questions import Question
from constal.language.embeddings import EmbeddingError, Vectors
from constal.sdk.values import Passage

MOST_PASSAGES = 4
MOST_SOURCES = 5

BAR = (0.25, 0.5)
"""The least relevance among one passage and among 10,000: the more there are, the better one matches by chance."""
KEYWORD_SHARE = 0.3
"""What a perfect keyword match adds to a passage's cosine similarity, when judging whether it is relevant."""
QUESTION_SHARPNESS = 15
CONVERSATION_SHARPNESS = 20
"""These two turn scores into log-probabilities."""
TOPIC_CHANGE = 0.05
"""The chance that a question has nothing to do with the conversation."""
FOLLOW_UP_WEIGHT = 0.2
LEEWAY = 0.1
"""How much less relevant than the best the first passage may be, for the conversation's sake."""
SHORTLIST = 100
"""Articles whose passages are compared with the conversation, which spares a second pass over every vector."""

Row = tuple[int, str, str, str, str, bytes, bytes]
"""An article's id, path, title and address, then a passage's text, terms and vector."""


@dataclass(frozen=True)
class Found:
    passages: tuple[Passage, ...] = ()
    """Best first, and none when nothing is relevant to the question itself."""
    sources: tuple[str, ...] = ()
    """The paths that best fit the question and the conversation together, relevant or not."""

    @property
    def relevant(self) -> bool:
        return bool(self.passages)


class Index:
    def __init__(self, rows: Iterable[Row]) -> None:
        """An article's rows must be together."""
        self._texts: list[str] = []
        self._articles: list[tuple[str, str, str]] = []
        starts, lengths, terms, vectors, last = [], [], bytearray(), bytearray(), None
        for article, path, title, url, text, packed, vector in rows:
            if article != last:
                starts.append(len(self._texts))
                self._articles.append((path, title, url))
                last = article
            self._texts.append(text)
            lengths.append(len(packed) // 4)
            terms += packed
            vectors += vector
        self._starts = np.array(starts, np.intp)
        self._article_of = np.arange(len(starts)).repeat(np.diff(self._starts, append=len(lengths)))
        self._vectors = np.frombuffer(vectors, "<f4").reshape(len(lengths), -1 if lengths else 0)
        self._centres = np.empty((len(starts), self._vectors.shape[1]), np.float32)
        # np.add.reduceat would hold the GIL for the whole of this, and so stall the event loop.
        for centre, (start, end) in zip(self._centres, pairwise([*starts, len(lengths)]), strict=True):
            self._vectors[start:end].sum(axis=0, out=centre)
        self._centres /= np.linalg.norm(self._centres, axis=1, keepdims=True).clip(1e-9)
        every_term, sizes = np.frombuffer(terms, "<u4"), np.array(lengths, np.int64)
        self._postings = Postings(every_term, sizes)
        self._article_postings = Postings(every_term, np.add.reduceat(sizes, self._starts))

    def search(self, question: Question) -> Found:
        if not self._texts:
            return Found()
        if question.vectors.shape[1] != self._vectors.shape[1]:
            raise EmbeddingError("The embedding model's vectors have changed size. Import into a new knowledge base.")
        similarity = self._vectors @ question.vectors[0]
        keywords = self._postings.scores(question.terms)
        words = max(len(question.terms), 1)
        scores = similarity + keywords / math.sqrt(words)
        subject = -1
        if question.earlier_terms:
            earlier, fits = self._fits(question.vectors[1], question.earlier_terms)
            scores += _bonuses(fits)[self._article_of]
            if question.follows_up:
                scores += FOLLOW_UP_WEIGHT * earlier
            subject = int(fits.argmax())
        relevance = similarity + KEYWORD_SHARE / words * keywords
        chosen = self._choose(scores, relevance, subject, question.follows_up) if question.terms else []
        return Found(tuple(map(self._passage, chosen)), self._sources(scores))

    def _fits(self, vector: Vectors, terms: dict[int, float]) -> tuple[Vectors, Vectors]:
        """How well each passage, and each article, fits the conversation."""
        length = math.sqrt(sum(terms.values()))
        passages = self._postings.scores(terms) / length
        # A conversation ranges over an article's passages, so its words are matched with the whole article too.
        articles = self._article_postings.scores(terms) / length
        listed = np.zeros(len(articles), bool)
        listed[_best(articles + self._centres @ vector, np.arange(len(articles)), SHORTLIST)] = True
        compared = np.flatnonzero(listed[self._article_of])
        passages[compared] += self._vectors[compared] @ vector
        return passages, articles + np.maximum.reduceat(passages, self._starts)

    def _choose(self, scores: Vectors, relevance: Vectors, subject: int, follows_up: bool) -> list[int]:
        """The conversation's article needs half the relevance, but leads only if a follow-up fits no other well."""
        bar = settings.CONSTAL_RELEVANCE or float(np.interp(math.log10(len(scores)), (0, 4), BAR))
        direct, best = relevance >= bar, relevance.max()
        near = (self._article_of == subject) & (relevance >= bar / 2)
        leading = near if follows_up and best < bar + LEEWAY else direct & (relevance >= best - LEEWAY)
        first = _best(scores, np.flatnonzero(leading), 1)
        rest = _best(scores, np.flatnonzero(direct | near), MOST_PASSAGES) if first else []
        return list(dict.fromkeys(first + rest))[:MOST_PASSAGES]

    def _sources(self, scores: Vectors) -> tuple[str, ...]:
        best = np.maximum.reduceat(scores, self._starts)
        paths: dict[str, None] = {}
        # The questions of a spreadsheet share its path, so the first few articles may not be enough.
        for depth in (MOST_SOURCES, len(best)):
            for article in _best(best, np.arange(len(best)), depth):
                paths[self._articles[article][0]] = None
                if len(paths) == MOST_SOURCES:
                    return tuple(paths)
        return tuple(paths)

    def _passage(self, position: int) -> Passage:
        path, title, url = self._articles[self._article_of[position]]
        return Passage(path, title, self._texts[position], url or None)


def _bonuses(fits: Vectors) -> Vectors:
    """For each article, the log of the chance that it comes next: as the subject so far, or as any new one.

    The second chance bounds the bonus, so a question that clearly fits another article wins.
    """
    chances = np.exp(CONVERSATION_SHARPNESS * (fits - fits.max()))
    bonuses: Vectors = np.log(chances / chances.sum() + TOPIC_CHANGE / len(chances)) / QUESTION_SHARPNESS
    return bonuses


def _best(scores: Vectors, among: NDArray[np.intp], count: int) -> list[int]:
    if len(among) > count:
        among = np.sort(among[np.argpartition(-scores[among], count)[:count]])
    best: list[int] = among[np.argsort(-scores[among], kind="stable")].tolist()
    return best
