import pytest

from approvals import actions, queries
from constal.lib.errors import Conflict, Forbidden, NotFound
from constal.tenants.actions import add_member
from constal.tenants.models import AuditEntry
from constal.testing import calls
from tests.console.desk import LOST, Desk
from tests.threads import at_once


@pytest.fixture
def desk(harness):
    return Desk(harness)


def winner(results):
    assert sorted(type(result).__name__ for result in results) == ["Conflict", "NoneType"]
    return results.index(None)


def test_two_claims_at_once_have_one_winner(desk):
    chat, members = desk.handoff(), [desk.member("admin"), desk.member("support")]
    won = winner(at_once(2, lambda n: actions.claim(members[n], chat.session_id)))
    assert queries.latest_handoff(chat.session).row.assignee == members[won]
    assert [event["status"] for event in chat.events if event["type"] == "handoff"] == ["waiting", "claimed"]


def test_two_approvals_at_once_have_one_winner_and_one_write(desk):
    wait, members = desk.refund(400).waits[0]["id"], [desk.member("admin"), desk.member("approver")]
    won = winner(at_once(2, lambda n: actions.answer(members[n], wait, {"approved": True})))
    desk.harness.settle()
    assert desk.refunds == [400]
    assert [entry.member for entry in AuditEntry.of(desk.tenant).filter(subject=wait)] == [members[won]]


def test_only_the_holder_replies_and_an_admin_can_also_hand_back(desk):
    session, holder = desk.handoff().session_id, desk.member("support")
    with pytest.raises(Conflict, match="Claim this conversation first"):
        actions.reply(holder, session, "1", "Hello")
    actions.claim(holder, session)
    with pytest.raises(Conflict, match="Support has claimed"):
        actions.hand_back(desk.member("approver"), session)
    actions.hand_back(desk.member("admin"), session)
    with pytest.raises(Conflict, match="The assistant holds"):
        actions.reply(holder, session, "1", "Hello")


def test_an_approval_needs_its_role_and_its_tenant(desk, tenant):
    wait = desk.refund(400).waits[0]["id"]
    with pytest.raises(Forbidden):
        actions.answer(desk.member("support"), wait, {"approved": True})
    with pytest.raises(NotFound):
        actions.answer(add_member(tenant, f"a@{tenant}.example", "Otto", "admin", None), wait, {"approved": True})
    assert desk.refunds == []


def test_staff_cannot_see_or_press_a_customers_card_as_their_own(desk):
    card = desk.chat("Refund 20", calls("refund", amount=20)).waits[0]["id"]
    assert queries.approvals(desk.tenant).items == []
    with pytest.raises(NotFound):
        actions.answer(desk.member("admin"), card, {"approved": True})


def test_each_queue_counts_only_what_is_open(desk):
    desk.handoff(), desk.refund(400, "bob"), desk.refund(LOST, "cy"), desk.refund(500, "di").reject()
    assert queries.counts(desk.tenant) == {"inbox": 1, "approvals": 1, "unknown": 1}
