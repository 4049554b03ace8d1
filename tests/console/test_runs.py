import re

from constal import Context, agent
from constal.tenants.models import AuditEntry
from runs import queries
from runs.models import JournalEntry
from tests.console.conftest import HTMX, buttons, words


@agent(id="child", version="1")
async def child(request: None, ctx: Context) -> str:
    return "From the child"


@agent(id="parent", version="1")
async def parent(request: None, ctx: Context) -> str:
    await ctx.commit({"kind": "began"})
    await ctx.sleep(5)
    return await ctx.spawn(child)


@agent(id="broken", version="1")
async def broken(request: None, ctx: Context) -> None:
    raise ValueError("The ledger is upside down")


def waiting(version):
    @agent(id="waiting", version=version)
    async def ask(request: None, ctx: Context) -> str:
        await ctx.wait("Go on?")
        return version

    return ask


def address(run, action=""):
    return f"/console/runs/{run.id}/{action and action + '/'}"


def headings(response):
    return re.findall("<h3>(.*?)</h3>", response.text)


def test_a_journal_reads_as_a_timeline(desk, teammate):
    chat = desk.refund(400)
    chat.approve()
    response = teammate.get(address(chat.runs[0]))
    assert headings(response) == [
        "Triage: answer",
        "Read the ledger: history",
        "Turn",
        "Model round",
        "Policy decision: ask staff",
        "Wait: confirmation",
        "Answer: confirmed",
        "Wait: approval",
        "Answer: approved",
        "Intent recorded",
        "Outcome: done",
        "Call: shop.refund.create",
        "Model round",
        "End: completed",
    ]
    pinned = f"CRN crn:constal:{desk.tenant}:http/shop Revision 1"
    for text in ("Tools offered refund, handoff", "Model scripted", "Rule large-refund", "Lookup: order", pinned):
        assert text in words(response)
    assert f"Answered by admin@{desk.tenant}.example" in words(response)


def test_commits_children_and_the_output_are_shown(desk, teammate):
    response = teammate.get(address(desk.start(parent).finish()))
    assert 'Fact {"kind": "began"}' in words(response) and "Output From the child" in words(response)
    link = re.search('href="([^"]+)">Open the child', response.text)[1]
    assert "Parent" in words(teammate.get(link))


def test_an_entry_of_an_unknown_kind_or_shape_is_still_shown(desk, teammate):
    run = desk.start(parent)
    JournalEntry.of(desk.tenant).filter(run_id=run.id, kind="commit").update(kind="novel")
    JournalEntry.of(desk.tenant).filter(run_id=run.id, kind="wait").update(kind="decision")
    assert headings(teammate.get(address(run))) == ["Novel", "Decision"]


def test_a_long_journal_has_pages(desk, teammate, monkeypatch):
    monkeypatch.setattr(queries, "ENTRIES", 2)
    run = desk.start(parent).finish()
    assert 'href="?after=2"' in teammate.get(address(run)).text
    assert headings(teammate.get(address(run) + "?after=2")) == ["Slept for 5 s", "Child started: child 1"]


def test_a_failed_run_stands_out_with_its_traceback(desk, teammate):
    run, _ = desk.start(broken), desk.start(child)
    assert "Failed 1" in words(teammate.get("/console/runs/"))
    failed = words(teammate.get("/console/runs/?status=failed"))
    assert "upside down" in failed and "child" not in failed
    assert "Traceback (most recent call last)" in words(teammate.get(address(run)))


def test_an_admin_pauses_moves_and_resumes_a_run_and_is_audited(desk, owner):
    run = desk.start(waiting("1"))
    desk.start(waiting("2"))
    owner.post(address(run, "pause"))
    assert buttons(owner.get(address(run))) == ["Resume", "Cancel", "Move"]
    for bad in ("", "a\0", "9" * 65):
        assert owner.post(address(run, "move"), {"version": bad}).status_code == 422
    owner.post(address(run, "move"), {"version": "2"})
    owner.post(address(run, "resume"))
    run.approve()
    assert run.output == "2"
    audited = AuditEntry.of(desk.tenant).filter(member=desk.member(), subject=run.id).order_by("id")
    assert [entry.action for entry in audited] == ["run.paused", "run.moved", "run.resumed"]
    assert "already ended" in words(owner.post(address(run, "pause")), 409)


def test_a_retry_leads_to_the_linked_run(desk, owner):
    run = desk.start(waiting("1"))
    owner.post(address(run, "cancel"))
    linked = owner.post(address(run, "retry"), headers=HTMX)["HX-Redirect"]
    assert "Earlier try" in words(owner.get(linked))
    earlier = owner.get(address(run))
    assert linked in earlier.text and "Retry" not in buttons(earlier)


def test_only_an_admin_controls_runs(desk, owner, teammate):
    run = desk.start(waiting("1"))
    assert buttons(teammate.get(address(run))) == []
    assert teammate.post(address(run, "cancel")).status_code == 403
    assert owner.post(address(run, "delete")).status_code == 404
    assert run.status == "suspended"
