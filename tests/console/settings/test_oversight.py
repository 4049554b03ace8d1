"""How the approval page and a run's timeline show what governing adds."""

import base64
import re

from approvals import changes, switches
from channels_app.actions import answer
from constal import agent
from constal.sdk.adapter import Done
from constal.testing import Fake, calls
from tests.console.conftest import buttons, client_of, reveal, words
from tests.console.desk import POLICY

JPEG = b"\xff\xd8\xff a picture \xff\xd9"


def test_an_escalated_approval_is_marked_and_heads_the_queue(desk, owner):
    small, large = POLICY["rules"]
    desk.refund(300, "bob")
    desk.harness.deploy(policy=POLICY | {"rules": [small, large | {"escalate_after": 60}]})
    chat = desk.refund(400)
    first = chat.waits[0]["id"]
    desk.harness.advance(61)
    queue = words(owner.get("/console/approvals/"))
    assert queue.count("Ann Lee") == queue.count("Escalated") == 1
    assert queue.index("Escalated") < queue.index("Ann Lee") < queue.index("Bob Lee")
    assert "so it was escalated" in words(owner.get(f"/console/approvals/{first}/"))


def test_an_approval_shows_its_card_text_and_is_closed_by_a_changed_request(desk, owner):
    changes.edit(desk.member(), ["deployments", "test", "tools", "refund", "card"], {"text": "Back: {args.amount:USD}"})
    changes.edit(desk.member(), ["resources", "shop", "operations", "refund.create", "same_request"], [])
    chat = desk.refund(400)
    address = f"/console/approvals/{chat.waits[0]['id']}/"
    assert "Back: $400.00" in words(owner.get(address))
    desk.harness.model.lines.append(calls("refund", amount=500))
    chat.say("Make it 500")
    answer(chat.session, chat.waits[-1]["id"], {"approved": True})
    desk.harness.settle()
    assert "A later request replaced this one" in words(owner.get(address))
    assert "approval_closed" not in words(owner.get(f"/console/conversations/{chat.session_id}/")).lower()


def test_nobody_is_offered_buttons_on_their_own_request(desk, owner):
    wait = desk.refund(400, desk.member("admin").user.email).waits[0]["id"]
    own, colleagues = (c.get(f"/console/approvals/{wait}/") for c in (owner, client_of(desk.member("approver"))))
    assert "your own request" in words(own)
    assert ("Approve" in buttons(own), "Approve" in buttons(colleagues)) == (False, True)


def test_a_stopped_run_is_listed_and_says_why(desk, owner):
    @agent(id="idle", version="1")
    async def idle(request, ctx):
        return 1

    switches.stop(desk.tenant, desk.member(), "test")
    run = desk.start(idle)
    assert "?status=stopped" in owner.get("/console/runs/").text
    assert "An admin has stopped this agent" in words(owner.get(f"/console/runs/{run.id}/"))


def test_evidence_is_shown_and_its_screenshot_is_served_once_revealed(harness, outsider):
    @agent(id="looker", version="1")
    async def looker(request, ctx):
        await ctx.invoke(ctx.resources.site, "look", {})
        await ctx.invoke(ctx.resources.site, "click", {})

    site, encoded = Fake(), base64.b64encode(JPEG).decode()
    for name, effect in (("look", "read-only"), ("click", "non-idempotent")):
        site.operation(name, effect=effect)(lambda call: Done({}, {"url": "/thanks", "screenshot": encoded}))
    h = harness(
        looker, resources={"site": site}, policy={"rules": [{"name": "a", "operations": ["*"], "then": "allow"}]}
    )
    client, run = client_of(h.member()), h.start(looker)
    address = f"/console/runs/{run.id}/"
    assert "/screenshots/" not in client.get(address).text
    reveal(client, run)
    page = client.get(address)
    assert encoded not in page.text
    assert words(page).count('Evidence {"url": "/thanks"}') >= 2
    images = re.findall(r'<img src="(/console/runs/[^"]+)"', page.text)
    assert {(r["Content-Type"], r.content) for r in map(client.get, images)} == {("image/jpeg", JPEG)}
    assert outsider.get(images[0]).status_code == client.get(f"{address}screenshots/999/").status_code == 404
