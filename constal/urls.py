from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import include, path, re_path
from django.views.generic import RedirectView
from ninja import NinjaAPI

from channels_app import api as conversations
from channels_app import views as widget
from channels_app.consumers import ConversationSocket
from constal.api import routes as management
from constal.console import urls as console
from constal.lib import web


def alive(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM runs_run LIMIT 1")
    except Error:
        return JsonResponse({"detail": "The database cannot be reached."}, status=503)
    return alive(request)


api = NinjaAPI(title="Constal", version="1", parser=web.JsonParser(), docs_url=None)
web.explain_errors(api)
api.add_router("", conversations.router)
api.add_router("", management.router)

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="console:inbox")),
    path("healthz", alive),
    path("readyz", ready),
    path("widget.js", widget.loader),
    path("widget/<slug:channel>/", widget.frame),
    path("api/v1/", api.urls),
    re_path(r"^api/", web.no_such_route),
    path("console/", include(console)),
    path("console/", include(console.allauth)),
]
sockets = [
    path("api/v1/conversations/<slug:conversation>/socket", ConversationSocket.as_asgi()),
    *console.sockets,
    re_path("", web.no_such_socket),  # type: ignore[arg-type]
]
