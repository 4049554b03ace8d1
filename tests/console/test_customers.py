"""Exporting and erasing, from the console and the management API."""

import pytest

from approvals import learning
from constal.tenants import keys
from constal.tenants.models import ApiKey, AuditEntry
from tests.console import marked
from tests.console.conftest import HTMX, client_of, words
from tests.console.marked import API_LISTS, CUSTOMER, LISTS, MARKERS, PICTURE, leaked, pages_of, post, routes_of

FIND, EXPORT, ERASE = (f"/console/settings/privacy/{name}/" for name in ("customer", "export", "erase"))


@pytest.fixture
def shop(harness):
    return marked.Shop(harness)


@pytest.fixture
def admin(shop):
    return client_of(shop.member("admin"))


def test_an_export_is_one_customers_and_is_redacted_unless_a_reason_is_given(shop, admin):
    chats = [shop.handoff(shop.refund(5)), shop.refund(marked.LOST)]
    for number in range(12):
        chats[0].say(f"{'Still waiting. ' * 7}zq@marker.example {marked.PHONE} {number}")
    shop.h.chat("bob").say("Bob's own words")
    redacted = admin.post(EXPORT, {"customer": CUSTOMER})
    assert leaked(redacted) == set() and "zq@" not in redacted.text and "WITHHELD" not in redacted.text
    assert [session["id"] for session in redacted.json()["sessions"]] == [chat.session_id for chat in chats]
    assert admin.post(EXPORT, {"customer": CUSTOMER, "reveal": "on"}).status_code == 422
    whole = post(shop.api(), "/customers/export", customer=CUSTOMER, reveal=True, reason="Their own request")
    assert leaked(whole) == {*MARKERS, PICTURE} and "Bob" not in whole.text
    log = admin.get("/console/settings/audit/")
    assert leaked(log) == set() and words(log).count("Their own request") == 2
    assert "customer.exported unredacted" in words(log)
    assert leaked(admin.get(pages_of(chats[0])[0])) == set()


def test_erasing_leaves_every_page_and_route_working_and_empty_of_them(shop, admin):
    chats = [shop.refund(400), shop.refund(marked.LOST), shop.handoff()]
    shop.h.chat("bob").say("Bob's own words")
    api = shop.api(customers=[CUSTOMER, "bob", "c*"])
    pages, routes = ([each for chat in chats for each in find(chat)] for find in (pages_of, routes_of))
    admin.post(f"{pages[0]}reveal/", {"reason": "A complaint"})
    admin.get("/console/conversations/")
    assert chats[1].session_id in learning.remembered()

    assert "has 3 conversations" in words(admin.post(FIND, {"customer": CUSTOMER}))
    assert "Nothing was erased" in words(admin.post(ERASE, {"customer": CUSTOMER}), 422)
    told = words(admin.post(ERASE, {"customer": CUSTOMER, "confirmed": "on"}, follow=True))
    assert "Conversations and cases: 3" in told and "Writes whose outcome is unknown: 1" in told

    assert not {chat.session_id for chat in chats} & set(learning.remembered())
    assert [key.customers for key in ApiKey.of(shop.tenant)] == [["bob", "c*"]]
    assert {admin.get(page).status_code for page in pages} == {api.get(route).status_code for route in routes} == {404}
    assert admin.get(pages[0], headers=HTMX)["HX-Refresh"] == "true"
    listed = [*map(admin.get, [*LISTS, "/console/settings/audit/"]), *map(api.get, [*API_LISTS, "/api/v1/audit"])]
    assert not any(map(leaked, listed)) and not any("A complaint" in each.text for each in listed)
    assert "Nobody is waiting" in words(listed[0]) and "own words" in words(listed[4])
    assert post(api, "/configuration/preview", manifest={}).status_code == 200
    entries = AuditEntry.of(shop.tenant)
    assert entries.filter(action="customer.erased").count() == 1 and CUSTOMER not in str(list(entries.values()))


def test_from_a_conversation_an_admin_erases_it_alone_or_its_customer(shop, admin):
    visitor, first, second, third = shop.chat(None), shop.chat(), shop.chat(), shop.chat()
    pages = [pages_of(chat)[0] for chat in (visitor, first, second, third)]
    assert leaked(admin.get(f"{pages[1]}personal/")) == set() and "stands alone" in words(
        admin.get(f"{pages[0]}personal/")
    )
    for chat, extent, left in [(visitor, "", 3), (first, "conversation", 2), (second, "customer", 0)]:
        admin.post(ERASE, {"session": chat.session_id, "extent": extent, "confirmed": "on"})
        assert [admin.get(page).status_code for page in pages] == [404] * (4 - left) + [200] * left


def test_only_an_admin_exports_or_erases_and_a_key_only_its_own_customers(shop, admin, outsider):
    chat, approver = shop.chat(), client_of(shop.member("approver"))
    for page in (FIND, EXPORT, ERASE):
        form = {"customer": CUSTOMER, "confirmed": "on"}
        assert [client.post(page, form).status_code for client in (approver, outsider)] == [403, 404]
        assert admin.post(page, form | {"customer": CUSTOMER.upper()}).status_code == 404
    unscoped = shop.api(set(keys.SCOPES) - {"personal:read", "personal:write"})
    refused = [unscoped, shop.api(role="approver"), shop.api(customers=["bob"])]
    for action in ("export", "erase"):
        assert [post(api, f"/customers/{action}", customer=CUSTOMER).status_code for api in refused] == [403] * 3
        assert [post(api, f"/sessions/{chat.session_id}/{action}").status_code for api in refused] == [403, 403, 404]
    erased = post(shop.api(), f"/sessions/{chat.session_id}/erase")
    assert erased.json() == {"sessions": 1, "runs_stopped": 0, "writes_unknown": 0}
