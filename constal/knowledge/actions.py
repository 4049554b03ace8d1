"""Changes to knowledge bases. `by` is recorded in the audit log; the caller checks that member's role.

Whatever adds a source creates its base if need be, and returns a queued import. Adding it again refreshes it.
"""

import re
import uuid
from pathlib import Path, PurePosixPath
from typing import Any

from django.db import transaction

from constal.knowledge import fetching, formats, jobs, leases, markdown, passages, queries
from constal.knowledge.drafts import Unreadable, storable
from constal.knowledge.models import Article, Import, KnowledgeBase, Source
from constal.knowledge.passages import Prepared
from constal.lib.errors import Conflict, Invalid
from constal.tenants.actions import audit
from constal.tenants.models import Member

LONGEST_ARTICLE = 200_000
_MOST_HOURS = 24 * 366


@transaction.atomic
def create_base(tenant: str, name: str, by: Member | None = None) -> KnowledgeBase:
    """Returns the base, locked, whether or not it is new."""
    if not re.fullmatch(r"\w[\w .-]{0,49}", name):
        raise Invalid("A knowledge base's name is up to 50 letters, digits, spaces, dots, hyphens and underscores.")
    base, created = KnowledgeBase.unscoped.select_for_update().get_or_create(tenant_id=tenant, name=name)
    if created:
        audit(tenant, by, "knowledge.base.create", str(base.pk))
    return base


@transaction.atomic
def delete_base(tenant: str, name: str, by: Member | None = None) -> None:
    base = queries.get_base(tenant, name)
    passages.lock(tenant, base.pk)
    audit(tenant, by, "knowledge.base.delete", str(base.pk))
    base.delete()


def add_folder(tenant: str, base: str, folder: Path, url: str | None = None, name: str | None = None) -> Import:
    """A folder or file of this machine, so only for the installation's operator. A `name` lets the folder move."""
    if not folder.exists():
        raise Invalid(f"There is no file or folder {folder}.")
    location = str(folder.resolve())
    if location != storable(location):
        raise Invalid("The path is not UTF-8 text. Rename the file or folder.")
    return _add(tenant, base, Source.Kind.FOLDER, name or location, None, location=location, url=_optional_address(url))


def import_folder(tenant: str, base: str, folder: Path, url: str | None = None, name: str | None = None) -> Import:
    """`add_folder`, run to its end on this thread. Call it outside any transaction."""
    job = jobs.run_now(lambda: add_folder(tenant, base, folder, url, name))
    if job.error:
        raise Invalid(job.error)
    return job


def upload(
    tenant: str, base: str, filename: str, content: bytes, url: str | None = None, by: Member | None = None
) -> Import:
    name = PurePosixPath(storable(filename).replace("\\", "/"))
    if len(name.name) > 255:
        raise Invalid("A file's name is at most 255 characters.")
    try:
        formats.check(name.suffix.lower(), len(content))
    except Unreadable as problem:
        raise Invalid(f"{name.name}: {problem}") from None
    return _add(tenant, base, Source.Kind.UPLOAD, name.name, by, content=content, url=_optional_address(url))


def add_site(
    tenant: str, base: str, address: str, refresh_hours: int = 24, allow_private: bool = False, by: Member | None = None
) -> Import:
    """`address` is a page or a sitemap. With `refresh_hours` 0, it is refreshed only on request."""
    if not 0 <= refresh_hours <= _MOST_HOURS:
        raise Invalid(f"The hours between refreshes must be from 0, for never, to {_MOST_HOURS}.")
    url = _address(address)
    return _add(
        tenant, base, Source.Kind.SITE, url, by, location=url, refresh_hours=refresh_hours, allow_private=allow_private
    )


@transaction.atomic
def refresh(tenant: str, source_id: int, by: Member | None = None) -> Import:
    source = _locked_source(tenant, source_id)
    if source.kind == Source.Kind.WRITTEN:
        raise Conflict("Written articles have nothing to be refreshed from.")
    audit(tenant, by, "knowledge.source.refresh", str(source.pk))
    return leases.enqueue(tenant, source.base_id, source)


@transaction.atomic
def remove_source(tenant: str, source_id: int, by: Member | None = None) -> None:
    """Its articles go too, with their edits, and an import of it stops."""
    source = _locked_source(tenant, source_id)
    audit(tenant, by, "knowledge.source.remove", str(source.pk))
    passages.revise(tenant, source.base_id)
    source.delete()


