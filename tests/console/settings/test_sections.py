import httpx2
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from approvals import changes
from constal.catalog import credentials
from tests.adapters import test_mcp
from tests.adapters.test_mcp import crm  # noqa: F401
from tests.console.settings.site import Page

SECRET = "hunter2-very-secret"


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ({}, {}),
        ({"Kind": "basic", "Username": "kim", "Header": "Ignored"}, {"kind": "basic", "username": "kim"}),
        ({"Kind": "header", "Header": "X-Key"}, {"kind": "header", "header": "X-Key"}),
        (
            {"Kind": "oauth", "Token address": "https://id.example/t", "Client id": "c", "Scopes": "a\nb"},
            {"kind": "oauth", "token_url": "https://id.example/t", "client_id": "c", "scopes": ("a", "b")},
        ),
    ],
)
def test_each_kind_of_credential_is_stored(staff, tenant, live, typed, stored):
    Page.open(staff("Ada"), "credentials/+/").save({"Name": "key", "Secret": SECRET} | typed)
    assert live().credentials["key"].model_dump(exclude_defaults=True) == stored
    assert credentials.read(tenant, "key") == SECRET


def test_a_secret_is_rotated_and_revoked_and_never_shown(ada, tenant):
    def opened():
        return Page.open(ada, "credentials/shop-api/")

    pages = [opened().fill({"New secret": SECRET, "Kind": "basic"}).press("Save")]
    pages.append(opened().fill({"New secret": SECRET, "Kind": "header", "Header": "a b"}).press("Save"))
    assert [page.status for page in pages] == [422, 422]
    assert all("Type the secret again" in page.text for page in pages)
    pages += [opened().save({"New secret": SECRET}), opened(), Page.open(ada, "revisions/").follow("Revision 2")]
    assert credentials.read(tenant, "shop-api") == SECRET
    assert "Note Edit credentials.shop-api Secrets set shop-api" in pages[-1].text
    assert "Unset or revoked" in opened().press("Revoke").text
    assert credentials.read(tenant, "shop-api") is None
    pages.append(opened().fill({"New secret": SECRET}).press("Save"))
    assert "that secret was revoked" in pages[-1].text
    assert not any(SECRET in page.response.text for page in pages)


@pytest.mark.parametrize(
    ("tile", "typed", "stored"),
    [
        ("Model", {"Model": "ollama:qwen3", "Temperature": "0"}, {"model": "ollama:qwen3", "temperature": 0}),
        ("Local model", {}, {}),
        ("Knowledge base", {"Knowledge base": "help"}, {"base": "help"}),
        ("Browser", {"Sites": "https://shop.example"}, {"origins": ["https://shop.example"]}),
    ],
)
def test_each_kind_of_resource_is_added(staff, live, tile, typed, stored):
    Page.open(staff("Ada"), "resources/").follow(tile).save({"Name": "it"} | typed)
    assert live().resources["it"].settings == stored


def test_a_browser_gets_a_sign_in_form_and_a_task_of_its_own(ada, live):
    site = "https://shop.example"
    typed = {"Name": "web", "Sites": site, "Sign-in page": f"{site}/in", "Name of the button": "Go"}
    page = Page.open(ada, "resources/+/?kind=browser").save(typed | {"Signed in when the page says": "Hello"})
    task = {"Name": "suggest", "Action": "submit", "Page": f"{site}/ideas", "Field": "Idea", "From argument": "idea"}
    task |= {"Press": "Send", "Done when the page says": "Thanks", "Arguments schema": '{"properties": {"idea": {}}}'}
    page.follow("Add an operation").save(task)
    web = live().resources["web"]
    assert web.settings["sign_in"] == {"url": f"{site}/in", "control": "Go", "expect_text": "Hello"}
    assert web.operations["suggest"].route["fields"] == {"Idea": "idea"}


def test_an_api_is_described_by_hand_and_tested(ada, live, shop_url):
    typed = {"Name": "api", "Address": shop_url, "Credential": "shop-api", "Path to test": "/slots"}
    page = Page.open(ada, "resources/").follow("API by hand").save(typed).press("Test connection")
    assert "The connection failed" in page.text
    page = page.save({"Allow a private address": True}).press("Test connection")
    assert "The connection works" in page.text
    find = {"Name": "refund/find", "Method": "GET", "Path": "/refunds", "Effect class": "read-only"}
    page = page.follow("Add an operation").save(find | {"Arguments schema": '{"properties": {"key": {}}}'})
    make = {"Name": "refund", "Method": "POST", "Path": "/refunds", "Arguments schema": '{"properties": {"id": {}}}'}
    page = page.follow("Add an operation").save(make)
    assert "1 unclassified" in page.text
    assert page.follow("refund/find").control("Path").value == "/refunds"
    reconciled = {"Reconciliation lookup": "refund/find", "The lookup's key argument": "key", "Settles within": "2"}
    page.follow("refund").save(reconciled | {"Effect class": "reconcilable", "id": True, "Success": "result.ok"})
    refund = live().resources["api"].operations["refund"]
    assert refund.reconcile.model_dump() == {"operation": "refund/find", "key_argument": "key", "settles_within": 120}
    assert (refund.same_request, refund.success) == (("id",), "result.ok")
    Page.open(ada, "resources/api/operations/refund/").save({"Effect class": "idempotent", "Key lifetime": "2"})
    refund = live().resources["api"].operations["refund"]
    assert (refund.reconcile, refund.key_lifetime) == (None, 2 * 86400)


