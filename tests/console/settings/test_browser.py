import httpx2
import pytest
from playwright.sync_api import expect

from runs import queues, registry
from runs.engine.executor import Executor
from tests.channels_app.conftest import SECRET, identity
from tests.console.conftest import client_of
from tests.servers import until


@pytest.fixture
def page(browser, url, staff):
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        session = client_of(staff("Ada")).session.session_key
        context.add_cookies([{"name": "constal_session", "value": session, "url": url}])
        opened, faults = context.new_page(), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        opened.goto(f"{url}/console/")
        yield opened
        assert not faults


def go(page, *links):
    for name in links:
        page.get_by_role("link", name=name).first.click()
        page.wait_for_load_state()


def fill(page, values):
    for label, value in values.items():
        control = page.get_by_label(label, exact=True).last
        if value is True:
            control.check()
        elif control.evaluate("node => node.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)


def save(page, values, button="Save"):
    fill(page, values)
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_text("Saved. Revision")).to_be_visible()


def test_an_admin_connects_an_api_by_forms_alone_and_a_confirmed_call_goes_through(page, url, tenant, shop_url):
    shop = httpx2.Client(base_url=shop_url, headers={"Authorization": "Bearer api-key"}, trust_env=False)
    go(page, "Settings", "Credentials", "Add a credential")
    expect(page.get_by_label("Username")).to_be_hidden()
    save(page, {"Name": "shop-api", "Secret": "api-key"})
    go(page, "Add a credential")
    save(page, {"Name": "identity", "Secret": SECRET})

    go(page, "Resources", "Local model")
    save(page, {"Name": "model"})
    go(page, "Resources", "API from OpenAPI")
    document = {"name": "openapi.json", "mimeType": "application/json", "buffer": shop.get("/openapi.json").content}
    page.get_by_label("OpenAPI file").set_input_files(document)
    save(
        page, {"Name": "shop", "Address": shop_url, "Allow a private address": True, "Credential": "shop-api"}, "Import"
    )
    go(page, "create_ticket")
    expect(page.get_by_label("Key lifetime", exact=True)).to_be_hidden()
    fill(page, {"Effect class": "idempotent", "Key lifetime": "2", "Claim": "customer"})
    page.get_by_label("Argument", exact=True).first.fill("customer")
    fill(page, {"Argument": "a mistake"})
    page.get_by_role("button", name="Remove this row").nth(1).click()
    save(page, {"Title": "File a ticket", "Receipt": "We filed ticket {id}."})
    expect(page.get_by_text("2 unclassified")).to_be_visible()

    go(page, "Deployments", "Add a deployment")
    save(page, {"Name": "support", "Instructions": "Be brief."})
    for name in ("model", "shop"):
        go(page, "Bindings", "Add a binding")
        page.get_by_label("Resource", exact=True).first.select_option(name)
        save(page, {"Name": name})
    go(page, "Tools")
    fill(page, {"Operation to make a tool from": "shop.create_ticket"})
    page.get_by_role("button", name="Make a tool").click()
    tool = {"Name": "ticket", "Description": "File a support ticket.", "Examples": "File a ticket\nOpen a ticket"}
    save(page, tool | {"Card text": "We will look into {args.subject}."})
    go(page, "Denied: no rule", "Add a rule")
    save(page, {"Name": "confirm", "shop.create_ticket (idempotent)": True, "Then": "ask_customer"})
    go(page, "Channels", "Add a channel")
    save(page, {"Name": tenant, "Deployment": "support", "Signing secret": "identity"})

    executor = Executor(registry.configured(), queues.Scope(tenant))
    executor.start()
    try:
        with httpx2.Client(base_url=f"{url}/api/v1", trust_env=False) as api:
            receipt = file_a_ticket(api, tenant, before_confirming=lambda: shop.get("/tickets").json() == [])
    finally:
        executor.stop(grace=0)
    [ticket] = shop.get("/tickets").json()
    assert (ticket["customer"], ticket["subject"]) == ("maya", "Zipper")
    assert receipt["text"] == f"We filed ticket {ticket['id']}."


def file_a_ticket(api, channel, before_confirming):
    opened = api.post(f"/channels/{channel}/conversations", headers={"Authorization": f"Bearer {identity('maya')}"})
    api.headers["Authorization"], path = f"Bearer {opened.json()['token']}", f"/conversations/{opened.json()['id']}"

    def awaited(kind):
        return until(lambda: [each for each in api.get(f"{path}/events").json()["events"] if each["type"] == kind])[0]

    api.post(f"{path}/messages", json={"event_id": "1", "text": "File a ticket"})
    api.post(f"{path}/waits/{awaited('form')['wait']}", json={"subject": "Zipper", "details": "It sticks."})
    card = awaited("confirmation")
    assert card["text"] == "We will look into Zipper."
    assert before_confirming()
    api.post(f"{path}/waits/{card['wait']}", json={"approved": True})
    return awaited("receipt")