def write_article(
    tenant: str,
    base: str,
    title: str,
    text: str,
    url: str | None = None,
    staff_only: bool = False,
    by: Member | None = None,
) -> Article:
    """`text` is Markdown. Like the other actions that take text, it embeds, so call it outside any transaction."""
    url = _optional_address(url)
    title, text, prepared = _checked(title, text)
    vectors, _ = passages.embed(tenant, prepared)
    with transaction.atomic():
        source, _ = Source.unscoped.get_or_create(
            tenant_id=tenant, base=create_base(tenant, base, by), kind=Source.Kind.WRITTEN, name="Written articles"
        )
        path = f"written/{uuid.uuid4().hex[:12]}"
        article = Article(tenant_id=tenant, source=source, path=path, title=title, text=text, url=url)
        article.staff_only = staff_only
        _save(article, "write", by)
        passages.replace(tenant, [(article, prepared)], vectors)
    return article


def edit_article(tenant: str, article_id: int, title: str, text: str, by: Member | None = None) -> Article:
    """An imported article keeps the edit through every refresh, until it is reverted."""
    queries.get_article(tenant, article_id)
    title, text, prepared = _checked(title, text)
    vectors, _ = passages.embed(tenant, prepared)
    with transaction.atomic():
        article = _locked_article(tenant, article_id)
        if article.source.kind != Source.Kind.WRITTEN:
            original = article.original or {"title": article.title, "text": article.text}
            article.original = None if original == {"title": title, "text": text} else original
        article.title, article.text, article.outdated = title, text, False
        _save(article, "edit", by)
        passages.replace(tenant, [(article, prepared)], vectors)
    return article


def revert_article(tenant: str, article_id: int, by: Member | None = None) -> Article:
    original = queries.get_article(tenant, article_id).original
    if original is None:
        raise Conflict("This article has no edit to revert.")
    prepared = passages.split(original["title"], original["text"])
    vectors, _ = passages.embed(tenant, prepared)
    with transaction.atomic():
        article = _locked_article(tenant, article_id)
        if article.original != original:
            raise Conflict("The article has just changed. Try again.")
        article.title, article.text = original["title"], original["text"]
        article.original, article.outdated = None, False
        _save(article, "revert", by)
        passages.replace(tenant, [(article, prepared)], vectors)
    return article


@transaction.atomic
def set_staff_only(tenant: str, article_id: int, staff_only: bool, by: Member | None = None) -> Article:
    article = _locked_article(tenant, article_id)
    article.staff_only = staff_only
    _save(article, "staff_only" if staff_only else "public", by)
    return article


@transaction.atomic
def delete_article(tenant: str, article_id: int, by: Member | None = None) -> None:
    article = _locked_article(tenant, article_id)
    if article.source.kind != Source.Kind.WRITTEN:
        raise Conflict(
            "The next refresh would bring this article back. Mark it staff-only, or remove it at its source."
        )
    audit(tenant, by, "knowledge.article.delete", str(article.pk))
    passages.revise(tenant, article.source.base_id)
    article.delete()


@transaction.atomic
def _add(tenant: str, base: str, kind: str, name: str, by: Member | None, **fields: Any) -> Import:
    source, _ = Source.unscoped.update_or_create(
        tenant_id=tenant, base=create_base(tenant, base, by), kind=kind, name=name, defaults=fields
    )
    audit(tenant, by, "knowledge.source.import", str(source.pk))
    return leases.enqueue(tenant, source.base_id, source)


def _address(text: str) -> str:
    url = fetching.address(text)
    if url is None:
        raise Invalid("An address starts with https:// or http://, and has no user name or password.")
    return str(url)


def _optional_address(text: str | None) -> str:
    return _address(text) if text else ""


def _checked(title: str, text: str) -> tuple[str, str, list[Prepared]]:
    title, text = " ".join(storable(title).split()), storable(text).replace("\r\n", "\n")
    if not 0 < len(title) <= markdown.LONGEST_TITLE:
        raise Invalid(f"An article needs a title of up to {markdown.LONGEST_TITLE} characters.")
    if len(text) > LONGEST_ARTICLE:
        raise Invalid(f"An article's text is at most {LONGEST_ARTICLE:,} characters.")
    prepared = passages.split(title, text)
    if not prepared:
        raise Invalid("An article needs some text besides its headings.")
    return title, text, prepared


def _locked_source(tenant: str, source_id: int) -> Source:
    passages.lock(tenant, queries.get_source(tenant, source_id).base_id)
    return queries.get_source(tenant, source_id)


def _locked_article(tenant: str, article_id: int) -> Article:
    passages.lock(tenant, queries.get_article(tenant, article_id).source.base_id)
    return queries.get_article(tenant, article_id)


def _save(article: Article, action: str, by: Member | None) -> None:
    article.save()
    audit(article.tenant_id, by, f"knowledge.article.{action}", str(article.pk))
    passages.revise(article.tenant_id, article.source.base_id)
