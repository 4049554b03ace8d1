"""What every settings view shares: admins write, auditors read, and pages show the working configuration."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from approvals import changes
from approvals.actions import require
from constal.catalog.manifest import Manifest
from constal.catalog.models import Change
from constal.console import pages
from constal.lib.errors import Forbidden
from constal.tenants.models import Member, Role
from runs import deploying

P = ParamSpec("P")


def settings_view(
    *methods: str, live: bool = False
) -> Callable[[Callable[Concatenate[HttpRequest, Member, P], HttpResponse]], pages.View]:
    """A `live` page has regions of its own that a refresh keeps current."""

    def decorate(view: Callable[Concatenate[HttpRequest, Member, P], HttpResponse]) -> pages.View:
        def checked(request: HttpRequest, member: Member, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
            if request.method == "POST":
                require(member, Role.ADMIN)
                if request.POST.get("tenant", member.tenant_id) != member.tenant_id:
                    raise Forbidden("You are no longer working in the organisation that this page is for. Reload it.")
            elif not member.oversees:
                raise Forbidden("Settings are for admins and auditors.")
            elif request.headers.get("HX-Request") and not live:
                # The shell is refreshing its counts, and takes nothing else from the page.
                return pages.page(request, member, "shell", "settings")
            return view(request, member, *args, **kwargs)

        by_method = {method: pages.staff(method)(checked) for method in methods}

        @wraps(view)
        def dispatched(request: HttpRequest, /, *args: Any, **kwargs: Any) -> HttpResponse:
            return by_method.get(request.method or "", by_method[methods[0]])(request, *args, **kwargs)

        return dispatched

    return decorate


def head(member: Member) -> Change | None:
    """The change that holds the member's working configuration."""
    return changes.draft_of(member.tenant_id, member) or deploying.latest(member.tenant_id)


def working(member: Member) -> Manifest:
    return changes.working(member.tenant_id, member)


def page(request: HttpRequest, member: Member, template: str, status: int = 200, **context: Any) -> HttpResponse:
    waiting = list(Change.of(member.tenant_id).filter(status=Change.Status.PENDING).values_list("id", "author_id"))
    shared = {
        "may_write": member.acts_as(Role.ADMIN),
        "draft": next((change for change, author in waiting if author == member.pk), None),
        "waiting": len(waiting),
    }
    response = pages.page(request, member, f"settings/{template}", "settings", **shared, **context)
    response.status_code = status
    return response


def saved(request: HttpRequest, proposed: changes.Proposed, url: str) -> HttpResponse:
    if proposed.change is None:
        messages.info(request, "Nothing differs from the live configuration.")
    elif proposed.change.number:
        messages.success(request, f"Saved. Revision {proposed.change.number} is live.")
    else:
        messages.info(request, "Saved for review.")
    for warning in proposed.warnings:
        messages.warning(request, warning)
    return HttpResponseRedirect(url)
