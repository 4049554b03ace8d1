"""What only a browser shows: drafts, scrolling and focus under live updates."""

import pytest
from playwright.sync_api import expect

from approvals import actions
from tests.console.test_waits import publish


@pytest.fixture
def visit(browser, url, teammate):
    with browser.new_context(viewport={"width": 1360, "height": 600}) as context:
        context.add_cookies([{"name": "constal_session", "value": teammate.session.session_key, "url": url}])

        def opened(path):
            page = context.new_page()
            page.goto(f"{url}/console/{path}/")
            expect(page.locator("body")).to_have_attribute("data-connection", "live")
            return page

        yield opened


@pytest.fixture
def chat(desk):
    claimed = desk.handoff()
    actions.claim(desk.member("support"), claimed.session_id)
    return claimed


def test_an_update_keeps_the_draft_the_focus_and_the_scroll_position(visit, chat):
    for number in range(20):
        chat.say(f"Line {number}")
    page = visit(f"inbox/{chat.session_id}")
    log, reply, scroller = page.get_by_role("log"), page.get_by_label("Reply"), page.locator("[data-follow]")
    chat.say("Seen at once")
    expect(log.get_by_text("Seen at once")).to_be_in_viewport()
    reply.fill("Half a thought")
    scroller.evaluate("node => node.scrollTop = 120")
    chat.say("Arrives below")
    expect(log).to_contain_text("Arrives below")
    assert scroller.evaluate("node => node.scrollTop") == 120
    expect(reply).to_have_value("Half a thought")
    expect(reply).to_be_focused()


def test_a_draft_outlasts_a_hand_back_and_a_sign_out(visit, chat, desk, teammate):
    page = visit(f"inbox/{chat.session_id}")
    reply = page.get_by_label("Reply")
    reply.fill("Half a thought")
    actions.hand_back(desk.member("admin"), chat.session_id)
    expect(page.get_by_text("With the assistant")).to_be_visible()
    reply.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The assistant holds this conversation.")
    teammate.session.flush()
    desk.handoff("bob")
    expect(page.get_by_role("alert")).to_contain_text("You are signed out.")
    expect(reply).to_have_value("Half a thought")


def test_a_reply_whose_answer_was_lost_is_sent_again_only_once(visit, chat):
    page = visit(f"inbox/{chat.session_id}")
    page.route("**/reply/", lambda route: (route.fetch(), route.abort()), times=1)
    reply = page.get_by_label("Reply")
    reply.fill("Hello Ann")
    reply.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    reply.press("Enter")
    expect(reply).to_be_empty()
    assert [event["text"] for event in chat.events if event.get("role") == "staff"] == ["Hello Ann"]


def test_reject_sends_its_own_value_and_the_form_goes_away(visit, desk):
    run = desk.start(publish)
    page = visit(f"approvals/{run.waits[0]['id']}")
    page.get_by_label("Note").fill("Not yet")
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Rejected by Support")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    assert run.finish().output is False
