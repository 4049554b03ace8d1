"""BM25 over hashed stems. Passages are stemmed when stored, so an index is built by NumPy alone, outside the GIL."""

import unicodedata
import zlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from constal.language.embeddings import LONGEST_TEXT, Vectors
from constal.language.keywords import keywords

K1 = 1.5
B = 0.75


def terms(text: str) -> list[int]:
    return [zlib.crc32(stem.encode()) for stem in keywords(unicodedata.normalize("NFKC", text[:LONGEST_TEXT]))]


def packed_terms(text: str) -> bytes:
    return np.array(terms(text), dtype="<u4").tobytes()


class Postings:
    def __init__(self, every_term: NDArray[np.uint32], lengths: NDArray[np.int64]) -> None:
        """`every_term` holds each passage's terms in turn, and `lengths` how many each has."""
        self._size = len(lengths)
        pairs = every_term.astype(np.uint64) << np.uint64(32)
        pairs |= np.arange(self._size, dtype=np.uint32).repeat(lengths)
        pairs.sort()
        edges = _edges(pairs)
        counts, pairs = np.diff(edges).astype(np.float32), pairs[edges[:-1]]
        self._passages = pairs.astype(np.uint32)
        sorted_terms = (pairs >> np.uint64(32)).astype(np.uint32)
        self._edges = _edges(sorted_terms)
        self._terms = sorted_terms[self._edges[:-1]]
        damping = (K1 * (1 - B + B * lengths * self._size / max(len(every_term), 1))).astype(np.float32)
        self._weights = counts / (counts + damping[self._passages])

    def scores(self, query: Mapping[int, float]) -> Vectors:
        """For weighted terms. Each adds up to its weight, for a passage full of it when no other has it."""
        scores = np.zeros(self._size, np.float32)
        places = self._terms.searchsorted(np.fromiter(query, np.uint32))
        for (term, weight), place in zip(query.items(), places.tolist(), strict=True):
            if place < len(self._terms) and self._terms[place] == term:
                start, end = self._edges[place : place + 2]
                rarity = self._rarity(end - start) / self._rarity(1)
                np.add.at(scores, self._passages[start:end], self._weights[start:end] * np.float32(weight * rarity))
        return scores

    def _rarity(self, passages: int) -> float:
        return float(np.log((self._size + 1) / (passages + 0.5)))


def _edges(ordered: NDArray[np.uint32] | NDArray[np.uint64]) -> NDArray[np.intp]:
    """Where each run of equal values starts, and then the end."""
    changes = np.ones(len(ordered) + 1, bool)
    changes[1:-1] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(changes)
