"""What holds for every form."""

import pytest

from approvals import changes
from constal.tenants.actions import add_member, ensure_tenant
from runs import deploying
from tests.console.conftest import client_of
from tests.console.settings.site import ROOT, Page

SUPPORT = "deployments/support/"
LARGE = f"{SUPPORT}policy/rules/large-refund/"
OTHERS = ("?remove", "export/", "people/", "keys/", "audit/")


def every_page(member):
    pages, left = {}, [ROOT]
    while left:
        if (address := left.pop()) not in pages:
            pages[address] = page = Page.open(member, address)
            assert page.status == 200, address
            left += [link for link in page.links if link.startswith(ROOT) and not link.endswith(OTHERS)]
    return pages


def test_saving_any_form_as_it_was_opened_changes_nothing_and_every_control_has_a_label(ada, tenant):
    changes.edit(ada, ["deployments", "support", "tools", "refund", "empty"], " Two\nlines ")
    changes.edit(ada, ["resources", "shop", "operations", "refund.create", "same_request"], [])
    before, saved = deploying.latest(tenant), 0
    for address, page in every_page(ada).items():
        unlabelled = "[not(@type='hidden' or @aria-label or parent::label or @id=//label/@for)]"
        assert not page.main.xpath(f"(.//input | .//select | .//textarea){unlabelled}"), address
        if "Save" in page.buttons and "+" not in address:
            assert "Nothing differs" in page.save().text, address
            saved += 1
    assert (deploying.latest(tenant), saved) == (before, 30)


def test_an_auditor_reads_every_part_and_changes_none(ada, staff):
    auditor = staff("Aud", "auditor")
    pages = every_page(auditor)
    assert ROOT + LARGE in pages
    assert {button for page in pages.values() for button in page.buttons} <= {"Copy"}
    actions = ["second-admin/", "switches/support/stop/", "credentials/shop-api/revoke/", "resources/shop/test/"]
    assert {client_of(auditor).post(ROOT + path).status_code for path in [LARGE, "import/", *actions]} == {403}


@pytest.mark.parametrize("role", ["approver", "support"])
def test_other_roles_are_refused(ada, staff, role):
    client = client_of(staff("Sam", role))
    assert {client.get(ROOT + path).status_code for path in ("", "export/", LARGE, "revisions/")} == {403}
    assert client.post(ROOT + LARGE).status_code == 403
    assert ROOT not in client.get("/console/").text


def test_another_tenants_admin_finds_nothing_and_cannot_send_this_ones_form(ada, tenant):
    other = add_member(ensure_tenant(f"{tenant}-b").id, f"otto@{tenant}.example", "Otto", "admin", None)
    change = deploying.latest(tenant).pk
    assert {Page.open(other, path).status for path in (LARGE, f"revisions/{change}/", f"{SUPPORT}tools/")} == {404}
    assert client_of(other).post(ROOT + LARGE, {"opened": change, "seen": change}).status_code == 404
    page = Page.open(ada)
    page.client = client_of(other)
    assert page.press("Require a second admin").status == 403


def test_saving_keeps_what_the_form_does_not_show(ada, live):
    path = ["resources", "shop", "operations", "refund.create"]
    changes.edit(ada, [*path, "route", "names"], {"reason": "why"})
    changes.edit(ada, [*path, "description"], "The service's words.")
    before = live().resources["shop"].operations["refund.create"]
    Page.open(ada, "/".join(path) + "/").save({"Idempotency header": "", "Effect class": "non-idempotent"})
    wanted = {"effect": "non-idempotent", "route": before.route | {"idempotency_header": None}}
    assert live().resources["shop"].operations["refund.create"] == before.model_copy(update=wanted)


