"""The whole product in a real browser: a customer chats, confirms a refund and reaches a person."""

import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.processes import Demo

expect.set_options(timeout=20_000)


class Tab:
    """A browser of one person's own, which keeps what went wrong in it and what its sockets received."""

    def __init__(self, browser, url):
        self.page = browser.new_context(viewport={"width": 1360, "height": 850}).new_page()
        self.faults, self.frames = [], []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self._logged)
        self.page.on("websocket", lambda socket: socket.on("framereceived", self._received))
        self.page.goto(url)

    def _logged(self, message):
        # The server is killed on purpose, so connections do fail.
        if message.type == "error" and not re.search("net::ERR_|WebSocket|htmx:(sendError|afterRequest)", message.text):
            self.faults.append(message.text)

    def _received(self, frame):
        self.frames.append(json.loads(frame))


class Shopper(Tab):
    def __init__(self, browser, demo, name=None):
        super().__init__(browser, demo.details["shop_url"])
        if name:
            self.page.get_by_role("button", name=f"Sign in as {name}").click()
            expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()
        self.page.get_by_role("button", name="Open chat").click()
        self.chat = self.page.frame_locator('iframe[title="Support chat"]')
        self.log = self.chat.get_by_role("log", name="Conversation")
        self.input = self.chat.get_by_role("textbox", name="Message")
        self.answers = self.log.locator(".message.assistant")
        expect(self.input).to_be_focused()

    def say(self, text):
        self.input.fill(text)
        self.input.press("Enter")
        expect(self.log.locator(".message.customer").last).to_have_text(text)

    def ask(self, text):
        before = self.answers.count()
        self.say(text)
        expect(self.answers).to_have_count(before + 1)
        return self.answers.last

    def card(self, title, button):
        """The card that still has this button."""
        cards = self.log.get_by_role("group", name=title, exact=True)
        return cards.filter(has=self.chat.get_by_role("button", name=button)).last

    def press(self, title, button):
        self.card(title, button).get_by_role("button", name=button).click()

    def receipts(self, title):
        return self.log.get_by_role("group", name=f"Done: {title}")


class Staff(Tab):
    def __init__(self, browser, demo, role):
        super().__init__(browser, f"{demo.url}/console/")
        self.page.get_by_label("Email").fill(demo.staff(role)["email"])
        self.page.get_by_label("Password").fill(demo.staff(role)["password"])
        self.press("Sign in")
        expect(self.page.locator("body")).to_have_attribute("data-connection", "live")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()


def expect_all(locator, *texts):
    for text in texts:
        expect(locator).to_contain_text(text)


def refunds(demo):
    return sorted((refund["order_id"], refund["amount"]) for refund in demo.shop("/refunds"))


def a_cited_answer_streams_in(maya):
    answer = maya.ask("What is your return policy?")
    expect(answer).to_contain_text("30 days")
    expect(answer.get_by_role("link").first).to_have_attribute("href", re.compile("/help/returns"))
    kinds = [frame.get("role", frame["type"]) for frame in maya.frames]
    assert kinds[: kinds.index("assistant")].count("draft") > 1


def only_ones_own_orders_are_read(maya, visitor):
    expect(maya.ask("Where is my order?")).to_contain_text("A-1001")
    expect(maya.ask("Where is order A-1004?")).to_contain_text("can't find that on your account")
    expect(visitor.ask("Where is order A-1001?")).to_contain_text("sign in")
    expect(visitor.log).not_to_contain_text("642")


def a_refund_needs_the_button_and_happens_once(maya, demo):
    maya.say("Refund $20 on order A-1001 because the lantern arrived scratched")
    card = maya.card("Refund an order", "Confirm")
    expect_all(card, "A-1001", "$20.00", "scratched")
    maya.ask("yes")
    assert refunds(demo) == []
    card.get_by_role("button", name="Confirm").dblclick()
    expect(maya.receipts("Refund an order")).to_contain_text("We refunded $20.00 on order A-1001")
    assert refunds(demo) == [("A-1001", 20)]


def a_ticket_is_filed(maya, demo):
    maya.say("I want to file a ticket")
    form = maya.card("File a ticket", "Continue")
    form.get_by_label("Subject").fill("Broken zipper")
    form.get_by_label("Details").fill("The tent's door will not close.")
    maya.press("File a ticket", "Continue")
    maya.press("File a ticket", "Confirm")
    expect(maya.receipts("File a ticket")).to_be_visible()
    assert [(ticket["customer"], ticket["subject"]) for ticket in demo.shop("/tickets")] == [("maya", "Broken zipper")]


def a_call_is_booked(maya, demo):
    maya.say("Book a call")
    form = maya.card("Book a call", "Continue")
    form.get_by_label("Time").select_option(index=1)
    form.get_by_label("Topic").fill("Choosing a stove")
    maya.press("Book a call", "Continue")
    maya.press("Book a call", "Confirm")
    expect(maya.receipts("Book a call")).to_be_visible()
    assert [(call["customer"], call["topic"]) for call in demo.shop("/calls")] == [("maya", "Choosing a stove")]


