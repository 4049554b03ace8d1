"""Sentence embeddings, computed in this process. Both functions block, so async code calls them on a thread."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import platformdirs
from django.conf import settings
from numpy.typing import NDArray

if TYPE_CHECKING:
    from fastembed import TextEmbedding

Vectors = NDArray[np.float32]
DIMENSIONS = 384
LONGEST_TEXT = 2000

_loading = threading.Lock()


class EmbeddingError(Exception):
    """The embedding model is neither cached nor downloadable."""


def load() -> "TextEmbedding":
    """The model, which the first call reads from the user's cache folder or downloads into it."""
    with _loading:
        return _open(settings.CONSTAL_EMBEDDING_MODEL)


def embed(texts: Sequence[str]) -> Vectors:
    """A unit vector for each text, so that a dot product is a cosine similarity."""
    # The tokenizer refuses lone surrogates, which JSON allows.
    readable = [text[:LONGEST_TEXT].encode(errors="replace").decode() for text in texts]
    # A quantised model scales each batch as a whole: in larger ones, a vector would depend on its neighbours.
    return np.array(list(load().embed(readable, batch_size=1)), dtype=np.float32).reshape(-1, DIMENSIONS)


@cache
def _open(name: str) -> "TextEmbedding":
    from fastembed import TextEmbedding  # Slow to import, and most commands never embed.

    _register(name)
    folder = platformdirs.user_cache_path("constal") / "models"
    try:
        # Callers bring their own threads. ONNX Runtime's would spin on the cores that the event loop needs.
        return TextEmbedding(name, cache_dir=str(folder), threads=1)
    except Exception as error:
        raise EmbeddingError(
            f"Could not load the embedding model {name}. It is downloaded once from huggingface.co into {folder}. "
            "Check the connection, or copy that folder from a machine that has it."
        ) from error


@cache
def _register(name: str) -> None:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        name,
        pooling=PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=name),
        dim=DIMENSIONS,
        model_file="onnx/model_quantized.onnx",
    )
