"""What every view shares: who is asking, how a page is drawn, and how an action ends."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from cryptography.exceptions import InvalidTag
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from approvals import queries
from constal.lib.errors import Conflict, Forbidden, NotFound, Refusal, Unauthenticated
from constal.tenants import sign_in
from constal.tenants.models import Member
from constal.tenants.queries import memberships
from runs.sessions import SessionErased

P = ParamSpec("P")
View = Callable[..., HttpResponse]
_UNPRINTABLE = re.compile("[\0\ud800-\udfff]")
_HEADINGS = {403: "Not allowed", 404: "Not found"}


def staff(method: str) -> Callable[[Callable[Concatenate[HttpRequest, Member, P], HttpResponse]], View]:
    """The view is given the signed-in Member, and may raise a Refusal."""

    def decorate(view: Callable[Concatenate[HttpRequest, Member, P], HttpResponse]) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
            if not request.user.is_authenticated and method == "GET" and not _from_htmx(request):
                return redirect_to_login(request.get_full_path())
            try:
                return view(request, _member(request), *args, **kwargs)
            except SessionErased as refusal:
                response = _refused(request, refusal)
                response["HX-Refresh"] = "true"  # An open page must not go on showing it.
                return response
            except Refusal as refusal:
                return _refused(request, refusal)
            except InvalidTag:
                return _refused(request, Conflict("A record on this page is damaged and cannot be unsealed."))

        return never_cache(require_http_methods([method])(guarded))

    return decorate


def anyone(method: str) -> Callable[[View], View]:
    """The view needs no sign-in, and may raise a Refusal."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, /, **kwargs: Any) -> HttpResponse:
            try:
                return view(request, **kwargs)
            except Refusal as refusal:
                return _refused(request, refusal)

        return never_cache(require_http_methods([method])(guarded))

    return decorate


def _member(request: HttpRequest) -> Member:
    if not request.user.is_authenticated:
        raise Unauthenticated("You are signed out. Sign in again in another tab to keep what you have typed here.")
    member = sign_in.current_member(request, request.user)
    if member and request.headers.get("Constal-Tenant", member.tenant_id) == member.tenant_id:
        return member
    if not memberships(request.user).exists():
        raise Forbidden("Your account is not on any organisation's staff.")
    if request.method != "GET" or _from_htmx(request):
        raise Forbidden("You are no longer working in the organisation that this page is for. Reload it.")
    return member or sign_in.switch(request, request.user)


def _from_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    """With htmx the form stays as it is. Without, the page gives back what was typed."""
    if _from_htmx(request):
        return HttpResponse(_printable(str(refusal)), "text/plain; charset=utf-8", refusal.status)
    typed = [str(value) for name, value in request.POST.items() if name == "text" or name.startswith("answer.")]
    context = {"heading": _HEADINGS.get(refusal.status, "That did not work"), "message": str(refusal)}
    return _html(request, "console/refused.html", context | {"typed": "\n".join(typed).strip()}, refusal.status)


def _printable(text: str) -> str:
    """Model and tool text can hold NUL, or a lone surrogate that UTF-8 cannot encode."""
    return _UNPRINTABLE.sub("\ufffd", text)


def _html(request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    return HttpResponse(_printable(render_to_string(template, context, request)), status=status)


def page(request: HttpRequest, member: Member, template: str, section: str, **context: Any) -> HttpResponse:
    shell = {"member": member, "section": section, "counts": queries.counts(member.tenant_id)}
    return _html(request, f"console/{template}.html", shell | context)


def done(request: HttpRequest, url: str, *, leave: bool = False) -> HttpResponse:
    """End an action. With htmx the page refreshes itself, unless it is to leave for the address."""
    if not _from_htmx(request):
        return HttpResponseRedirect(url)
    return HttpResponse(status=204, headers={"HX-Redirect": url} if leave else {"HX-Trigger": "changed"})


def _parameter(request: HttpRequest, name: str, pattern: str) -> str:
    value = request.GET.get(name, "")
    if value and not re.fullmatch(pattern, value):
        raise NotFound("There is no such page.")
    return value


def identifier(request: HttpRequest, name: str) -> str:
    return _parameter(request, name, "[a-z0-9_]{1,40}")


def label(request: HttpRequest, name: str) -> str:
    return _parameter(request, name, "[^\0]{1,200}")


def position(request: HttpRequest, name: str) -> int | None:
    value = _parameter(request, name, "[0-9]{1,9}")
    return int(value) if value else None
