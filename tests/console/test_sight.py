"""Who sees what, on each page and route, by marker values."""

import asyncio
import re

import pytest

from approvals import actions, changes, learning
from constal import agent
from constal.catalog.manifest import Manifest
from constal.lib import clock
from constal.operations.preview import preview
from constal.tenants import keys
from constal.tenants.models import AuditEntry
from runs import deploying
from runs.models import JournalEntry
from tests.console import marked
from tests.console.conftest import client_of, reveal, words
from tests.console.marked import API_LISTS, LISTS, MARKERS, PICTURE, leaked, pages_of, post, routes_of

WITHOUT_DECIDING = set(keys.SCOPES) - {"approvals:write"}


@pytest.fixture
def shop(harness):
    return marked.Shop(harness)


def thread(client, chat):
    return client.get(f"/console/conversations/{chat.session_id}/")


def screenshot(chat):
    run = chat.runs[1]
    return f"/console/runs/{run.id}/screenshots/{next(e.seq for e in run.journal if 'evidence' in e.data)}/"


def test_no_page_or_route_shows_a_marker_by_default(shop):
    chats = [shop.refund(400), shop.refund(marked.LOST), shop.handoff(shop.refund(5))]
    support, api = client_of(shop.member("support")), shop.api(WITHOUT_DECIDING)
    shown = {page: support.get(page) for page in [*LISTS, *(page for chat in chats for page in pages_of(chat))]}
    shown |= {route: api.get(route) for route in [*API_LISTS, *(route for chat in chats for route in routes_of(chat))]}
    assert len(shown) > 40
    assert {address: leaked(response) for address, response in shown.items() if leaked(response)} == {}
    assert [address for address, response in shown.items() if "[WITHHELD]" in response.text] == []
    page = words(thread(client_of(shop.member("admin")), chats[2]))
    assert "[NAME_1] of [DETAIL_1] here, on [PHONE_1]" in page and "[BADGE_1]. Any news of [ORDER_1]?" in page


def test_a_failed_runs_input_steps_error_and_traceback_are_redacted(shop):
    @agent(id="careless", version="1")
    async def careless(request: dict, ctx) -> int:
        await ctx.step(f"greet {request['full_name']}", lambda token: asyncio.sleep(0, {"street": "9 Plinthy Row"}))
        await ctx.commit({"note": "Sent to 9 Plinthy Row", "email": request["email"]})
        return int(request["full_name"])

    run = shop.h.start(careless, {"full_name": "Zorvath Quellin", "email": "zq@marker.example"})
    assert "Zorvath" in run.error
    auditor, api = client_of(shop.member("auditor")), shop.api()
    for page in ("runs/", f"runs/{run.id}/", f"conversations/{run.session_id}/"):
        assert leaked(auditor.get(f"/console/{page}")) == set()
    assert "greet [NAME_1]" in api.get(f"/api/v1/runs/{run.id}/journal").text
    assert "'[NAME_1]'" in api.get(f"/api/v1/runs/{run.id}").json()["error"]


def test_placeholders_are_the_same_in_a_fresh_process_and_as_a_conversation_grows(shop):
    chat, support = shop.chat(), client_of(shop.member("support"))

    def messages():
        return re.findall(r'<p class="text" dir="auto">(.*?)</p>\s*</div>\s*<small><bdi>', thread(support, chat).text)

    before = messages()
    chat.say("Write to other@marker.example, or zq@marker.example, about QX-48213")
    grown = messages()
    assert len(before) == 4 and grown[:4] == before and grown[4] == "Write to [EMAIL_2], or [EMAIL_1], about [ORDER_1]"
    learning._cache.clear()
    assert grown[4] in words(support.get(f"/console/runs/{chat.runs[-1].id}/"))
    assert messages() == grown


def test_the_holder_sees_that_conversation_while_they_hold_it(shop):
    held, other, holder = shop.handoff(shop.refund(5)), shop.handoff(), shop.member("support")
    actions.claim(holder, held.session_id)
    client = client_of(holder)
    assert leaked(thread(client, held)) >= {"zorvath", "48213", "glorp", "7946"}
    assert all(leaked(client.get(f"/console/runs/{run.id}/")) == set() for run in other.runs)
    assert leaked(thread(client_of(shop.member("admin")), held)) == set()
    assert client.get(screenshot(held)).status_code == 403
    actions.hand_back(holder, held.session_id)
    assert leaked(thread(client, held)) == set()


@pytest.mark.parametrize(
    ("amount", "answer"), [(400, {"approved": False}), (marked.LOST, {"happened": False, "evidence": "Not for Krell"})]
)
def test_whoever_may_decide_sees_that_call_while_it_is_open(shop, amount, answer):
    chat, approver, api = shop.refund(amount), client_of(shop.member("approver")), shop.api()
    (*others, page), route = pages_of(chat), routes_of(chat)[-1]
    assert leaked(approver.get(page)) >= {"zorvath", "48213", "glorp", "wombat" if amount == 400 else "glorp"}
    assert "glorp" in leaked(api.get(route))
    assert all(leaked(approver.get(other)) == set() for other in others)
    chat.answer(answer)
    assert leaked(approver.get(page)) == leaked(api.get(route)) == set()


