"""Finds names and addresses in English text, in any case. Everything here blocks."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from constal.language.embeddings import Vectors
from constal.language.recogniser import network, words

WEIGHTS = Path(__file__).with_name("weights.npz")
KINDS = ("", "name", "address")

_WINDOW, _CONTEXT = 56, 6
_SURE, _LIKELY = 0.6, 0.2
"""A span needs one word that is sure, and takes in the neighbours that are likely."""


def find(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each name and address."""
    found = words.split(text)
    if not found:
        return
    chances = np.concatenate(list(_chances([word[0] for word in found])))
    personal = 1 - chances[:, 0]
    for first, last in _runs(personal >= _LIKELY):
        real = [place for place in range(first, last) if found[place][0][0].isalnum()]
        if real and personal[real].max() >= _SURE and any(found[place][0][0].isalpha() for place in real):
            kind = KINDS[1 + int(chances[real, 1:].sum(axis=0).argmax())]
            yield found[real[0]].start(), found[real[-1]].end(), kind


def _chances(all_words: list[str]) -> Iterator[Vectors]:
    """Reads a window at a time, so that the time is linear in the text."""
    for start in range(0, len(all_words), _WINDOW):
        lead = min(start, _CONTEXT)
        window = all_words[start - lead : start + _WINDOW + _CONTEXT]
        if any(word[0].isalpha() for word in window):
            chances = network.forward(_weights(), words.features(window))[-1]
        else:
            chances = np.tile(np.array([1, 0, 0], np.float32), (len(window), 1))
        yield chances[lead : lead + _WINDOW]


def _runs(chosen: np.typing.NDArray[np.bool_]) -> list[list[int]]:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())


@cache
def _weights() -> network.Weights:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
