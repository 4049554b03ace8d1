import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from approvals import changes
from tests.console.settings.site import Page

ASSISTANT = "deployments/support/assistant/"


def test_the_assistants_settings_topics_and_routes_are_forms(ada, live):
    changes.edit(ada, ["deployments", "support", "bindings", "backup"], {"resource": "model"})
    page = Page.open(ada, ASSISTANT)
    values = {"Level": "faq", "Hold every reply": True, "backup": True, "Wait for fragments": "0", "Time to claim": "2"}
    page = page.save(values | {"When it is raised": "hold"})
    page = page.follow("Add a topic").save(
        {"Name": "bulk", "Example phrases": "Trade prices?\nIn bulk", "Queue": "sales"}
    )
    route = page.follow("Add a route").fill({"Name": "claims", "Description": "Warranty claims"}).press("Save")
    assert (route.status, "exactly one of" in route.text) == (422, True)
    page = route.save({"Instructions": "Handle claims.", "refund": True})
    assert "Hand off to sales" in page.text and "does not run the triage agent" in page.text
    assert live().deployments["support"].assistant.model_dump(mode="json", exclude_defaults=True) == {
        "level": "faq",
        "hold_replies": True,
        "fallbacks": ["backup"],
        "fragment_seconds": 0,
        "claim_seconds": 120,
        "topics": {
            "account-closure": {"then": "hold"},
            "bulk": {"examples": ["Trade prices?", "In bulk"], "queue": "sales"},
        },
        "routes": {"claims": {"description": "Warranty claims", "instructions": "Handle claims.", "tools": ["refund"]}},
    }
    page.follow("bulk").follow("Remove").press("Remove")
    assert list(live().deployments["support"].assistant.topics) == ["account-closure"]
    assert page.fill({"Wait for fragments": "11"}).press("Save").status == 422
    assert Page.open(ada, f"{ASSISTANT}?remove").status == 404


def csv(content):
    return {"settings.examples.file": SimpleUploadedFile("examples.csv", content)}


def test_a_classifier_takes_typed_examples_and_a_csv_file(ada, live):
    page = Page.open(ada, "resources/").follow("Classifier")
    assert page.main.xpath(".//form[@enctype='multipart/form-data']//input[@type='file']")
    page.fill({"Name": "router", "Examples": "Where is it? -> orders\n\nA -> B fails -> faults"})
    page = page.press("Save", **csv(b"\xef\xbb\xbftext;destination\r\nWhere is it?;orders\r\nIt is late;orders\r\n"))
    examples = {"orders": ["Where is it?", "It is late"], "faults": ["A -> B fails"]}
    assert live().resources["router"].settings == {"examples": examples}
    assert "Nothing differs" in page.save().text


@pytest.mark.parametrize(
    ("typed", "file", "fault"),
    [
        ("Hi -> a\nLost", {}, "Line 2 needs"),
        ("Hi -> a", csv(b"a,b"), "examples.csv: The file needs"),
        ("", {}, "required"),
    ],
)
def test_bad_examples_are_refused_and_what_was_typed_is_kept(ada, typed, file, fault):
    page = Page.open(ada, "resources/+/?kind=classifier").fill({"Name": "r", "Examples": typed}).press("Save", **file)
    assert (page.status, fault in page.text, page.control("Examples").value.split()) == (422, True, typed.split())


def test_a_case_reference_and_handing_off_on_a_denial_are_fields(ada, live):
    Page.open(ada, "resources/shop/operations/refund.create/").save({"Case reference": "R-{id}"})
    assert live().resources["shop"].operations["refund.create"].reference == "R-{id}"
    policy = "deployments/support/policy/"
    Page.open(ada, f"{policy}rules/large-refund/").save({"Then": "deny", "Hand off on a denial": True})
    limit = {"Name": "cap", "Patterns, such as shop.*": "shop.refund.create", "Most for each customer": "3"}
    Page.open(ada, f"{policy}limits/+/").save(limit | {"Hand off on a denial": False})
    saved = live().deployments["support"].policy
    handoffs = {ruling.name: ruling.handoff for ruling in (*saved.rules, *saved.limits)}
    assert (handoffs["large-refund"], handoffs["cap"]) == (True, False)
