import email
import email.policy
import json
import re
import socketserver
import threading

import pytest
from django.test import override_settings
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed

from constal.lib import environment
from constal.tenants import actions, keys, queries
from tests.console.conftest import HTMX, buttons, client_of, words
from tests.console.staff import PASSWORD, code, is_in, person, quick_hashes, sign_in, signed_in, stranger  # noqa: F401
from tests.console.test_socket import socket
from tests.servers import free_port

PEOPLE, KEYS = "/console/settings/people/", "/console/settings/keys/"
NEWCOMER = {"name": "Ola Berg", "password": "a password of my own"}


def invite(client, address, role="support"):
    return re.search(
        r"http://\S+#invitation_\w+", client.post(f"{PEOPLE}invite/", {"email": address, "role": role}).text
    )[0]


def opened(link, client=None):
    client = client or stranger()
    assert client.post("/console/join/open/", {"token": link}).url == "/console/join/"
    return client


def test_a_link_is_shown_once_and_works_once(tenant):
    admin = client_of(person(tenant))
    link = invite(admin, f" Ola@{tenant}.example ", "approver")
    page = admin.get(PEOPLE).text
    assert f"ola@{tenant}.example" in page and link not in page
    first, second = opened(link), opened(link)
    weak = first.post("/console/join/accept/", NEWCOMER | {"password": "short"})
    assert "at least 12" in words(weak, 422) and 'value="Ola Berg"' in weak.text
    assert "Ola Berg Approver" in words(first.post("/console/join/accept/", NEWCOMER, follow=True))
    assert "has been used" in words(second.post("/console/join/accept/", NEWCOMER), 404) and not is_in(second)


def test_an_invitation_cannot_take_over_an_account(tenant):
    kim = person(actions.ensure_tenant(f"{tenant}-b").id)
    admin = client_of(person(tenant))
    link = invite(admin, kim.user.email)
    holder = opened(link)
    assert "Sign in to accept" in words(holder.get("/console/join/"))
    assert "already has an account" in words(holder.post("/console/join/accept/", NEWCOMER), 409)
    assert "This invitation is for" in words(opened(link, admin).post("/console/join/accept/"), 403)
    assert not is_in(holder)
    sign_in(holder, kim)
    assert "Kim Support" in words(holder.post("/console/join/accept/", follow=True))


