from django.core.files.uploadedfile import SimpleUploadedFile

from approvals import changes
from constal.catalog import credentials, stops
from constal.tenants.actions import add_member
from runs import deploying
from tests.console.conftest import HTMX, client_of
from tests.console.settings.site import ROOT, Page

LARGE = "deployments/test/policy/rules/large-refund/"
BANNER = "Your change is waiting for another admin"


def test_a_preview_lists_the_decisions_that_would_change_and_saves_nothing(desk):
    desk.refund(20), desk.refund(60, "bob")
    before = deploying.latest(desk.tenant)
    page = Page.open(desk.member(), LARGE).fill({"When": "args.amount > 50"}).press("Preview")
    assert "1 of 2 past decisions would change" in page.text
    assert "Ask the customer small Ask staff approver large-refund" in page.text
    removal = Page.open(desk.member(), "deployments/test/policy/rules/small/?remove").press("Preview")
    assert "2 of 2 past decisions would change" in removal.text
    assert (deploying.latest(desk.tenant), desk.refunds) == (before, [20, 60])
    page.save()
    assert deploying.current(desk.tenant).deployments["test"].policy.rules[1].when == "args.amount > 50"


def test_a_second_admin_sees_the_diff_the_secrets_names_and_the_preview_and_approves(desk):
    desk.refund(60)
    author, reviewer = desk.member(), add_member(desk.tenant, f"bo@{desk.tenant}.example", "Bo", "admin", None)
    Page.open(author).press("Require a second admin")
    Page.open(author, "credentials/+/").save({"Name": "key", "Secret": "hunter2"})
    page = Page.open(author, LARGE).save({"When": "args.amount > 50", "Note for the history": "Stricter"})
    assert BANNER in page.text and "args.amount > 50" in page.text
    Page.open(author, "queues/+/").save({"Name": "slow"})
    assert Page.open(author).follow("See the change").buttons == ["Withdraw"]
    theirs = Page.open(reviewer, "deployments/test/policy/")
    assert BANNER not in theirs.text and "args.amount > 50" not in theirs.text
    assert credentials.read(desk.tenant, "key") is None
    review = Page.open(reviewer, "revisions/").follow("Review")
    for shown in ('+when = "args.amount > 50"', "Secrets set key", "1 of 1 past decision would change"):
        assert shown in review.text
    assert "hunter2" not in review.response.text
    assert "Approved by Bo" in review.press("Approve").text
    assert "no longer waiting" in review.press("Reject").text
    assert "Revision 3 Live Stricter Admin Bo" in Page.open(author, "revisions/").text
    assert credentials.read(desk.tenant, "key") == "hunter2"


def test_a_change_that_is_rejected_or_withdrawn_never_goes_live(ada, staff, live):
    Page.open(ada).press("Require a second admin")
    Page.open(ada).press("Turn off review").follow("See the change").press("Withdraw")
    Page.open(ada, "queues/+/").save({"Name": "slow"})
    Page.open(staff("Bo"), "revisions/").follow("Review").press("Reject")
    history = Page.open(ada, "revisions/").text
    assert "Rejected Ada Bo" in history and "Withdrawn Ada" in history and BANNER not in history
    assert (live().second_admin, live().queues) == (True, {})


def test_a_rollback_undoes_no_more_than_it_showed(ada, live):
    first = live()
    changes.edit(ada, ["queues", "slow"], {})
    page = Page.open(ada, "revisions/").follow("Revision 1").follow("Roll back")
    assert "-[queues.slow]" in page.text
    changes.edit(ada, ["queues", "late"], {})
    page = page.press("Roll back")
    assert (page.status, len(live().queues)) == (409, 2)
    assert "-[queues.late]" in page.text
    assert "Roll back to revision 1." in page.press("Roll back").text
    assert live() == first


def test_switches_act_at_once_even_under_review(ada, tenant):
    page = Page.open(ada).press("Require a second admin").press("Stop refund").press("Stop the agent of support")
    assert "In support, the refund tool is stopped. By Ada" in page.text
    assert stops.of(tenant, "support") == {"*", "refund", "shop.refund.create"}
    assert "is stopped" not in page.press("Restart refund").press("Restart the agent of support").text
    assert not stops.of(tenant, "support")


def test_an_export_is_imported_again_and_a_bad_file_is_refused(ada, live, monkeypatch, tenant):
    def applied(content, **typed):
        return Page.open(ada, "import/").fill(typed).press("Apply", file=SimpleUploadedFile("mine.toml", content))

    first, exported = live(), client_of(ada).get(f"{ROOT}export/").content
    assert b"api-key" not in exported
    monkeypatch.setenv("SERVERS_OWN", "not for tenants")
    applied(b'\xef\xbb\xbf[credentials.x]\r\nenv = "SERVERS_OWN"\r\n')
    assert "x" in live().credentials and credentials.read(tenant, "x") is None
    assert "mine.toml: queues.q.rate: Input should be greater than 0" in applied(b"[queues.q]\nrate = 0").text
    assert "save it as UTF-8" in applied("[queues.q]".encode("utf-16")).text
    applied(exported, **{"Remove what the file does not name": True})
    assert live() == first


def test_the_shells_refresh_does_not_take_a_waiting_message(ada):
    client = client_of(ada)
    client.post(f"{ROOT}second-admin/", {"required": "yes"})
    assert 'id="sections"' in client.get(ROOT, headers=HTMX).text
    assert "Revision 2 is live." in client.get(ROOT).text
