from django.urls import include, path, re_path

from constal.console.consumers import StaffSocket
from constal.console.views import accounts, audit, conversations, entrance, people, personal, runs, waits

app_name = "console"
urlpatterns = [
    path("sign-in/", entrance.sign_in, name="sign_in"),
    path("sign-in/provider/", entrance.to_provider, name="to_provider"),
    path("sign-out/", entrance.sign_out, name="sign_out"),
    path("join/", entrance.join, name="join"),
    path("join/open/", entrance.open_invitation, name="open_invitation"),
    path("join/accept/", entrance.accept, name="accept"),
    path("account/", accounts.show, name="account"),
    path("account/switch/", accounts.switch, name="switch"),
    path("account/password/", accounts.change_password, name="change_password"),
    path("account/two-step/", accounts.set_up_two_step, name="set_up_two_step"),
    path("account/two-step/on/", accounts.turn_on_two_step, name="turn_on_two_step"),
    path("account/two-step/change/", accounts.change_two_step, name="change_two_step"),
    path("", conversations.show, {"section": "inbox"}, name="inbox"),
    path("inbox/<slug:session_id>/", conversations.show, {"section": "inbox"}, name="inbox"),
    path("conversations/", conversations.show, {"section": "conversations"}, name="conversations"),
    path("conversations/<slug:session_id>/", conversations.show, {"section": "conversations"}, name="conversations"),
    path("conversations/<slug:session_id>/claim/", conversations.claim, name="claim"),
    path("conversations/<slug:session_id>/reply/", conversations.reply, name="reply"),
    path("conversations/<slug:session_id>/hand-back/", conversations.hand_back, name="hand_back"),
    path("conversations/<slug:session_id>/resolve/", conversations.resolve, name="resolve"),
    path("conversations/<slug:session_id>/reveal/", personal.reveal, name="reveal"),
    path("conversations/<slug:session_id>/personal/", personal.of_conversation, name="personal"),
    path("settings/privacy/customer/", personal.find, name="find_customer"),
    path("settings/privacy/export/", personal.export, name="export_customer"),
    path("settings/privacy/erase/", personal.erase, name="erase_customer"),
    path("approvals/", waits.show, {"section": "approvals"}, name="approvals"),
    path("approvals/<slug:wait_id>/", waits.show, {"section": "approvals"}, name="approvals"),
    path("unknown/", waits.show, {"section": "unknown"}, name="unknown"),
    path("unknown/<slug:wait_id>/", waits.show, {"section": "unknown"}, name="unknown"),
    path("waits/<slug:wait_id>/answer/", waits.answer, name="answer"),
    path("runs/", runs.index, name="runs"),
    path("runs/<slug:run_id>/", runs.show, name="run"),
    re_path(r"^runs/(?P<run_id>[\w-]+)/screenshots/(?P<seq>[0-9]{1,9})/$", runs.screenshot, name="screenshot"),
    path("runs/<slug:run_id>/<slug:action>/", runs.control, name="control"),
    path("settings/people/", people.show, name="people"),
    path("settings/people/invite/", people.invite, name="invite"),
    path("settings/people/invitations/<int:invitation_id>/revoke/", people.revoke_invitation, name="revoke_invitation"),
    path("settings/people/<int:member_id>/role/", people.change_role, name="change_role"),
    path("settings/people/<int:member_id>/may-reveal/", people.allow_reveal, name="allow_reveal"),
    path("settings/people/<int:member_id>/remove/", people.remove, name="remove_member"),
    path("settings/keys/", people.show_keys, name="keys"),
    path("settings/keys/new/", people.create_key, name="create_key"),
    path("settings/keys/<int:key_id>/revoke/", people.revoke_key, name="revoke_key"),
    path("settings/audit/", audit.show, name="audit"),
    path("settings/audit/export/", audit.export, name="audit_export"),
    path("settings/", include("constal.console.settings.urls")),
]
# allauth looks for these names outside any namespace.
allauth = [
    path("sign-in/", entrance.sign_in, name="account_login"),
    path("sign-in/code/", entrance.second_step, name="mfa_authenticate"),
    path("sign-in/<slug:provider_id>/callback/", entrance.from_provider, name="openid_connect_callback"),
]
sockets = [
    path("console/socket", StaffSocket.as_asgi()),
    path("console/socket/<slug:session_id>", StaffSocket.as_asgi()),
]
