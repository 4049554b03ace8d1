"""A small network that labels each word from its own features and those of its neighbours."""

from collections.abc import Sequence

import numpy as np

from constal.language.embeddings import DIMENSIONS, Vectors

Weights = dict[str, Vectors]

_REACH = 3
_WIDTH = 64


def forward(weights: Weights, features: Vectors) -> tuple[Vectors, Vectors, Vectors, Vectors]:
    """The output of each layer. The last is each word's chance of each kind. Rows of zeros part sentences."""
    own = np.maximum(features @ weights["word"], 0)
    padded = np.pad(own, ((_REACH, _REACH), (0, 0)))
    around = np.hstack([padded[shift : shift + len(own)] for shift in range(2 * _REACH + 1)])
    hidden = np.maximum(around @ weights["context"], 0)
    scores = hidden @ weights["kind"]
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    return own, around, hidden, chances / chances.sum(axis=1, keepdims=True)


def fit(sentences: Sequence[tuple[Vectors, list[int]]], epochs: int, random: np.random.Generator) -> Weights:
    """Adam with weight decay and a falling rate."""
    shapes = {
        "word": (sentences[0][0].shape[1], _WIDTH),
        "context": ((2 * _REACH + 1) * _WIDTH, _WIDTH),
        "kind": (_WIDTH, 3),
    }
    weights = {name: random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    means = {name: np.zeros_like(layer) for name, layer in weights.items()}
    squares = {name: np.zeros_like(layer) for name, layer in weights.items()}
    orders = (random.permutation(len(sentences)) for _ in range(epochs))
    batches = [batch for order in orders for batch in np.array_split(order, max(1, len(order) // 32))]
    for step, batch in enumerate(batches, 1):
        rate = 0.003 * (1 - step / len(batches)) * (1 - 0.99**step) ** 0.5
        for name, gradient in _gradients(weights, *_noisy([sentences[place] for place in batch], random)).items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.01 * (gradient**2 - squares[name])
            weights[name] -= rate * (means[name] / (np.sqrt(squares[name]) + 1e-8) + 0.1 * weights[name])
    return weights


def _noisy(batch: list[tuple[Vectors, list[int]]], random: np.random.Generator) -> tuple[Vectors, list[int]]:
    """Joins sentences and drops part of each vector, so that the network cannot learn the sentences by heart."""
    gap = np.zeros((_REACH, batch[0][0].shape[1]), np.float32)
    features = np.concatenate([rows for sentence, _ in batch for rows in (sentence, gap)], dtype=np.float32)
    vectors = features[:, :DIMENSIONS]
    vectors *= (random.random(vectors.shape, np.float32) > 0.3) / np.float32(0.7)
    return features, [label for _, labels in batch for label in (*labels, *[0] * _REACH)]


def _gradients(weights: Weights, features: Vectors, labels: list[int]) -> Weights:
    own, around, hidden, chances = forward(weights, features)
    error = (chances - np.eye(3, dtype=np.float32)[labels]) / len(labels)
    at_hidden = (error @ weights["kind"].T) * (hidden > 0)
    at_padded = np.zeros((len(own) + 2 * _REACH, _WIDTH), np.float32)
    for shift, part in enumerate(np.hsplit(at_hidden @ weights["context"].T, 2 * _REACH + 1)):
        at_padded[shift : shift + len(own)] += part
    at_own = at_padded[_REACH:-_REACH] * (own > 0)
    return {"word": features.T @ at_own, "context": around.T @ at_hidden, "kind": hidden.T @ error}
