"""Turning articles into stored passages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import F, QuerySet

from constal.knowledge import bm25, markdown
from constal.knowledge.models import Article, KnowledgeBase, StoredPassage
from constal.language import embeddings
from constal.lib import canonical
from constal.lib.errors import NotFound

BATCH = 500
"""Rows in one transaction. On SQLite, every run waits while it lasts."""
_EMBEDDING_BATCH = 32

_T = TypeVar("_T")


@dataclass(frozen=True)
class Prepared:
    text: str
    searchable: str
    digest: str


def batches(items: Sequence[_T], size: int = BATCH) -> Iterator[Sequence[_T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def prepare(title: str, text: str) -> Prepared:
    # A passage often leaves its subject to the article's title.
    searchable = f"{title}\n{text}"
    return Prepared(text, searchable, canonical.digest(searchable))


def split(title: str, text: str) -> list[Prepared]:
    return [prepare(title, passage) for passage in markdown.passages(text)]


def embed(
    tenant: str, passages: Iterable[Prepared], progress: Callable[[int, int], None] = lambda *_: None
) -> tuple[dict[str, bytes], int]:
    """A vector for each digest, and how many had to be computed. Call it outside any transaction."""
    embedder = embeddings.configured()
    wanted = {passage.digest: passage.searchable for passage in passages}
    vectors: dict[str, bytes] = {}
    for digests in batches(list(wanted)):
        stored = StoredPassage.of(tenant).filter(digest__in=digests, model=embedder.identity)
        vectors.update((digest, bytes(vector)) for digest, vector in stored.values_list("digest", "vector"))
    missing = [digest for digest in wanted if digest not in vectors]
    for number, digests in enumerate(batches(missing, _EMBEDDING_BATCH)):
        progress(number * _EMBEDDING_BATCH, len(missing))
        computed = embedder.embed([wanted[digest] for digest in digests])
        vectors.update(zip(digests, (vector.astype("<f4").tobytes() for vector in computed), strict=True))
    return vectors, len(missing)


def replace(tenant: str, articles: Sequence[tuple[Article, list[Prepared]]], vectors: dict[str, bytes]) -> None:
    """The caller holds the base's lock."""
    model = embeddings.configured().identity
    StoredPassage.of(tenant).filter(article__in=[article for article, _ in articles]).delete()
    rows = (
        StoredPassage(
            tenant_id=tenant,
            article=article,
            text=passage.text,
            terms=bm25.packed_terms(passage.searchable),
            digest=passage.digest,
            model=model,
            vector=vectors[passage.digest],
        )
        for article, passages in articles
        for passage in passages
    )
    StoredPassage.unscoped.bulk_create(rows, batch_size=BATCH)


def of_other_models() -> QuerySet[StoredPassage]:
    return StoredPassage.unscoped.exclude(model=embeddings.configured().identity)


def lock(tenant: str, base: int) -> None:
    if not KnowledgeBase.of(tenant).select_for_update().filter(pk=base).first():
        raise NotFound("There is no such knowledge base.")


def revise(tenant: str, base: int) -> None:
    KnowledgeBase.of(tenant).filter(pk=base).update(revision=F("revision") + 1)