def test_a_refusal_names_its_place_and_cause_and_keeps_what_was_typed(ada, live):
    before, typed = live(), {"When": "args.amont > 1", "Reason": "<b>Big</b>", "Note for the history": "Try"}
    page = Page.open(ada, LARGE).fill(typed | {"Deadline": "7", "shop.ticket.create (idempotent)": True}).press("Save")
    assert page.status == 422
    assert 'deployments.support.policy.rules.large-refund: there is no argument named "amont"' in page.text
    assert {label: page.control(label).value.strip() for label in typed} == typed
    assert page.control("Deadline").value == "7"
    assert page.control("shop.ticket.create (idempotent)").checked
    assert live() == before


@pytest.mark.parametrize(
    ("path", "typed", "cause"),
    [
        (LARGE, {"Deadline": "NaN"}, "Enter a number"),
        (LARGE, {"Deadline": "1e400"}, "digits"),
        (LARGE, {"Deadline": "-1"}, "timeout: Input should be greater than 0"),
        (LARGE, {"When": " "}, "required"),
        ("queues/+/", {"Name": "two words"}, "Start with a letter"),
        ("queues/+/", {"Name": "q", "Backlog": "1.5"}, "backlog: Input should be a valid integer"),
        ("queues/+/", {"Name": "q", "Backlog": "1e20"}, "backlog: Input should be less than"),
        ("deployments/+/", {"Name": "support"}, "already a deployment"),
        ("resources/shop/operations/order.get/", {"Result schema": '{"type": '}, "not valid JSON"),
        ("resources/shop/operations/order.get/", {"Result schema": "[" * 9999}, "not valid JSON"),
        ("resources/shop/operations/order.get/", {"Result schema": "[1]"}, "order.get.output"),
        ("resources/shop/operations/order.get/", {"Argument": "customer", "Claim": "email"}, "Two rows are for"),
        ("resources/shop/operations/order.get/", {"Argument": "email"}, "Row 2 has no claim"),
    ],
)
def test_bad_input_is_refused_with_its_cause(ada, live, path, typed, cause):
    before = live()
    page = Page.open(ada, path).fill(typed).press("Save")
    assert page.status in (409, 422)
    assert cause in page.text
    assert live() == before


def test_an_older_form_keeps_a_colleagues_change_to_another_field(ada, staff, live):
    older = Page.open(ada, LARGE)
    Page.open(staff("Bo"), LARGE).save({"Role": "admin"})
    older.save({"Reason": "Large."})
    rules = live().deployments["support"].policy.rules
    assert (rules[2].name, rules[2].role, rules[2].reason) == ("large-refund", "admin", "Large.")


def test_an_older_form_replaces_a_colleagues_change_to_the_same_field_only_after_a_warning(ada, staff, live):
    older, bo = Page.open(ada, LARGE), staff("Bo")
    Page.open(bo, LARGE).save({"Reason": "Bo's.", "Role": "admin"})
    warned = older.fill({"Reason": "Ada's."}).press("Save")
    assert (warned.status, live().deployments["support"].policy.rules[2].reason) == (409, "Bo's.")
    assert "“Reason” has been changed" in warned.text
    warned.save()
    rule = live().deployments["support"].policy.rules[2]
    assert (rule.reason, rule.role) == ("Ada's.", "admin")


def test_an_older_page_neither_restores_a_removed_part_nor_removes_a_changed_one(ada, staff, live):
    form, removal, bo = Page.open(ada, LARGE), Page.open(ada, LARGE).follow("Remove"), staff("Bo")
    Page.open(bo, LARGE).save({"Role": "admin"})
    assert "has changed since" in removal.press("Remove").text
    Page.open(bo, LARGE).follow("Remove").press("Remove")
    refused = form.fill({"Reason": "Mine"}).press("Save")
    assert "has been removed" in refused.text
    assert refused.control("Reason").value == "Mine"
    assert len(live().deployments["support"].policy.rules) == 3


def test_what_is_in_use_cannot_be_removed(ada):
    page = Page.open(ada, "resources/shop/").follow("Remove").press("Remove")
    assert 'deployments.support.bindings.shop: there is no resource named "shop"' in page.text
