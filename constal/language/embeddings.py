"""Sentence embeddings. Everything here blocks, so async code calls it on a thread.

`load` and `embed` always use the English model, for which classifiers are calibrated. Knowledge bases use `configured`.
"""

import asyncio
import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import httpx2
import numpy as np
import platformdirs
from django.conf import settings
from numpy.typing import NDArray

from constal.lib import outbound
from constal.lib.errors import Refusal

if TYPE_CHECKING:
    from fastembed import TextEmbedding

Vectors = NDArray[np.float32]
ENGLISH = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
"""Of the English model."""
LONGEST_TEXT = 2000

_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_loading = threading.Lock()


class EmbeddingError(Refusal):
    """The embedding model cannot be loaded or reached."""

    status = 503


@dataclass(frozen=True)
class Embedder:
    identity: str
    """Vectors can be compared only if this is the same."""
    _compute: Callable[[list[str]], Vectors]

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each of one or more texts."""
        vectors = self._compute(_readable(texts))
        unit: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return unit


def load() -> "TextEmbedding":
    """The English model, which the first call reads from the user's cache folder or downloads into it."""
    with _loading:
        return _open(ENGLISH, None)


def embed(texts: Sequence[str]) -> Vectors:
    """A unit vector for each text, so that a dot product is a cosine similarity."""
    return _locally(ENGLISH, None, _readable(texts)).reshape(-1, DIMENSIONS)


def configured() -> Embedder:
    """The model that CONSTAL_EMBEDDING_MODEL names. It is not loaded until it has something to embed."""
    return _embedder(settings.CONSTAL_EMBEDDING_MODEL)


@cache
def _embedder(name: str) -> Embedder:
    if name.startswith(("http://", "https://")):
        address, _, model = name.partition("#")
        if not model:
            raise EmbeddingError("Name the provider's model, as in CONSTAL_EMBEDDING_MODEL=https://host/v1#model.")
        return Embedder(hashlib.sha256(name.encode()).hexdigest()[:16], partial(_remotely, address.rstrip("/"), model))
    folder = Path(name).expanduser()
    if not (folder.is_dir() or name.startswith(("/", ".", "~"))):
        return Embedder(hashlib.sha256(name.encode()).hexdigest()[:16], partial(_locally, name, None))
    file = next((file for file in _MODEL_FILES if (folder / file).is_file()), None)
    if file is None:
        raise EmbeddingError(f"The embedding model's folder, {folder}, has none of {', '.join(_MODEL_FILES)}.")
    with (folder / file).open("rb") as weights:
        identity = hashlib.file_digest(weights, "sha256").hexdigest()[:16]
    return Embedder(identity, partial(_locally, str(folder.resolve()), file))


def _readable(texts: Sequence[str]) -> list[str]:
    # A tokenizer refuses lone surrogates, which JSON allows.
    return [text[:LONGEST_TEXT].encode(errors="replace").decode() for text in texts]


def _locally(name: str, file: str | None, texts: list[str]) -> Vectors:
    with _loading:
        model = _open(name, file)
    # A quantised model scales each batch as a whole: in larger ones, a vector would depend on its neighbours.
    return np.array(list(model.embed(texts, batch_size=1)), dtype=np.float32)


@cache
def _open(name: str, file: str | None) -> "TextEmbedding":
    """`name` is a folder if `file` is given, and otherwise a name on the hub."""
    from fastembed import TextEmbedding  # Slow to import, and most commands never embed.
    from fastembed.common.model_description import ModelSource, PoolingType

    if name.lower() not in {known["model"].lower() for known in TextEmbedding.list_supported_models()}:
        # The dimension is only a label to fastembed.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 0, file or _MODEL_FILES[0])
    cached = platformdirs.user_cache_path("constal") / "models"
    try:
        # Callers bring their own threads. ONNX Runtime's would spin on the cores that the event loop needs.
        return TextEmbedding(name, cache_dir=str(cached), threads=1, specific_model_path=name if file else None)
    except Exception as error:
        advice = (
            f"It is downloaded once from huggingface.co into {cached}. "
            "Check the connection, or copy that folder from a machine that has it."
        )
        raise EmbeddingError(f"Could not load the embedding model {name}. {error if file else advice}") from error


def _remotely(address: str, model: str, texts: list[str]) -> Vectors:
    try:
        response = asyncio.run(_post(f"{address}/embeddings", {"model": model, "input": texts}))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise EmbeddingError(f"The embedding provider could not be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise EmbeddingError(
            f"The embedding provider answered {response.status_code}. "
            "Check CONSTAL_EMBEDDING_MODEL and CONSTAL_EMBEDDING_KEY."
        )
    try:
        rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
        vectors = np.array([row["embedding"] for row in rows], dtype=np.float32)
    except (ValueError, LookupError, TypeError, AttributeError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise EmbeddingError("The embedding provider did not answer with a vector for each text.")
    return vectors


async def _post(url: str, body: dict[str, object]) -> httpx2.Response:
    key = settings.CONSTAL_EMBEDDING_KEY
    # The installation's operator chose this address, and it is often a server on the same network.
    async with outbound.client(timeout=30, allow_private=True, max_bytes=16 * 1024 * 1024) as client:
        return await client.post(url, json=body, headers={"Authorization": f"Bearer {key}"} if key else {})
