import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from constal.knowledge import actions, jobs, queries
from constal.knowledge.drafts import LARGEST_FILE
from constal.knowledge.models import Import
from constal.tenants.actions import add_member, ensure_tenant
from tests.console.conftest import client_of
from tests.console.settings.site import ROOT, Page
from tests.console.settings.test_browser import page as page
from tests.knowledge.conftest import serve as serve

BASE = "knowledge/bases/Help desk/"
RETURNS = b"# Returns\n\nYou can return a tent within 30 days.\n"
QUESTION = "Can I return a tent?"


def run_imports(tenant):
    for job in Import.of(tenant).filter(status="queued").order_by("id"):
        jobs.run_now(lambda job=job: job)


def upload(admin, *files):
    chosen = [SimpleUploadedFile(*file) for file in files]
    return Page.open(admin, BASE).follow("Upload files").press("Upload", files=chosen)


def ask(admin, question=QUESTION, **more):
    return Page.open(admin, f"{BASE}ask/").fill({"Question": question, **more}).press("Search").text


@pytest.fixture
def admin(staff):
    member = staff("Ada")
    Page.open(member).follow("Knowledge").fill({"Name": "Help desk"}).press("Create")
    return member


@pytest.fixture
def article(admin, tenant):
    upload(admin, ("returns.md", RETURNS))
    run_imports(tenant)
    return Page.open(admin, f"{BASE}articles/").follow("Returns")


def test_each_uploaded_file_is_reported_and_can_be_refreshed_and_removed(admin, tenant):
    waiting = upload(admin, ("returns.md", RETURNS), ("blank.txt", b""), ("broken.docx", b"no"))
    assert waiting.text.count("Waiting") == 3
    run_imports(tenant)
    sources = Page.open(admin, BASE)
    assert "returns.md Indexed 1 1" in sources.follow("returns.md").text
    assert "blank.txt No text" in sources.follow("blank.txt").text
    assert "broken.docx Failed It is damaged" in sources.follow("broken.docx").text
    assert "within 30 days" in ask(admin) and "Nothing is relevant" in ask(admin, "Who painted the Mona Lisa?")
    assert "Waiting" in sources.follow("returns.md").press("Refresh").text
    sources.follow("returns.md").press("Remove")
    assert "within 30 days" not in ask(admin)
    assert sources.follow("Add the resource").control("Knowledge base").value == "Help desk"
    log = Page.open(admin, "audit/")
    assert "Removed source" in log.text and "No text" in log.follow("blank.txt").text
    assert "broken.docx" in log.follow("Help desk").text
    assert "Help desk is removed" in sources.press("Remove").text and not queries.bases(tenant)


@pytest.mark.parametrize(
    ("names", "fault"),
    [(["a.md", "b.exe"], "b.exe: Its type"), (["a.md", "a.md"], "2 files are named"), ([], "required")],
)
def test_a_refused_upload_keeps_no_file(admin, tenant, names, fault):
    refused = upload(admin, *((name, RETURNS) for name in names))
    assert (refused.status, fault in refused.text, queries.sources(tenant, "Help desk")) == (422, True, [])


def test_a_site_needs_leave_for_a_private_address_and_a_path_is_no_site(admin, tenant, serve, tmp_path):
    body = "<html><body><main><h1>Returns</h1><p>You can return a tent within 30 days.</p></main></body></html>"
    site = serve(
        {"/help/": body.replace("</main>", '<a href="/help/down">More</a></main>'), "/help/down": (500, {}, "")}
    )
    form = Page.open(admin, BASE).follow("Import a site")
    for path in (str(tmp_path), tmp_path.as_uri()):
        assert "starts with https://" in form.fill({"Address": path}).press("Import").text
    address = {"Address": f"{site.url}/help/"}
    assert "whole number" in form.fill(address | {"Hours between refreshes": "1.5"}).press("Import").text
    form.fill({"Hours between refreshes": "6"}).press("Import")
    run_imports(tenant)
    source = Page.open(admin, BASE).follow(site.url)
    assert ("Failed" in source.text, site.asked) == (True, [])
    source.follow("Schedule").fill({"Allow a private address": True}).press("Import")
    run_imports(tenant)
    assert "refreshed every 6 h 1 Imported 1 not read" in Page.open(admin, BASE).text


def test_an_article_is_edited_reverted_and_kept_for_staff(admin, article):
    assert "Nothing was changed" in article.save().text
    other_tab = Page.open(admin, article.address)
    edited = article.save({"Text": "You can return a tent within 60 days."})
    assert "Edited" in edited.text and "within 60 days" in ask(admin)
    clash = other_tab.fill({"Text": "Return a tent within 90 days."}).press("Save")
    assert clash.status == 409 and "90 days" in clash.save().control("Text").value
    marked = edited.press("Revert").press("Mark staff-only")
    assert "30 days" not in ask(admin) and "30 days" in ask(admin, **{"Include staff-only articles": True})
    marked.press("Open to customers")
    assert "30 days" in ask(admin)


def test_an_article_is_written_found_and_removed(admin, article):
    form = Page.open(admin, f"{BASE}articles/").follow("Write an article")
    refused = form.fill({"Title": "Parking", "Text": "# Only a heading", "Staff only": True}).press("Save")
    assert (refused.status, refused.control("Title").value) == (422, "Parking")
    refused.save({"Text": "Park behind the shop."})
    found = Page.open(admin, f"{BASE}articles/?containing=BEHIND")
    assert "1 article " in found.text and "Staff only" in found.text
    assert "Parking" not in found.follow("Parking").press("Remove").text


def test_an_auditor_reads_and_nobody_else_does(article, staff, tenant):
    base, source = ROOT + BASE, f"{ROOT}knowledge/sources/{queries.sources(tenant, 'Help desk')[0].source.pk}/"
    pages = [base, f"{base}articles/", source, article.address]
    posts = [base + name for name in ("remove/", "uploads/", "sites/", "ask/", "articles/+/")]
    posts += [source + name for name in ("refresh/", "remove/")]
    posts += [article.address + name for name in ("", "revert/", "staff-only/", "public/", "remove/")]
    auditor, support = staff("Aud", "auditor"), client_of(staff("Sam", "support"))
    outsider = client_of(add_member(ensure_tenant(f"{tenant}-b").id, f"otto@{tenant}.example", "Otto", "admin", None))
    assert {(page.status, *page.buttons) for page in (Page.open(auditor, at) for at in pages)} == {
        (200,),
        (200, "Search"),
    }
    assert {client_of(auditor).post(at).status_code for at in [*posts, f"{ROOT}knowledge/"]} == {403}
    assert {support.get(at, headers={"HX-Request": "true"}).status_code for at in pages} == {403}
    assert {outsider.get(at).status_code for at in pages} | {outsider.post(at).status_code for at in posts} == {404}


def test_progress_is_live_and_too_much_is_refused_before_it_is_sent(page, url, tenant, tmp_path):
    actions.create_base(tenant, "Help desk")
    (tmp_path / "returns.md").write_bytes(RETURNS)
    (tmp_path / "large.txt").write_bytes(bytes(LARGEST_FILE))
    page.goto(f"{url}{ROOT}{BASE}uploads/")
    files = page.get_by_label("Files")
    files.set_input_files([tmp_path / "returns.md", tmp_path / "large.txt"])
    assert "20 MB" in files.evaluate("input => input.validationMessage")
    files.set_input_files(tmp_path / "returns.md")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#sources")).to_contain_text("Waiting")
    run_imports(tenant)
    expect(page.locator("#sources")).to_contain_text("Imported", timeout=15000)
