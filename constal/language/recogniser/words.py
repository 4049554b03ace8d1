"""Describes each word by the embedding model's vector for it in its sentence, and by its spelling."""

import math
import re
from functools import cache
from typing import Any

import numpy as np

from constal.language import embeddings
from constal.language.embeddings import Vectors

_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*+|\d+|[^\s\ud800-\udfff]|\n")
_MOST_PIECES = 6
_START, _END, _UNKNOWN = 101, 102, 100
_FIRST_WORD = 1996
"""From here on, the model's vocabulary is in order of frequency."""


def split(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(text))


def features(words: list[str]) -> Vectors:
    """A row for each of up to 80 words."""
    tokenizer, session = _model()
    readable = [";" if word == "\n" else word[:24] for word in words]
    pieces = [tokenizer.encode(word, add_special_tokens=False).ids[:_MOST_PIECES] or [_UNKNOWN] for word in readable]
    ids = np.array([[_START, *(piece for word in pieces for piece in word), _END]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vectors = session.run(None, inputs)[0][0]
    counts = np.array([len(word) for word in pieces])
    pooled = np.add.reduceat(vectors[1:-1], counts.cumsum() - counts) / counts[:, None]
    spellings = [_spelling(word, its_pieces) for word, its_pieces in zip(words, pieces, strict=True)]
    return np.hstack([pooled, spellings], dtype=np.float32)


def _spelling(word: str, pieces: list[int]) -> list[float]:
    letters, digits = word[0].isalpha(), word[0].isdigit()
    rarity = math.log(max(pieces[0] - _FIRST_WORD, 0) + 10) / 5 if len(pieces) == 1 else 2.2
    return [
        1,
        letters,
        digits,
        word == "\n",
        not word.isascii() and letters,
        letters * rarity,
        letters * (len(pieces) > 1),
        letters * len(pieces) / 3,
        letters * min(len(word), 12) / 6,
        *(digits and len(word) == length for length in range(1, 6)),
        word.islower(),
        word[0].isupper() and not word.isupper(),
        word.isupper(),
    ]


@cache
def _model() -> tuple[Any, Any]:
    loaded: Any = embeddings.load().model
    return loaded.tokenizer, loaded.model