def test_a_reveal_needs_permission_and_a_reason_and_lasts_15_minutes_for_one_session(shop):
    chat, other, member = shop.refund(5), shop.chat(), shop.member("support")
    support, admin = client_of(member), client_of(shop.member("admin"))
    permission = f"/console/settings/people/{member.pk}/may-reveal/"
    assert reveal(support, chat).status_code == support.post(permission, {"allowed": "yes"}).status_code == 403
    admin.post(permission, {"allowed": "yes"})
    assert [reveal(support, chat, bad).status_code for bad in (" ", "x" * 501, "a\0b")] == [422] * 3
    assert reveal(support, chat, "Zorvath complained").status_code == 302
    assert set().union(*(leaked(support.get(page)) for page in pages_of(chat))) == set(MARKERS)
    assert support.get(screenshot(chat)).content == b"a picture of Zorvath"
    assert leaked(support.get(pages_of(other)[1])) == leaked(thread(admin, chat)) == set()

    log = client_of(shop.member("auditor")).get("/console/settings/audit/")
    assert "conversation.revealed [NAME_1] complained" in words(log) and "member.reveal_allowed" in words(log)
    assert "complained" not in str(list(AuditEntry.of(shop.tenant).values()))

    admin.post(permission, {"allowed": "no"})
    assert leaked(thread(support, chat)) == set()
    admin.post(permission, {"allowed": "yes"})
    clock.advance(14 * 60)
    assert leaked(thread(support, chat))
    clock.advance(61)
    assert leaked(thread(support, chat)) == set() and support.get(screenshot(chat)).status_code == 403


def test_a_key_reveals_with_its_scope_and_within_its_customers(shop):
    chat, api = shop.chat(), shop.api(["runs:read", "personal:read", "audit:read"], customers=["cust-*"])
    path, journal = f"/sessions/{chat.session_id}/reveal", routes_of(chat)[-1]
    assert post(shop.api(["runs:read"]), path, reason="A check").status_code == 403
    assert post(shop.api(customers=["bob"]), path, reason="A check").status_code == 404
    assert leaked(api.get(journal)) == set()
    assert post(api, path, reason="A check").status_code == 200
    assert leaked(api.get(journal)) >= {"wombat", PICTURE} and leaked(shop.api().get(journal)) == set()

    def reason(client):
        return client.get("/api/v1/audit?action=conversation").json()["items"][0]["reason"]

    assert (reason(api), reason(shop.api(customers=["bob"]))) == ("A check", None)


def test_a_key_gives_the_permission_only_if_it_has_it(shop):
    def allow(client):
        path = f"/api/v1/people/{shop.member('support').pk}/may-reveal"
        return client.put(path, {"allowed": True}, "application/json")

    assert allow(shop.api(set(keys.SCOPES) - {"personal:read"})).status_code == 403
    assert allow(shop.api()).json()["may_reveal"] is True


def test_what_cannot_be_read_in_one_look_is_withheld_until_it_has_been(shop, monkeypatch):
    chat, support = shop.chat(), client_of(shop.member("support"))
    monkeypatch.setattr(learning, "ENTRIES", 2)
    looks = [support.get("/console/runs/") for _ in range(12)]
    assert "[WITHHELD]" in looks[0].text and not any(map(leaked, looks))
    assert "[WITHHELD]" not in looks[-1].text + thread(support, chat).text


def test_a_session_with_a_damaged_result_is_withheld(shop):
    chat = shop.chat()
    JournalEntry.of(shop.tenant).filter(kind="call").update(sealed=b"x" * 40)
    page = thread(client_of(shop.member("support")), chat)
    assert leaked(page) == set() and "[WITHHELD]" in page.text


def test_the_policy_preview_quotes_no_argument(shop):
    shop.refund(5)
    manifest = deploying.current(shop.tenant).model_dump()
    narrow = {
        "type": "object",
        "properties": {"amount": {"type": "number"}, "reason": {"type": "string", "maxLength": 3}},
    }
    manifest["resources"]["shop"]["operations"]["refund.create"]["input"] = narrow
    report = preview(shop.member(), Manifest(**manifest))
    assert report.changed == 1 and "glorp" not in str(report)


def test_retention_and_patterns_are_set_on_the_privacy_page(shop):
    chat, admin, page = shop.h.chat(), client_of(shop.member("admin")), "/console/settings/privacy/"
    chat.say("It is the frobnic one")
    assert "frobnic" in thread(admin, chat).text

    def save(pattern, days="30"):
        opened = re.search(r'name="opened" value="(\d+)"', admin.get(page).text)[1]
        return admin.post(page, {"opened": opened, "retention_days": days, "patterns": ["model", pattern]})

    assert "RE2 syntax" in words(save("(?=frob)"), 422) and save("frob[a-z]+", "0").status_code == 422
    assert save("frob[a-z]+").status_code == 302
    privacy = changes.working(shop.tenant, shop.member()).privacy
    assert (privacy.retention_days, privacy.patterns) == (30, {"model": "frob[a-z]+"})
    assert "It is the [MODEL_1] one" in thread(admin, chat).text
