import re

import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test.utils import CaptureQueriesContext

from constal.tenants.actions import add_member
from constal.tenants.models import User
from runs.models import Session
from tests.console.conftest import HTMX, client_of, label, words
from tests.console.desk import LOST

LISTS = [f"/console/{name}" for name in ("", "conversations/", "approvals/", "unknown/", "runs/")]


def addresses(desk):
    """The pages of single records, and the actions on them."""
    chat, large, lost = desk.handoff(), desk.refund(400), desk.refund(LOST)
    session, wait, run = chat.session_id, large.waits[0]["id"], large.runs[0].id
    pages = [f"inbox/{session}", f"conversations/{session}", f"approvals/{wait}", f"runs/{run}"]
    pages.append(f"unknown/{lost.waits[0]['id']}")
    actions = [f"conversations/{session}/{name}" for name in ("claim", "reply", "hand-back")]
    actions += [f"waits/{wait}/answer", *(f"runs/{run}/{n}" for n in ("pause", "resume", "cancel", "retry", "move"))]
    return [[f"/console/{address}/" for address in group] for group in (pages, actions)]


ANYTHING = {"event_id": "1", "text": "Hi", "version": "2", "answer.approved": "true"}


def test_staff_sign_in_whatever_the_case_of_their_email_and_sign_out(tenant):
    add_member(tenant, f"kim@{tenant}.example", "Kim", "support", "a long password")
    client, email = client_of(), f"Kim@{tenant}.EXAMPLE"
    assert "do not match" in words(client.post("/console/sign-in/", {"login": email, "password": "wrong"}))
    assert "Enter your email" in words(client.post("/console/sign-in/", {"login": "\0", "password": ""}))
    right = {"login": email, "password": "a long password", "next": "//elsewhere.example"}
    assert client.post("/console/sign-in/", right).url == "/console/"
    assert "Kim" in words(client.get("/console/"))
    client.post("/console/sign-out/")
    assert client.get("/console/").status_code == 302


def test_nothing_is_shown_or_done_without_signing_in(desk):
    pages, actions = addresses(desk)
    for address in LISTS + pages:
        assert client_of().get(address).url == f"/console/sign-in/?next={address}"
        assert client_of().get(address, headers=HTMX).status_code == 401
    assert {client_of().post(address, ANYTHING).status_code for address in actions} == {401}


def test_an_outsider_finds_nothing(desk, outsider):
    pages, actions = addresses(desk)
    assert not any("item-" in outsider.get(address).text for address in LISTS)
    assert {outsider.get(address).status_code for address in pages} == {404}
    assert {outsider.post(address, ANYTHING).status_code for address in actions} == {404}


def test_an_auditor_reads_uncached_pages_and_changes_nothing(desk, auditor):
    pages, actions = addresses(desk)
    for address in LISTS + pages:
        response = auditor.get(address)
        assert re.search("Customer [A-Z0-9]{4}", words(response)) and "Ann Lee" not in words(response)
        assert "no-store" in response["Cache-Control"]
        assert "hx-post" not in response.text
    assert {auditor.post(address, ANYTHING).status_code for address in actions} == {403}


def test_an_action_needs_a_post_with_its_csrf_token(desk):
    client = client_of(desk.member(), enforce_csrf_checks=True)
    claim = f"/console/conversations/{desk.handoff().session_id}/claim/"
    assert client.get(claim).status_code == 405
    assert "This form has expired" in words(client.post(claim), 403)


def test_a_user_on_no_staff_is_told_so(tenant):
    client = client_of()
    client.force_login(User.objects.create(email=f"nobody@{tenant}.example"))
    assert "not on any organisation's staff" in words(client.get("/console/"), 403)


@pytest.mark.parametrize("query", ["after=%00", "status=a%20b", f"session={'a' * 99}"])
def test_a_malformed_address_is_not_found(owner, query):
    assert owner.get(f"/console/runs/?{query}").status_code == 404


def test_error_pages_need_no_sign_in():
    assert "nothing at this address" in words(client_of().get("/nowhere"), 404)
    assert "CONSTAL_HOSTS" in words(client_of().get("/console/", HTTP_HOST="unknown.example"), 400)
    assert "Something went wrong" in render_to_string("500.html")


def test_a_damaged_conversation_does_not_hide_the_others(desk, owner):
    damaged, whole = desk.handoff("bob"), desk.handoff("ann")
    Session.of(desk.tenant).filter(id=damaged.session_id).update(wrapped_key=bytes(60))
    for address in ("/console/", "/console/conversations/", "/console/runs/"):
        assert label(whole) in words(owner.get(address))
    assert "damaged" in words(owner.get(f"/console/inbox/{damaged.session_id}/"), 409)


def test_a_page_makes_no_more_queries_as_records_grow(desk, owner):
    def count(address):
        owner.get(address)  # The first look also reads each session's history, to redact it.
        with CaptureQueriesContext(connection) as queries:
            assert owner.get(address).status_code == 200
        return len(queries)

    chat = desk.refund(20)
    everything = [*LISTS, *addresses(desk)[0], f"/console/conversations/{chat.session_id}/"]
    before = [count(address) for address in everything]
    for name in ("bob", "cy", "di"):
        owner.post(f"/console/conversations/{desk.handoff(name).session_id}/claim/")
        desk.refund(400, name), desk.refund(LOST, name), chat.say(name)
    assert [count(address) for address in everything] == before