@pytest.fixture
def mailbox():
    received = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    body = b"".join(iter(self.rfile.readline, b".\r\n"))
                    received.append(email.message_from_bytes(body, policy=email.policy.default))
                self.wfile.write(b"250 ok\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server.server_address[1], received
        server.shutdown()


def test_an_invitation_is_emailed_and_a_mail_failure_loses_nothing(tenant, mailbox, monkeypatch):
    admin = client_of(person(tenant, name="Kim O'Neil"))

    def invite_through(port):
        monkeypatch.setenv("CONSTAL_SMTP_URL", f"smtp://127.0.0.1:{port}")
        monkeypatch.setenv("CONSTAL_MAIL_FROM", "constal@example.com")
        with override_settings(CONSTAL_MAIL=environment.mail_server()):
            page = words(admin.post(f"{PEOPLE}invite/", {"email": "ola@example.com", "role": "support"}))
        return page, re.search(r"http://\S+", page)[0]

    page, link = invite_through(mailbox[0])
    [message] = mailbox[1]
    assert "Emailed to" in page and message["To"] == "ola@example.com"
    assert link in message.get_content() and "Kim O'Neil has invited" in message.get_content()
    page, link = invite_through(free_port())
    assert "did not take it" in page and opened(link)


def test_only_an_admin_of_the_tenant_changes_people_and_keys(desk, outsider):
    admin, colleague = desk.member("admin"), desk.member("support")
    invitation, key = (
        actions.invite(admin, "ola@example.com", "support")[0],
        keys.create(admin, "CI", ["runs:read"], "auditor")[0],
    )
    on_records = [f"{PEOPLE}{colleague.pk}/role/", f"{PEOPLE}{colleague.pk}/remove/", f"{KEYS}{key.pk}/revoke/"]
    on_records.append(f"{PEOPLE}invitations/{invitation.pk}/revoke/")
    form = {"email": "x@example.com", "role": "admin", "name": "x", "scope": "runs:read"}
    for role in ("approver", "support", "auditor"):
        client = client_of(desk.member(role))
        assert {client.post(to, form).status_code for to in [*on_records, f"{PEOPLE}invite/", f"{KEYS}new/"]} == {403}
        for page in (client.get(PEOPLE), client.get(KEYS)):
            assert page.status_code == (200 if role == "auditor" else 403) and "hx-post" not in page.text
    assert {outsider.post(to, form).status_code for to in on_records} == {404}
    assert outsider.post(f"{PEOPLE}{10**30}/remove/").status_code == 404
    assert "ola@" not in outsider.get(PEOPLE).text and "No API keys" in words(outsider.get(KEYS))


def test_removal_ends_the_session_and_its_socket_and_frees_their_conversations(url, desk, owner, teammate):
    session = desk.handoff().session_id
    teammate.post(f"/console/conversations/{session}/claim/")
    with socket(url, teammate) as theirs:
        owner.post(f"{PEOPLE}{desk.member('support').pk}/remove/")
        with pytest.raises(ConnectionClosed, match="4401"):
            while True:
                theirs.recv(5)
    assert "not on any organisation" in words(teammate.get("/console/"), 403)
    assert "Claim" in buttons(client_of(desk.member("approver")).get(f"/console/inbox/{session}/"))


def test_a_demotion_holds_on_the_next_request_and_refreshes_open_pages(url, tenant):
    admin, other = client_of(person(tenant)), person(tenant)
    demoted = client_of(other)
    with socket(url, demoted) as theirs:
        admin.post(f"{PEOPLE}{other.pk}/role/", {"role": "support"})
        assert json.loads(theirs.recv(5)) == {"type": "changed"}
    assert demoted.get(PEOPLE, headers=HTMX).status_code == 403


def test_a_key_is_made_shown_once_and_revoked(tenant):
    admin = person(tenant)
    client = client_of(admin)
    form = {"name": "<b>CI</b>", "role": "support", "scope": ["runs:read", "runs:write"], "days": "30"}
    assert client.post(f"{KEYS}new/", form | {"days": "9" * 99}).status_code == 422
    secret = re.search(r"constal_\w{48}", client.post(f"{KEYS}new/", form | {"customers": "acme-*\r\n\r\n ann "}).text)[
        0
    ]
    key = keys.authenticate(secret)
    assert (key.scopes, key.role, key.customers) == (form["scope"], "support", ["acme-*", "ann"]) and key.expires_at
    page = client.get(KEYS).text
    assert secret not in page and "<b>CI" not in page
    client.post(f"{KEYS}{key.pk}/revoke/")
    assert [each.status for each in queries.keys(admin)] == ["revoked"]


def test_in_a_browser_a_newcomer_is_invited_joins_turns_on_two_step_and_is_removed(browser, url, tenant):
    problems = []

    def window():
        page = browser.new_context(base_url=url).new_page()
        page.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    def submit(page, button, **fields):
        for label, value in fields.items():
            page.get_by_label(label.replace("_", " ")).first.fill(value)
        page.get_by_role("button", name=button, exact=True).click()

    admin, ola, address = window(), window(), f"ola@{tenant}.example"
    admin.goto(PEOPLE)
    submit(admin, "Sign in", Email=person(tenant).user.email, Password=PASSWORD)
    expect(admin.get_by_role("heading", name="People")).to_be_visible()
    submit(admin, "Invite", Email=address)
    ola.goto(admin.locator("#made pre").inner_text())
    submit(ola, "Accept", Your_name="Ola Berg", Password=PASSWORD)
    ola.get_by_title("My account").click()
    ola.get_by_role("link", name="Set up").click()
    secret = ola.locator("#key").inner_text()
    submit(ola, "Turn on", Code_from_the_app=code(secret), Current_password=PASSWORD)
    expect(ola.locator(".codes li")).to_have_count(10)
    submit(ola, "Sign out")
    submit(ola, "Sign in", Email=address, Password=PASSWORD)
    submit(ola, "Sign in", Code=code(secret, 1))
    expect(ola.locator("body")).to_have_attribute("data-connection", "live")
    admin.reload()
    admin.get_by_role("row", name="Ola Berg").get_by_role("button", name="Remove").click()
    expect(ola.get_by_role("alert")).to_contain_text("not on any organisation")
    expect(admin.get_by_role("row", name="Ola Berg")).to_have_count(0)
    assert problems == []
