import csv
import html
import io
import re

import httpx2
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import switches
from constal.tenants import actions, keys
from constal.tenants.models import AuditEntry
from tests.console.conftest import client_of, words
from tests.console.desk import LOST
from tests.console.staff import person, quick_hashes  # noqa: F401

AUDIT = "/console/settings/audit/"


def rows(response):
    """Each row's action, words and link."""
    found = re.findall("<tr>(.*?<code>(.*?)</code>.*?)</tr>", response.text.partition("<tbody>")[2], re.DOTALL)
    links = [re.search('href="([^"]+)"', row) for row, _ in found]
    texts = [" ".join(html.unescape(re.sub("<[^>]+>", " ", row)).split()) for row, _ in found]
    return [(action, text, link and link[1]) for (_, action), text, link in zip(found, texts, links, strict=True)]


def exported(url, client, query=""):
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}
    text = httpx2.get(f"{url}{AUDIT}export/{query}", cookies=cookies).raise_for_status().content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_each_kind_of_work_is_logged_with_a_link_to_its_page(desk, owner, auditor):
    admin, session = desk.member("admin"), desk.handoff().session_id
    large, lost, other = desk.refund(400), desk.refund(LOST, "bob"), desk.refund(500, "cy")
    wait, unknown, run = large.waits[0]["id"], lost.waits[0]["id"], other.runs[0].id
    owner.post(f"/console/conversations/{session}/claim/")
    owner.post(f"/console/waits/{wait}/answer/", {"answer.approved": "false"})
    owner.post(f"/console/waits/{unknown}/answer/", {"answer.happened": "false", "answer.evidence": "Not listed."})
    owner.post(f"/console/runs/{run}/cancel/")
    actions.invite(admin, "ola@example.com", "support")
    keys.create(admin, "CI", ["runs:read"], "auditor")
    switches.stop(desk.tenant, admin, "test")
    listed = {action: (text, link) for action, text, link in rows(auditor.get(AUDIT))}
    assert "Admin" in listed["approval.answered"][0] and "rejected" in listed["approval.answered"][0]
    assert "did not happen" in listed["settlement.answered"][0] and "ola@example.com" in listed["invitation.made"][0]
    expected = {
        "approval.answered": wait,
        "settlement.answered": unknown,
        "run.cancelled": run,
        "handoff.claimed": session,
    }
    assert all(listed[action][1].endswith(f"/{subject}/") for action, subject in expected.items())
    assert {"key.created", "switch.stopped", "configuration.applied", "member.added"} <= listed.keys()
    assert {auditor.get(link).status_code for _, link in listed.values()} == {200}


def test_only_its_own_admins_and_auditors_read_it(desk, outsider):
    for role in ("approver", "support"):
        assert {client_of(desk.member(role)).get(to).status_code for to in (AUDIT, f"{AUDIT}export/")} == {403}
    assert desk.tenant not in outsider.get(f"{AUDIT}?member={desk.member('support').pk}").text


def test_it_keeps_who_acted_after_they_are_removed(tenant):
    admin, gone = person(tenant), person(tenant, name="Gone Away")
    actions.invite(gone, "ola@example.com", "support")
    actions.remove_member(admin, gone.pk)
    [(action, text, _)] = rows(client_of(admin).get(f"{AUDIT}?member={gone.pk}"))
    assert action == "invitation.made" and f"Gone Away Removed {gone.user.email}" in text


def test_bad_filters_are_refused(owner):
    assert "A date reads" in words(owner.get(f"{AUDIT}?since=yesterday"), 422)
    assert [owner.get(f"{AUDIT}?{query}").status_code for query in ("action=%00", "member=x", "after=-1")] == [
        422,
        404,
        404,
    ]
    assert owner.get(f"{AUDIT}?since=0001-01-01&until=9999-12-31").status_code == 200


def test_the_page_makes_no_more_queries_as_it_fills(tenant):
    admin = person(tenant)
    client, counts = client_of(admin), []
    for _ in range(2):
        key = keys.create(person(tenant), "CI", keys.SCOPES, "admin")[0]
        actions.invite(key.member, f"{key.pk}@example.com", "support")
        with CaptureQueriesContext(connection) as made:
            client.get(AUDIT)
        counts.append(len(made))
    assert counts[0] == counts[1]


def test_the_export_has_every_matching_entry_and_no_formula(url, tenant):
    admin = person(tenant, name='=HYPERLINK("x");+1, Zoë')
    entries = [AuditEntry(tenant_id=tenant, member=admin, action="test.made", subject=f"@{n}") for n in range(2001)]
    AuditEntry.unscoped.bulk_create(entries)
    lines = exported(url, client_of(admin), "?action=test")
    assert [line["subject"] for line in lines] == [f"'@{n}" for n in reversed(range(2001))]
    assert lines[0]["who"] == "'=HYPERLINK(\"x\");'+1, Zoë"
    assert rows(client_of(admin).get(AUDIT))[0][0] == "audit.exported"