def a_large_refund_waits_for_staff_through_a_crash(maya, approver, demo):
    approver.follow("Approvals")
    maya.say("Refund $400 on order A-1001 because the tent leaks")
    maya.press("Refund an order", "Confirm")
    expect(maya.log).to_contain_text("needs approval from our team")
    approver.follow("Refund an order")
    expect_all(approver.page.get_by_role("main"), "$400.00", "large-refund", "Maya Okafor", "delivered")
    approver.page.get_by_label("Note").fill("The photos show the leak.")

    demo.kill()
    expect(approver.page.get_by_text("Reconnecting")).to_be_visible()
    demo.start()
    demo.wait_until_ready()
    assert refunds(demo) == [("A-1001", 20)]

    approver.press("Approve")
    expect_all(approver.page.get_by_role("main"), "Approved by Paul Approver", "The photos show the leak.")
    expect(maya.receipts("Refund an order")).to_have_count(2)
    expect(maya.receipts("Refund an order").last).to_contain_text("$400.00")
    assert refunds(demo) == [("A-1001", 20), ("A-1001", 400)]


def a_handoff_appears_live(maya, support):
    expect(support.page.get_by_text("Nobody is waiting")).to_be_visible()
    maya.say("I want to talk to a person")
    # Sooner than the page's slow poll, so the socket brought it.
    support.page.get_by_role("link", name="Unclaimed").click(timeout=8000)
    expect(support.page.get_by_role("log")).to_contain_text("Order [ORDER_1]")
    expect(support.page.get_by_role("main")).not_to_contain_text(re.compile("Maya|Okafor|A-1001|642"))
    support.press("Claim")
    expect_all(support.page.get_by_role("region", name="Handoff"), "asked for a person", "We refunded $400.00")
    expect_all(support.page.get_by_role("region", name="Facts"), "Retrieved", "Order A-1001")
    expect(support.page.get_by_role("region", name="Customer")).to_contain_text("Maya Okafor")


def staff_reply_while_the_agent_is_silent(maya, support):
    answered, reply = maya.answers.count(), support.page.get_by_role("textbox", name="Reply")
    expect(maya.log).to_contain_text("Sam Support has joined")
    reply.fill("Hello Maya, how can I help?")
    maya.say("Can I still return the stove?")
    expect(support.page.get_by_role("log")).to_contain_text("Can I still return the stove?")
    reply.press("Enter")
    expect(maya.log.locator(".message.staff")).to_contain_text("Hello Maya, how can I help?")
    expect(reply).to_be_empty()
    support.press("Hand back")
    expect(maya.log).to_contain_text("back to the assistant")
    expect(support.page.get_by_text("Nobody is waiting")).to_be_visible()
    expect(support.page.get_by_role("main")).not_to_contain_text("Okafor")
    assert maya.answers.count() == answered
    expect(maya.ask("How long does shipping take?").get_by_role("link").first).to_be_visible()


def the_journal_tells_what_happened(support):
    journal = support.page.get_by_role("list", name="Journal")
    support.page.get_by_role("region", name="Runs").get_by_role("link", name=re.compile("^Refund")).first.click()
    for text in ("Model round", "Tools offered", "crn:constal:shop:http/shop", "large-refund", "approver@example.com"):
        expect(journal.get_by_text(text, exact=True).first).to_be_visible()
    steps = ["Policy decision: ask staff", "Wait: approval", "Answer: approved", "Intent recorded", "Outcome: done"]
    expect(journal.get_by_role("heading")).to_contain_text([*steps, "Call: shop.refund.create", "End: completed"])
    support.follow("Runs")
    support.follow("Where is my order?")
    expect(journal.get_by_role("heading")).to_contain_text(["Call: shop.order.list", "Commit"])


@pytest.mark.timeout(400)
def test_a_customer_chats_confirms_a_refund_and_reaches_a_person(browser, tmp_path):
    with closing(Demo(tmp_path)) as demo:
        maya, visitor = Shopper(browser, demo, "Maya Okafor"), Shopper(browser, demo)
        a_cited_answer_streams_in(maya)
        only_ones_own_orders_are_read(maya, visitor)
        a_refund_needs_the_button_and_happens_once(maya, demo)
        a_ticket_is_filed(maya, demo)
        a_call_is_booked(maya, demo)
        approver = Staff(browser, demo, "approver")
        a_large_refund_waits_for_staff_through_a_crash(maya, approver, demo)
        support = Staff(browser, demo, "support")
        a_handoff_appears_live(maya, support)
        staff_reply_while_the_agent_is_silent(maya, support)
        the_journal_tells_what_happened(support)

        assert refunds(demo) == [("A-1001", 20), ("A-1001", 400)]
        assert [fault for tab in (maya, visitor, approver, support) for fault in tab.faults] == []
        assert "Traceback" not in demo.log
