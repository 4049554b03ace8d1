"""Reading and searching knowledge bases. Each `get_` raises NotFound, for another tenant's record too."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import Count, Q, QuerySet

from constal.knowledge import questions
from constal.knowledge.drafts import storable
from constal.knowledge.index import Found, Index, Row
from constal.knowledge.models import Article, Import, KnowledgeBase, Source, StoredPassage
from constal.language import embeddings
from constal.lib.errors import Conflict, NotFound
from constal.sdk.values import Json

_T = TypeVar("_T")
_indexes: dict[tuple[int, bool], tuple[tuple[int, str], Index]] = {}
_building: dict[tuple[int, bool], threading.Lock] = {}


@dataclass(frozen=True)
class BaseSummary:
    base: KnowledgeBase
    articles: int


@dataclass(frozen=True)
class SourceSummary:
    source: Source
    articles: int
    latest: Import | None


def bases(tenant: str) -> list[BaseSummary]:
    counts = dict(Article.of(tenant).filter(gone=False).values_list("source__base").annotate(Count("id")))
    return [BaseSummary(base, counts.get(base.pk, 0)) for base in KnowledgeBase.of(tenant).order_by("name")]


def sources(tenant: str, base: str) -> list[SourceSummary]:
    counts = dict(articles(tenant, base).order_by().values_list("source").annotate(Count("id")))
    latest = {job.source_id: job for job in imports(tenant, base).reverse()}
    found = Source.of(tenant).filter(base=get_base(tenant, base)).defer("content").order_by("id")
    return [SourceSummary(source, counts.get(source.pk, 0), latest.get(source.pk)) for source in found]


def imports(tenant: str, base: str) -> QuerySet[Import]:
    """Newest first."""
    return Import.of(tenant).filter(base=get_base(tenant, base)).defer("report").order_by("-id")


def articles(tenant: str, base: str, source_id: int | None = None, containing: str = "") -> QuerySet[Article]:
    """For staff: it includes the staff-only ones."""
    found = Article.of(tenant).filter(source__base=get_base(tenant, base), gone=False)
    if source_id is not None:
        found = found.filter(source_id=source_id)
    if words := storable(containing):
        found = found.filter(Q(title__icontains=words) | Q(path__icontains=words) | Q(text__icontains=words))
    return found.order_by("title", "id")


def get_base(tenant: str, name: str) -> KnowledgeBase:
    name = storable(name)
    return _found(KnowledgeBase.of(tenant).filter(name=name).first(), f'knowledge base "{name}"')


def get_source(tenant: str, source_id: int) -> Source:
    return _found(Source.of(tenant).filter(pk=source_id).defer("content").first(), "such source")


def get_import(tenant: str, import_id: int) -> Import:
    return _found(Import.of(tenant).filter(pk=import_id).first(), "such import")


def get_article(tenant: str, article_id: int) -> Article:
    found = Article.of(tenant).filter(pk=article_id, gone=False).select_related("source__base")
    return _found(found.defer("source__content").first(), "such article")


def search(tenant: str, base: str, question: str, history: Sequence[Json] = (), staff: bool = False) -> Found:
    """`history` holds {"role", "text"}, oldest first. Only `staff` sees staff-only articles. It blocks."""
    index = current_index(tenant, base, staff)
    return index.search(questions.read(question, history, embeddings.configured()))


def current_index(tenant: str, name: str, staff: bool = False) -> Index:
    """This process's index of the base's current revision. The customers' never holds a staff-only passage."""
    base = get_base(tenant, name)
    if not base.revision:
        raise NotFound(f'Nothing has been imported into the knowledge base "{name}".')
    key, model = (base.pk, staff), embeddings.configured().identity
    with _building.setdefault(key, threading.Lock()):
        if key not in _indexes or _indexes[key][0][0] < base.revision or _indexes[key][0][1] != model:
            _indexes.pop(key, None)
            _indexes[key] = (base.revision, model), Index(_rows(base, staff, model))
        return _indexes[key][1]


def _rows(base: KnowledgeBase, staff: bool, model: str) -> Iterator[Row]:
    stored = StoredPassage.of(base.tenant_id).filter(article__source__base=base, article__gone=False)
    if not staff:
        stored = stored.filter(article__staff_only=False)
    article = ("article", "article__path", "article__title", "article__url")
    # An article's passages are stored together under the base's lock, so the order of ids keeps them together.
    for row in stored.order_by("id").values_list(*article, "text", "terms", "vector", "model").iterator(500):
        if row[-1] != model:
            raise Conflict(
                f'The knowledge base "{base.name}" was embedded with another model. It can be searched once it is '
                "embedded again, which any import into it does, and so does starting the server or a worker."
            )
        yield row[:-1]


def _found(record: _T | None, what: str) -> _T:
    if record is None:
        raise NotFound(f"There is no {what}.")
    return record
