"""Knowledge bases, their sources and their articles. A folder of the server is added only from the command line."""

from datetime import datetime
from typing import Annotated

from ninja import File, Form, Query, Router, Status, UploadedFile
from pydantic import BaseModel, ConfigDict, Field

from constal.api.access import KeyRequest
from constal.api.configuration import READ, WRITE
from constal.api.shapes import Acknowledged, AfterNumber, Given, Number, Page
from constal.knowledge import actions, queries, reports, uploads
from constal.knowledge.models import Article, Import, Source
from constal.sdk.values import Passage
from constal.tenants.actions import require
from constal.tenants.models import Member, Role
from runs.events import MAX_MESSAGE
from runs.queries import PAGE

router = Router(tags=["knowledge"])


class Stored(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class NewBase(Given):
    name: str


class BaseSummary(BaseModel):
    name: str
    articles: int


class Site(Given):
    address: str = Field(description="A page, or a sitemap.")
    refresh_hours: int = Field(24, description="With 0, it is refreshed only on request.")
    allow_private: bool = False


class ImportSummary(Stored):
    id: int
    source_id: int | None
    status: Import.Status
    stage: str = Field(description="While it runs: reading, embedding or storing, with `done` out of `total`.")
    done: int
    total: int
    articles: int
    passages: int
    embedded: int
    removed: int
    error: str
    created_at: datetime
    finished_at: datetime | None


class ImportDetail(ImportSummary):
    files: list[reports.Line]


class SourceSummary(BaseModel):
    id: int
    kind: Source.Kind
    name: str
    url: str
    allow_private: bool
    refresh_hours: int
    refresh_at: datetime | None
    articles: int
    latest: ImportSummary | None


class ArticleSummary(Stored):
    id: int
    source_id: int
    path: str
    title: str
    url: str
    staff_only: bool
    outdated: bool = Field(description="Its source has changed since it was edited.")


class Wording(Given):
    title: str
    text: str = Field(description="Markdown.")


class ArticleDetail(ArticleSummary):
    text: str
    original: Wording | None = Field(description="The source's own version, while the article is edited.")


class NewArticle(Wording):
    url: str | None = None
    staff_only: bool = False


class Audience(Given):
    staff_only: bool


class Question(Given):
    question: str = Field(min_length=1, max_length=MAX_MESSAGE)
    staff: bool = Field(False, description="Whether to search staff-only articles too.")


class Found(Stored):
    passages: list[Passage]
    sources: list[str]
    relevant: bool


def _admin(request: KeyRequest, base: str | None = None) -> Member:
    """The actions would create a base whose name was mistyped."""
    require(request.auth.member, Role.ADMIN)
    if base is not None:
        queries.get_base(request.auth.tenant_id, base)
    return request.auth.member


def _source(found: queries.SourceSummary) -> SourceSummary:
    own = {name: getattr(found.source, name) for name in SourceSummary.model_fields.keys() - {"articles", "latest"}}
    latest = ImportSummary.model_validate(found.latest) if found.latest else None
    return SourceSummary(**own, articles=found.articles, latest=latest)


@router.get("/knowledge/bases", response=Page[BaseSummary], **READ)
def list_bases(request: KeyRequest) -> Page[BaseSummary]:
    found = queries.bases(request.auth.tenant_id)
    return Page[BaseSummary](items=[BaseSummary(name=each.base.name, articles=each.articles) for each in found])


@router.post("/knowledge/bases", response=BaseSummary, **WRITE)
def create_base(request: KeyRequest, given: NewBase) -> BaseSummary:
    base = actions.create_base(request.auth.tenant_id, given.name, _admin(request))
    return BaseSummary(name=base.name, articles=queries.articles(base.tenant_id, base.name).count())


@router.delete("/knowledge/bases/{base}", response=Acknowledged, **WRITE)
def delete_base(request: KeyRequest, base: str) -> Acknowledged:
    actions.delete_base(request.auth.tenant_id, base, _admin(request))
    return Acknowledged(status="removed")


@router.post("/knowledge/bases/{base}/search", response=Found, **READ)
def search_base(request: KeyRequest, base: str, given: Question) -> Found:
    return Found.model_validate(queries.search(request.auth.tenant_id, base, given.question, staff=given.staff))


@router.get("/knowledge/bases/{base}/sources", response=Page[SourceSummary], **READ)
def list_sources(request: KeyRequest, base: str) -> Page[SourceSummary]:
    return Page[SourceSummary](items=[_source(each) for each in queries.sources(request.auth.tenant_id, base)])


@router.post("/knowledge/bases/{base}/uploads", response={202: Page[ImportSummary]}, **WRITE)
def upload_files(
    request: KeyRequest, base: str, files: File[list[UploadedFile]], url: Form[str] = ""
) -> Status[Page[ImportSummary]]:
    queued = uploads.upload_all(request.auth.tenant_id, base, files, url, _admin(request, base))
    return Status(202, Page[ImportSummary](items=[ImportSummary.model_validate(job) for job in queued]))


@router.post("/knowledge/bases/{base}/sites", response={202: ImportSummary}, **WRITE)
def add_site(request: KeyRequest, base: str, site: Site) -> Status[Import]:
    return Status(202, actions.add_site(request.auth.tenant_id, base, **dict(site), by=_admin(request, base)))


@router.post("/knowledge/sources/{source}/refresh", response={202: ImportSummary}, **WRITE)
def refresh_source(request: KeyRequest, source: Number) -> Status[Import]:
    return Status(202, actions.refresh(request.auth.tenant_id, source, _admin(request)))


@router.delete("/knowledge/sources/{source}", response=Acknowledged, **WRITE)
def remove_source(request: KeyRequest, source: Number) -> Acknowledged:
    actions.remove_source(request.auth.tenant_id, source, _admin(request))
    return Acknowledged(status="removed")


@router.get("/knowledge/imports/{job}", response=ImportDetail, **READ)
def get_import(request: KeyRequest, job: Number) -> ImportDetail:
    found = queries.get_import(request.auth.tenant_id, job)
    return ImportDetail(**dict(ImportSummary.model_validate(found)), files=reports.lines(found))


@router.get("/knowledge/bases/{base}/articles", response=Page[ArticleSummary], **READ)
def list_articles(
    request: KeyRequest,
    base: str,
    containing: Annotated[str, Query(max_length=200)] = "",
    source: AfterNumber = None,
    after: AfterNumber = None,
) -> Page[ArticleSummary]:
    found = queries.articles(request.auth.tenant_id, base, source, containing).defer("text", "original")
    rows = list(found.filter(id__gt=after or 0).order_by("id")[: PAGE + 1])
    items = [ArticleSummary.model_validate(row) for row in rows[:PAGE]]
    return Page[ArticleSummary](items=items, next=str(items[-1].id) if len(rows) > PAGE else None)


@router.post("/knowledge/bases/{base}/articles", response={201: ArticleDetail}, **WRITE)
def write_article(request: KeyRequest, base: str, given: NewArticle) -> Status[Article]:
    return Status(201, actions.write_article(request.auth.tenant_id, base, **dict(given), by=_admin(request, base)))


@router.get("/knowledge/articles/{article}", response=ArticleDetail, **READ)
def get_article(request: KeyRequest, article: Number) -> Article:
    return queries.get_article(request.auth.tenant_id, article)


@router.put("/knowledge/articles/{article}", response=ArticleDetail, **WRITE)
def edit_article(request: KeyRequest, article: Number, given: Wording) -> Article:
    return actions.edit_article(request.auth.tenant_id, article, given.title, given.text, _admin(request))


@router.patch("/knowledge/articles/{article}", response=ArticleDetail, **WRITE)
def mark_article(request: KeyRequest, article: Number, given: Audience) -> Article:
    return actions.set_staff_only(request.auth.tenant_id, article, given.staff_only, _admin(request))


@router.post("/knowledge/articles/{article}/revert", response=ArticleDetail, **WRITE)
def revert_article(request: KeyRequest, article: Number) -> Article:
    return actions.revert_article(request.auth.tenant_id, article, _admin(request))


@router.delete("/knowledge/articles/{article}", response=Acknowledged, **WRITE)
def delete_article(request: KeyRequest, article: Number) -> Acknowledged:
    actions.delete_article(request.auth.tenant_id, article, _admin(request))
    return Acknowledged(status="removed")
