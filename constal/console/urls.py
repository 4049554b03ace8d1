from django.urls import include, path

from constal.console.consumers import StaffSocket
from constal.console.views import accounts, conversations, runs, waits

app_name = "console"
urlpatterns = [
    path("sign-in/", accounts.sign_in, name="sign_in"),
    path("sign-out/", accounts.sign_out, name="sign_out"),
    path("", conversations.show, {"section": "inbox"}, name="inbox"),
    path("inbox/<slug:session_id>/", conversations.show, {"section": "inbox"}, name="inbox"),
    path("conversations/", conversations.show, {"section": "conversations"}, name="conversations"),
    path("conversations/<slug:session_id>/", conversations.show, {"section": "conversations"}, name="conversations"),
    path("conversations/<slug:session_id>/claim/", conversations.claim, name="claim"),
    path("conversations/<slug:session_id>/reply/", conversations.reply, name="reply"),
    path("conversations/<slug:session_id>/hand-back/", conversations.hand_back, name="hand_back"),
    path("approvals/", waits.show, {"section": "approvals"}, name="approvals"),
    path("approvals/<slug:wait_id>/", waits.show, {"section": "approvals"}, name="approvals"),
    path("unknown/", waits.show, {"section": "unknown"}, name="unknown"),
    path("unknown/<slug:wait_id>/", waits.show, {"section": "unknown"}, name="unknown"),
    path("waits/<slug:wait_id>/answer/", waits.answer, name="answer"),
    path("runs/", runs.index, name="runs"),
    path("runs/<slug:run_id>/", runs.show, name="run"),
    path("runs/<slug:run_id>/<slug:action>/", runs.control, name="control"),
    path("settings/", include("constal.console.settings.urls")),
]
sockets = [
    path("console/socket", StaffSocket.as_asgi()),
    path("console/socket/<slug:session_id>", StaffSocket.as_asgi()),
]
