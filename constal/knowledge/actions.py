from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import transaction

from constal.knowledge import folders
from constal.knowledge.folders import Draft
from constal.knowledge.index import searchable
from constal.knowledge.models import Article, KnowledgeBase, StoredPassage
from constal.language.embeddings import embed
from constal.lib import canonical


@dataclass(frozen=True)
class Imported:
    revision: int
    articles: int
    passages: int
    embedded: int
    empty: tuple[str, ...]
    """Sources that held no text, and were left out."""


def import_folder(tenant: str, base: str, folder: Path, url: str | None = None) -> Imported:
    """Make a folder's Markdown files the base's whole content. On any error the base stays as it was.

    Embedding takes a while, so call this outside any transaction.
    """
    drafts = folders.read(folder, url)
    if not any(draft.passages for draft in drafts):
        raise ValueError(f"{folder} has no Markdown (.md) file with text in it.")
    return _publish(tenant, base, drafts)


def _publish(tenant: str, name: str, drafts: list[Draft]) -> Imported:
    empty = tuple(draft.source for draft in drafts if not draft.passages)
    drafts = [draft for draft in drafts if draft.passages]
    digest = canonical.digest([settings.CONSTAL_EMBEDDING_MODEL, drafts])
    base = KnowledgeBase.of(tenant).filter(name=name, digest=digest).first()
    embedded = 0
    if base is None:
        vectors, embedded = _vectors(tenant, name, drafts)
        base = _replace(tenant, name, digest, drafts, vectors)
    return Imported(base.revision, len(drafts), sum(len(draft.passages) for draft in drafts), embedded, empty)


def _digest(title: str, text: str) -> str:
    return canonical.digest([settings.CONSTAL_EMBEDDING_MODEL, searchable(title, text)])


def _vectors(tenant: str, name: str, drafts: list[Draft]) -> tuple[dict[str, bytes], int]:
    """A vector for each passage's digest, and how many of them had to be computed."""
    stored = StoredPassage.of(tenant).filter(article__base__name=name).values_list("digest", "vector")
    vectors = {digest: bytes(vector) for digest, vector in stored}
    wanted = {_digest(draft.title, text): searchable(draft.title, text) for draft in drafts for text in draft.passages}
    missing = {digest: text for digest, text in wanted.items() if digest not in vectors}
    for digest, vector in zip(missing, embed(list(missing.values())), strict=True):
        vectors[digest] = vector.tobytes()
    return vectors, len(missing)


@transaction.atomic
def _replace(tenant: str, name: str, digest: str, drafts: list[Draft], vectors: dict[str, bytes]) -> KnowledgeBase:
    base, _ = KnowledgeBase.unscoped.select_for_update().get_or_create(tenant_id=tenant, name=name)
    Article.of(tenant).filter(base=base).delete()
    articles = Article.unscoped.bulk_create(
        Article(tenant_id=tenant, base=base, source=draft.source, title=draft.title, url=draft.url) for draft in drafts
    )
    passages = []
    for article, draft in zip(articles, drafts, strict=True):
        for text in draft.passages:
            key = _digest(draft.title, text)
            passages.append(
                StoredPassage(tenant_id=tenant, article=article, text=text, digest=key, vector=vectors[key])
            )
    StoredPassage.unscoped.bulk_create(passages, batch_size=500)
    base.revision += 1
    base.digest = digest
    base.save()
    return base
