"""The widget: a loader for the host page, and the frame that it opens."""

from pathlib import Path

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe

from constal.catalog.models import Channel

_LOADER = Path(__file__).parent / "static/widget/loader.js"


@require_safe
@gzip_page
@cache_control(public=True, max_age=300)
def loader(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_LOADER.read_bytes(), content_type="text/javascript; charset=utf-8")


@require_safe
def frame(request: HttpRequest, channel: str) -> HttpResponse:
    found = Channel.unscoped.filter(id=channel, active=True).first()
    if found is None:
        raise Http404
    response = render(request, "widget/frame.html", {"channel": found})
    directives = settings.CONTENT_SECURITY_POLICY["DIRECTIVES"] | {"frame-ancestors": ["'self'", *found.spec.origins]}
    response["Content-Security-Policy"] = "; ".join(f"{name} {' '.join(values)}" for name, values in directives.items())
    return response
