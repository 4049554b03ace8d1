import pytest

from constal.knowledge import jobs, queries
from constal.knowledge.drafts import LARGEST_FILE
from tests.api.conftest import ok

BASE = "/knowledge/bases/help"
RETURNS = ("files", ("returns.md", b"# Returns\n\nYou can return a tent within 30 days.\n"))


@pytest.fixture
def api(client, tenant):
    api = client(tenant)
    ok(api.post("/knowledge/bases", json={"name": "help"}))
    return api


def imported(api, tenant, *files):
    queued = ok(api.post(f"{BASE}/uploads", files=files))["items"]
    for job in queued:
        jobs.run_now(lambda job=job: queries.get_import(tenant, job["id"]))
    return [ok(api.get(f"/knowledge/imports/{job['id']}")) for job in queued]


def found(api, **more):
    answer = ok(api.post(f"{BASE}/search", json={"question": "Can I return a tent?", **more}))
    return " ".join(passage["text"] for passage in answer["passages"])


def test_files_are_imported_reported_refreshed_and_removed(api, tenant):
    done = imported(api, tenant, RETURNS, ("files", ("blank.txt", b" ")), ("files", ("bad.docx", b"no")))
    outcomes = [(job["status"], job["files"][0]["outcome"]) for job in done]
    assert outcomes == [("done", "indexed"), ("failed", "no text"), ("failed", "failed")]
    assert ok(api.get("/knowledge/bases"))["items"] == [{"name": "help", "articles": 1}]
    assert "30 days" in found(api)
    source = f"/knowledge/sources/{done[0]['source_id']}"
    again = ok(api.post(f"{source}/refresh"))
    assert ok(api.get(f"{BASE}/sources"))["items"][0]["latest"] == again
    ok(api.delete(source))
    assert found(api) == ""
    ok(api.delete(BASE))
    assert api.post(f"{BASE}/uploads", files=[RETURNS]).status_code == 404


def test_a_site_has_a_schedule_and_a_path_is_refused(api, tenant, tmp_path):
    for body in ({"address": str(tmp_path)}, {"address": tmp_path.as_uri()}, {"folder": str(tmp_path)}):
        assert api.post(f"{BASE}/sites", json=body).status_code == 422
    job = ok(api.post(f"{BASE}/sites", json={"address": "https://help.example/", "refresh_hours": 6}))
    [site] = ok(api.get(f"{BASE}/sources"))["items"]
    ok(api.delete(f"/knowledge/sources/{job['source_id']}"))
    assert (site["kind"], site["refresh_hours"], site["allow_private"]) == ("site", 6, False)


def test_articles_are_written_edited_reverted_marked_and_paged(api, tenant, monkeypatch):
    imported(api, tenant, RETURNS)
    written = ok(api.post(f"{BASE}/articles", json={"title": "Parking", "text": "Park behind the shop."}))
    monkeypatch.setattr("constal.api.knowledge.PAGE", 1)
    first = ok(api.get(f"{BASE}/articles"))
    for query in ({"after": first["next"]}, {"containing": "BEHIND"}, {"source": written["source_id"]}):
        page = ok(api.get(f"{BASE}/articles", params=query))
        assert ([item["title"] for item in page["items"]], page["next"]) == (["Parking"], None)
    ok(api.delete(f"/knowledge/articles/{written['id']}"))
    article = f"/knowledge/articles/{first['items'][0]['id']}"
    edited = ok(api.put(article, json={"title": "Returns", "text": "Return a tent within 60 days."}))
    assert "30 days" in edited["original"]["text"] and "60 days" in found(api)
    assert ok(api.post(f"{article}/revert"))["original"] is None
    assert ok(api.patch(article, json={"staff_only": True}))["staff_only"]
    assert (found(api), "30 days" in found(api, staff=True), api.delete(article).status_code) == ("", True, 409)


def test_an_auditor_only_reads_and_another_tenant_finds_nothing(api, client, tenant, h):
    [job] = imported(api, tenant, RETURNS)
    article = f"/knowledge/articles/{ok(api.get(f'{BASE}/articles'))['items'][0]['id']}"
    source, wording = f"/knowledge/sources/{job['source_id']}", {"title": "A", "text": "B"}
    for other, read, write in ((client(tenant, role="auditor"), 200, 403), (client(h.tenant), 404, 404)):
        reads = [other.get(at) for at in (article, f"/knowledge/imports/{job['id']}", f"{BASE}/sources")]
        writes = [other.delete(at) for at in (BASE, source, article)]
        writes += [other.post(at) for at in (f"{source}/refresh", f"{article}/revert")]
        writes += [other.put(article, json=wording), other.patch(article, json={"staff_only": True})]
        writes += [other.post(f"{BASE}/articles", json=wording), other.post(f"{BASE}/uploads", files=[RETURNS])]
        assert ({r.status_code for r in reads}, {r.status_code for r in writes}) == ({read}, {write})


def test_only_uploads_take_the_largest_file(api):
    def send(size, to="uploads"):
        return api.post(f"{BASE}/{to}", files=[("files", ("large.txt", b" " * size))], timeout=60)

    assert "larger than 20 MB" in send(LARGEST_FILE + 1).json()["detail"]
    assert (send(LARGEST_FILE + 300_000).status_code, send(300_000, "sites").status_code) == (413, 413)
    [job] = ok(send(LARGEST_FILE))["items"]
    ok(api.delete(f"/knowledge/sources/{job['source_id']}"))