def test_an_openapi_file_is_refused_whole_or_imported_and_does_not_take_a_used_name(ada, live, shop_url):
    def sent(name, content):
        page = Page.open(ada, "resources/").follow("API from OpenAPI").fill({"Name": name, "Address": shop_url})
        return page.press("Import", document=SimpleUploadedFile("api.json", content))

    document = httpx2.get(f"{shop_url}/openapi.json", trust_env=False).content
    refused = sent("api", document[:500])
    assert (refused.status, refused.control("Address").value) == (422, shop_url)
    assert "The OpenAPI document" in refused.text
    assert "already a resource" in sent("shop", document).text
    assert "api" not in live().resources
    page = sent("api", document)
    assert "3 unclassified" in page.text
    again = page.follow("Update from OpenAPI").press("Import", document=SimpleUploadedFile("api.json", document))
    assert "Nothing differs" in again.text


def test_an_mcp_servers_tools_are_discovered_unclassified(staff, live, crm):  # noqa: F811
    admin, typed = staff("Ada"), {"Name": "crm", "Address": crm.settings["url"], "Allow a private address": True}
    changes.edit(admin, ["credentials", "key"], {"kind": "header", "header": "X-Api-Key"}, {"key": test_mcp.SECRET})
    page = Page.open(admin, "resources/").follow("MCP server").fill(typed).press("Discover tools")
    assert "did not accept our credential" in page.text
    page = page.fill({"Credential": "key"}).press("Discover tools")
    found = live().resources["crm"].operations
    assert f"{len(found)} unclassified" in page.text
    name, pinned = next(iter(found.items()))
    page.follow(name).save({"Effect class": "read-only"})
    assert live().resources["crm"].operations[name] == pinned.model_copy(update={"effect": "read-only"})


def test_a_tool_gets_its_result_fields_card_and_choices(ada, live):
    typed = {"Name": "status", "Description": "Status.", "Examples": "One\n\nTwo", "status": True}
    typed |= {"Other fields": "items.name, id", "Label": "Items", "Text": "{order.summary}"}
    typed |= {"Argument": "order_id", "Read": "shop.order.list", "Value field": "id", "Option text": "{id}"}
    Page.open(ada, "deployments/support/tools/+/?operation=shop.order.get").save(typed)
    assert live().deployments["support"].tools["status"].model_dump(exclude_defaults=True) == {
        "operation": "shop.order.get",
        "description": "Status.",
        "examples": ("One", "Two"),
        "fields": ("status", "items.name", "id"),
        "card": {"fields": {"Items": "{order.summary}"}},
        "choices": {"order_id": {"operation": "shop.order.list", "value": "id", "label": "{id}"}},
    }


def test_a_scoped_binding_shows_who_gets_what(ada):
    changes.edit(ada, ["credentials", "acme"], {}, {"acme": "key"})
    rule = {"Condition": "principal.claims.seats > 5", "Resource": "shop"}
    binding = "deployments/support/bindings/shop/"
    Page.open(ada, binding).save(rule | {"Scope": "customer"})
    entry = {"Customer": "Acme & Co/1", "Resource": "shop", "Credential": "acme"}
    page = Page.open(ada, binding).follow("Add an entry").save(entry)
    assert not any("Acme" in link for link in page.links)
    assert "two entries" in page.follow("Add an entry").fill(entry).press("Save").text

    def gets(typed):
        return Page.open(ada, "deployments/support/callers/").fill(typed).press("Show what they get").text

    assert "http/shop acme The customer's entry" in gets({"Customer": "Acme & Co/1"})
    assert "http/shop shop-api Rule 1" in gets({"Customer": "b", "Claim": "seats", "Value": "9", "Type": "number"})
    assert "not of the type" in gets({"Customer": "b", "Claim": "seats", "Value": "many", "Type": "number"})
    assert "Nothing matches this caller. Tools offered: none" in gets({})
    page.follow("Acme").follow("Remove").press("Remove")
    assert "Not available" in gets({"Customer": "Acme & Co/1"})


def test_a_queue_a_lookup_and_an_escalating_limit_are_added(ada, live):
    Page.open(ada, "queues/+/").save({"Name": "slow", "Runs at once": "2"})
    Page.open(ada, "deployments/support/").save({"Queue": "slow", "Cost": "0.5", "Instructions": "One.\nTwo."})
    policy = Page.open(ada, "deployments/support/policy/")
    policy.follow("Add a lookup").save({"Name": "orders", "Read": "shop.order.list"})
    limit = {"Name": "calls", "Patterns, such as shop.*": "shop.call.*", "Most for each customer": "0"}
    limit |= {"Past the limit": "ask_staff", "Escalate after": "4", "Unit of escalate after": "hours"}
    assert "to admin after 4 hours" in policy.follow("Add a limit").save(limit).text
    spec = live().deployments["support"]
    assert (spec.queue, spec.limits.cost, spec.instructions) == ("slow", 0.5, "One.\nTwo.")
    assert (live().queues["slow"].concurrency, list(spec.policy.lookups)) == (2, ["order", "orders"])
    assert (spec.policy.limits[1].operations, spec.policy.limits[1].max) == (("shop.call.*",), 0)


def test_a_channel_gives_its_tag_and_takes_public_keys_and_drops_them(ada, tenant, live):
    page = Page.open(ada, f"channels/{tenant}/")
    assert f'<script src="http://localhost/widget.js" data-channel="{tenant}" defer></script>' in page.text
    keys = {"JWKS address": "https://id.example/keys", "Issuer": "id", "Audience": "chat"}
    page = page.fill(keys | {"Audience": ""}).press("Save")
    assert "jwks.audience: Field required" in page.text
    page = page.save(keys | {"Previous signing secret": "shop-api", "Customer claim": "org"})
    channel = live().channels[tenant]
    assert (channel.jwks.issuer, channel.previous_identity_credential, channel.customer_claim) == (
        "id",
        "shop-api",
        "org",
    )
    page.save(dict.fromkeys(keys, ""))
    assert live().channels[tenant].jwks is None
