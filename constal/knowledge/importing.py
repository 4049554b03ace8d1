"""One import: read everything, embed what changed, and only then store it, so that a failure changes nothing."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.db import InterfaceError, OperationalError
from django.db.models import Count, Q

from constal.knowledge import folders, formats, leases, passages, sites
from constal.knowledge.drafts import Draft, Reading, Unreadable, storable
from constal.knowledge.leases import Lease
from constal.knowledge.models import Article, Source, StoredPassage
from constal.knowledge.passages import Prepared
from constal.language import embeddings
from constal.lib import canonical
from constal.sdk.values import Json

MOST_TEXT = 200_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Change:
    path: str
    draft: Draft
    digest: str
    passages: list[Prepared]


def run(lease: Lease) -> None:
    """If the database fails, the lease lapses and the import is claimed again."""
    with suppress(leases.Lost), lease.renewed():
        try:
            _run(lease)
        except (Unreadable, embeddings.EmbeddingError) as error:
            lease.finish(storable(str(error)))
        except KeyboardInterrupt:
            lease.finish("The import was interrupted.")
            raise
        except (leases.Lost, OperationalError, InterfaceError):
            raise
        except Exception as error:
            logger.error("Import %s failed (%s).", lease.job.pk, type(error).__name__)
            lease.finish(f"The import failed unexpectedly ({type(error).__name__}).")


def _run(lease: Lease) -> None:
    if lease.job.attempt > leases.MOST_ATTEMPTS:
        raise Unreadable(f"The process running this import died {leases.MOST_ATTEMPTS} times.")
    embedded = _embed_again(lease)
    source = Source.of(lease.job.tenant_id).filter(pk=lease.job.source_id or 0).first()
    if source is None:
        lease.finish(embedded=embedded)
        return
    articles = Article.of(source.tenant_id).filter(source=source, gone=False)
    stored = {
        (path, part): (pk, digest) for pk, path, part, digest in articles.values_list("pk", "path", "part", "digest")
    }
    readings = _read(lease, source, {path for path, _ in stored})
    if not any(reading.drafts for reading in readings):
        lease.finish(_nothing(readings), report=_report(source, readings))
        return
    changes, present = [], set()
    for path, draft in ((reading.path, draft) for reading in readings for draft in reading.drafts):
        present.add((path, draft.part))
        digest = canonical.digest([draft.title, draft.text, draft.url])
        if stored.get((path, draft.part), (0, ""))[1] != digest:
            changes.append(_Change(path, draft, digest, passages.split(draft.title, draft.text)))
    wanted = (passage for change in changes for passage in change.passages)
    vectors, computed = passages.embed(source.tenant_id, wanted, partial(lease.progress, "embedding"))
    _store(lease, source, changes, vectors)
    unread = {reading.path for reading in readings if reading.problem}
    gone = [pk for key, (pk, _) in stored.items() if key not in present and key[0] not in unread]
    _drop(lease, source, gone)
    report = _report(source, readings)
    totals: Json = {count: sum(line[count] for line in report) for count in ("articles", "passages")}
    lease.finish(report=report, embedded=embedded + computed, removed=len(gone), **totals)


def _read(lease: Lease, source: Source, known: set[str]) -> list[Reading]:
    progress = partial(lease.progress, "reading")
    found: Iterator[Reading]
    if source.kind == Source.Kind.SITE:
        found = sites.read(source.location, source.allow_private, known, progress)
    elif source.kind == Source.Kind.FOLDER:
        found = folders.read(Path(source.location), source.url, progress)
    else:
        progress(0, 1)
        found = iter([formats.read(source.name, bytes(source.content), source.url)])
    readings, size = {}, 0
    for reading in found:
        readings[reading.path] = reading
        size += sum(len(draft.text) for draft in reading.drafts)
        if size > MOST_TEXT:
            raise Unreadable(f"The source holds more than {MOST_TEXT:,} characters. Import it in parts.")
    return list(readings.values())


def _nothing(readings: list[Reading]) -> str:
    if len(readings) == 1:
        return f"Nothing was indexed. {readings[0].path}: {readings[0].problem}"
    return "Nothing was indexed, because no file or page with readable text was found."


def _store(lease: Lease, source: Source, changes: list[_Change], vectors: dict[str, bytes]) -> None:
    tenant, done = source.tenant_id, 0
    marked = Article.of(tenant).filter(source=source, staff_only=True).values_list("original", "text")
    hidden = {original["text"] if original else text for original, text in marked}
    for batch in _batches(changes):
        lease.progress("storing", done, len(changes))
        with lease.writing():
            same = Article.of(tenant).filter(
                source=source, path__in={change.path for change in batch}, part__in={c.draft.part for c in batch}
            )
            existing = {(article.path, article.part): article for article in same}
            saved = [(_save(source, change, existing, hidden), change.passages) for change in batch]
            passages.replace(tenant, [pair for pair in saved if pair[0].original is None], vectors)
            passages.revise(tenant, source.base_id)
        done += len(batch)


def _batches(changes: list[_Change]) -> Iterator[list[_Change]]:
    batch, rows = [], 0
    for change in changes:
        batch.append(change)
        rows += 1 + len(change.passages)
        if rows >= passages.BATCH or change is changes[-1]:
            yield batch
            batch, rows = [], 0


def _save(source: Source, change: _Change, existing: dict[tuple[str, str], Article], hidden: set[str]) -> Article:
    draft = change.draft
    article = existing.get((change.path, draft.part))
    if article is None:
        article = Article(tenant_id=source.tenant_id, source=source, path=change.path, part=draft.part)
        article.staff_only = draft.text in hidden  # Renaming a file must not publish it.
    if article.original is None:
        article.title, article.text = draft.title, draft.text
    else:
        original = {"title": draft.title, "text": draft.text}
        article.original, article.outdated = original, article.outdated or original != article.original
    article.url, article.digest, article.gone = draft.url, change.digest, False
    article.save()
    return article


def _drop(lease: Lease, source: Source, gone: list[int]) -> None:
    for batch in passages.batches(gone, 100):
        with lease.writing():
            articles = Article.of(source.tenant_id).filter(pk__in=batch)
            articles.filter(Q(staff_only=True) | Q(original__isnull=False)).update(gone=True)
            articles.filter(gone=False).delete()
            passages.revise(source.tenant_id, source.base_id)


def _report(source: Source, readings: list[Reading]) -> list[Json]:
    stored = StoredPassage.of(source.tenant_id).filter(article__source=source, article__gone=False)
    counted = stored.values_list("article__path").annotate(Count("article", distinct=True), Count("id"))
    counts = {path: {"articles": articles, "passages": count} for path, articles, count in counted}
    return [
        {
            "path": reading.path,
            **counts.get(reading.path, {"articles": 0, "passages": 0}),
            "problem": storable(reading.problem),
            "kept": bool(reading.problem) and reading.path in counts,
        }
        for reading in readings
    ]


def _embed_again(lease: Lease) -> int:
    """Brings the base's passages to the configured model, from their stored text."""
    tenant, base = lease.job.tenant_id, lease.job.base_id
    stale = list(passages.of_other_models().filter(article__source__base=base).values_list("pk", flat=True))
    model = embeddings.configured().identity
    for number, batch in enumerate(passages.batches(stale, 100)):
        lease.progress("embedding", number * 100, len(stale))
        rows = StoredPassage.of(tenant).filter(pk__in=batch).values_list("pk", "article__title", "text")
        prepared = {pk: passages.prepare(title, text) for pk, title, text in rows}
        vectors, _ = passages.embed(tenant, prepared.values())
        with lease.writing():
            for pk, passage in prepared.items():
                StoredPassage.of(tenant).filter(pk=pk).update(model=model, vector=vectors[passage.digest])
            passages.revise(tenant, base)
    return len(stale)
