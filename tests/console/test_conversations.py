import html
import re

from constal import Context, agent
from constal.testing import calls
from runs import queries
from tests.console.conftest import HTMX, buttons, client_of, label, reveal, words


def address(chat, action=""):
    return f"/console/conversations/{chat.session_id}/{action and action + '/'}"


def staff_replies(chat):
    return [event["text"] for event in chat.events if event.get("role") == "staff"]


def test_the_inbox_lists_open_handoffs_by_waiting_time(desk, owner, teammate):
    first = desk.handoff("ann")
    desk.harness.advance(600)
    second, other = desk.handoff("bob"), desk.chat("Hello", customer="cy")
    teammate.post(address(first, "claim"))
    inbox = words(owner.get("/console/"))
    assert re.search(f"{label(first)} 10 min Wants a person .* Support .* {label(second)} <1 min .* Unclaimed", inbox)
    assert label(other) not in inbox
    assert label(other) in words(owner.get("/console/conversations/"))


def test_a_conversation_shows_its_cards_receipts_and_context(desk, teammate):
    chat = desk.refund(20)
    desk.harness.model.lines += [calls("refund", amount=400), calls("handoff", cause="Upset", summary="Tent leaks.")]
    chat.say("And 400 more")
    chat.approve()
    chat.say("And the tent?")
    teammate.post(address(chat, "claim"))
    page = words(teammate.get(address(chat)))
    assert "Refund Confirmed Amount $20.00 Done: Refund" in page
    for text in ("needs approval from our team", "Ann Lee Verified", "Upset", "Tent leaks.", "Refund Approval"):
        assert text in page
    assert "And 400 more Suspended" in page


def test_a_visitor_is_marked_as_not_verified(desk, teammate):
    assert "Not verified" in words(teammate.get(address(desk.chat("Hello", customer=None))))


def test_staff_claim_reply_once_and_hand_back(desk, teammate):
    chat = desk.handoff()
    assert "Claim" in buttons(teammate.get(address(chat)))
    assert teammate.post(address(chat, "claim")).status_code == 302
    for _ in range(2):
        sent = teammate.post(address(chat, "reply"), {"event_id": "e1", "text": "Hi\r\nAnn"}, headers=HTMX)
        assert (sent.status_code, sent["HX-Trigger"]) == (204, "changed")
    assert staff_replies(chat) == ["Hi\nAnn"]
    teammate.post(address(chat, "hand-back"))
    assert "Nobody is waiting" in words(teammate.get("/console/"))
    chat.say("Thanks")
    assert chat.replies == ["Noted."]


def test_a_refused_reply_says_why_and_gives_the_draft_back(desk, owner, teammate):
    chat, draft = desk.handoff(), {"event_id": "e1", "text": "My careful answer"}
    teammate.post(address(chat, "claim"))
    refusal = "Support has claimed this conversation."
    assert f"{refusal} What you typed My careful answer" in words(owner.post(address(chat, "reply"), draft), 409)
    assert words(owner.post(address(chat, "reply"), draft, headers=HTMX), 409) == refusal
    for bad in ({"text": " "}, {"text": "a\0b"}, {"text": "a" * 4001}, {"event_id": ""}):
        assert teammate.post(address(chat, "reply"), draft | bad).status_code == 422
    assert staff_replies(chat) == []


def test_text_stays_text_and_only_web_addresses_are_links(harness):
    odd = "<img src=x> \0 \ud800"

    @agent(id="odd", version="1")
    async def reply(message: str, ctx: Context) -> None:
        await ctx.commit({"kind": odd, "text": odd, "items": odd})
        urls = ["javascript:void(0)", "https://shop.example/help"]
        cited = [{"number": number, "title": odd, "url": url} for number, url in enumerate(urls, 1)]
        await ctx.reply(odd, citations=cited)
        await ctx.handoff(odd, summary=odd)

    h = harness(reply)
    chat = h.chat("ann", claims={"name": odd})
    chat.say("<img src=x>")
    client = client_of(h.member())
    assert "<img src=x>" not in client.get(address(chat)).text
    reveal(client, chat)
    for page in (address(chat), "/console/", "/console/runs/", f"/console/runs/{chat.runs[0].id}/"):
        response = client.get(page)
        assert "<img src=x> \ufffd \ufffd" in words(response)
        assert "<img src=x>" not in response.text
        assert 'href="javascript' not in response.text
    assert 'href="https://shop.example/help"' in client.get(address(chat)).text


def test_pages_of_a_list_hold_each_conversation_once(desk, owner, monkeypatch):
    monkeypatch.setattr(queries, "PAGE", 2)
    made = [desk.handoff().session_id for _ in range(5)]
    for path, expected in (("/console/", made), ("/console/conversations/", made[::-1])):
        seen, following = [], [""]
        while following:
            page = owner.get(path + html.unescape(following[0])).text
            seen += re.findall(r'id="item-(\w+)"', page)
            following = re.findall(r'href="([^"]+)" rel="next"', page)
        assert seen == expected


def test_a_long_thread_opens_at_its_end_and_links_to_the_rest(desk, owner, monkeypatch):
    monkeypatch.setattr(queries, "ENTRIES", 2)
    chat = desk.handoff()
    for number in range(6):
        chat.say(f"Line {number}")
    reveal(owner, chat)
    latest, earliest = (words(owner.get(address(chat) + query)) for query in ("", "?from=0"))
    assert "Show earlier" in latest and "Line 4" in latest and "Line 0" not in latest
    assert "Show later" in earliest and "Line 0" in earliest and "Line 4" not in earliest
