"""Picks a destination for a message from examples, by kernel ridge regression. Training and routing both block."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from constal.language.embeddings import LONGEST_TEXT, Vectors, embed
from constal.lib.errors import Invalid

MOST_EXAMPLES = 50_000
MOST_DESTINATIONS = 1000

# A destination scores about 1 on its own examples and 0 on unrelated text, however many destinations there are.
_LEAST_SCORE = 0.25
_LEAST_LEAD = 0.02

_LANDMARKS = 4000  # A message is compared with at most this many examples, which bounds time and memory.
_SHARPNESS = 2.0
_RIDGE = 0.1
_WORD_SHARE = 0.2
_WORD_SLOTS = 1024
_BLOCK = 2000


class Router:
    def __init__(self, examples: Sequence[tuple[str, str]]) -> None:
        """Each example is a text and its destination. Their order and repeats make no difference."""
        check_examples(examples)
        ordered = sorted(set(examples))
        self.destinations = sorted({destination for _, destination in ordered})
        columns = {destination: column for column, destination in enumerate(self.destinations)}
        labels = np.array([columns[destination] for _, destination in ordered])
        features = _features([text for text, _ in ordered])
        self._landmarks = features[_evenly(labels)[:_LANDMARKS]]
        self._weights = self._fit(features, labels)

    def route(self, text: str) -> str | None:
        """None if no destination fits, or two fit equally."""
        if not any(map(str.isalnum, text[:LONGEST_TEXT])):
            return None
        scores = self._likeness(_features([text]))[0] @ self._weights
        second, best = np.sort([0.0, *scores])[-2:]
        sure = best >= _LEAST_SCORE and best - second >= _LEAST_LEAD
        return self.destinations[scores.argmax()] if sure else None

    def _likeness(self, features: Vectors) -> NDArray[np.float64]:
        cosines = features @ self._landmarks.T
        return np.asarray(np.expm1(_SHARPNESS * cosines) / float(np.expm1(_SHARPNESS)), dtype=np.float64)

    def _fit(self, features: Vectors, labels: NDArray[np.int_]) -> NDArray[np.float64]:
        system = _RIDGE * self._likeness(self._landmarks)
        system[np.diag_indices_from(system)] += 1e-6  # Two examples may have the same features.
        wanted = np.zeros((len(system), len(self.destinations)))
        one_hot = np.eye(len(self.destinations))
        for start in range(0, len(labels), _BLOCK):
            block = self._likeness(features[start : start + _BLOCK])
            system += block.T @ block
            wanted += block.T @ one_hot[labels[start : start + _BLOCK]]
        return np.asarray(np.linalg.solve(system, wanted), dtype=np.float64)


def check_examples(examples: Sequence[tuple[str, str]]) -> None:
    """Refuses, without training, what Router would."""
    if not examples:
        raise Invalid("Routing needs at least one example.")
    if len(examples) > MOST_EXAMPLES:
        raise Invalid(f"Routing takes at most {MOST_EXAMPLES:,} examples.")
    if len({destination for _, destination in examples}) > MOST_DESTINATIONS:
        raise Invalid(f"Routing takes at most {MOST_DESTINATIONS:,} destinations.")
    if not all(text.strip() and destination.strip() for text, destination in examples):
        raise Invalid("Each example needs both a text and a destination.")


def _evenly(labels: NDArray[np.int_]) -> NDArray[np.intp]:
    """Positions that take the destinations in turn, so that a small one is not crowded out of the landmarks."""
    shuffle = np.random.default_rng(0)
    turns = np.empty(len(labels))
    for label in np.unique(labels):
        own = labels == label
        turns[own] = shuffle.permutation(int(own.sum()))
    return np.argsort(turns, kind="stable")


def _features(texts: Sequence[str]) -> Vectors:
    """Meaning, and the words themselves, which tell apart product names that the embedding model does not know."""
    words = np.zeros((len(texts), _WORD_SLOTS), dtype=np.float32)
    for row, text in zip(words, texts, strict=True):
        for start in {word[:5] for word in re.findall(r"\w+", text[:LONGEST_TEXT].lower())}:
            digest = zlib.crc32(start.encode())
            row[digest % _WORD_SLOTS] += 1 if digest >> 31 else -1
    words *= _WORD_SHARE**0.5 / np.maximum(np.linalg.norm(words, axis=1, keepdims=True), 1)
    return np.hstack([embed(texts) * (1 - _WORD_SHARE) ** 0.5, words], dtype=np.float32)
