"""A knowledge base's articles."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from constal.console import pages
from constal.console.settings import access
from constal.console.settings.forms import knowledge as forms
from constal.console.settings.layout import Form
from constal.console.settings.views.knowledge import go, submit
from constal.knowledge import actions, queries
from constal.lib import canonical
from constal.lib.errors import Conflict
from constal.sdk.values import Json
from constal.tenants.models import Member
from runs.queries import PAGE


@access.settings_view("GET")
def index(request: HttpRequest, member: Member, base: str) -> HttpResponse:
    words, source_id = pages.label(request, "containing").strip(), pages.position(request, "source")
    found = queries.articles(member.tenant_id, base, source_id, words).defer("text")
    page = Paginator(found, PAGE).get_page(pages.position(request, "page"))
    source = queries.get_source(member.tenant_id, source_id) if source_id else None
    return access.page(request, member, "knowledge/articles", base=base, page=page, words=words, only=source)


@access.settings_view("GET", "POST")
def write(request: HttpRequest, member: Member, base: str) -> HttpResponse:
    def save(given: Json) -> HttpResponse:
        return go(request, "Saved.", "article", actions.write_article(member.tenant_id, base, **given, by=member).pk)

    queries.get_base(member.tenant_id, base)
    form = Form(request, forms.article(new=True))
    return submit(request, member, "form", form, save, base=base, title="New article", button="Save")


@access.settings_view("GET", "POST")
def edit(request: HttpRequest, member: Member, article_id: int) -> HttpResponse:
    article = queries.get_article(member.tenant_id, article_id)
    stored = {"title": article.title, "text": article.text}
    form, seen = Form(request, forms.article(new=False), stored), canonical.digest(stored)

    def save(given: Json) -> HttpResponse:
        if not form.edits():
            return go(request, "Nothing was changed.", "article", article_id)
        if request.POST.get("seen") != seen:
            raise Conflict("This article has changed since you opened it. Save again to replace that change.")
        actions.edit_article(member.tenant_id, article_id, given["title"], given["text"], member)
        return go(request, "Saved.", "article", article_id)

    return submit(request, member, "article", form, save, base=article.source.base.name, article=article, seen=seen)


@access.settings_view("POST")
def revert(request: HttpRequest, member: Member, article_id: int) -> HttpResponse:
    actions.revert_article(member.tenant_id, article_id, member)
    return go(request, "It is the source's version again.", "article", article_id)


@access.settings_view("POST")
def mark(request: HttpRequest, member: Member, article_id: int, staff_only: bool) -> HttpResponse:
    actions.set_staff_only(member.tenant_id, article_id, staff_only, member)
    return go(
        request, f"Customers {'are no longer' if staff_only else 'can be'} answered from it.", "article", article_id
    )


@access.settings_view("POST")
def delete(request: HttpRequest, member: Member, article_id: int) -> HttpResponse:
    base = queries.get_article(member.tenant_id, article_id).source.base.name
    actions.delete_article(member.tenant_id, article_id, member)
    return go(request, "The article is removed.", "articles", base)
