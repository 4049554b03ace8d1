import pytest

from constal.catalog import files
from constal.catalog.manifest import Manifest
from constal.catalog.models import Change, Deployment
from constal.lib.errors import Forbidden, Invalid, NotFound
from constal.operations import preview as previewing
from constal.tenants.models import AuditEntry
from constal.testing import Refused
from runs import deploying
from tests.operations.store import ORDER, ask, limit, open_store, refund, rule

DAY = 86400
ALLOW = rule("allow")


def preview(h, *rules, days=30, **policy):
    spec = deploying.current(h.tenant).deployments["test"].model_dump() | {"policy": {"rules": rules, **policy}}
    return previewing.preview(h.member(), Manifest(deployments={"test": spec}), days=days)


def counts(report):
    return report.examined, report.changed, report.unchanged, report.cannot_tell


def runs(report):
    return [change.run for change in reversed(report.changes)]


def test_it_lists_what_would_change_and_leaves_no_trace(harness):
    h = open_store(harness)
    _, large = refund(h, 20), refund(h, 80)
    h.member()

    def traces():
        return len(h.store.calls), [model.of(h.tenant).count() for model in (Change, Deployment, AuditEntry)]

    before = traces()
    report = preview(h, ALLOW, rule("ask_staff", "args.amount > 50", reason="Large."))
    [change] = report.changes
    assert counts(report) == (2, 1, 1, 0) and (change.run, change.operation) == (large.runs[0].id, "store.refund")
    assert (change.before.then, change.before.rule) == ("allow", "allow")
    assert change.after == previewing.Decision("ask_staff", "ask_staff", "Large.", "approver")
    assert traces() == before


def test_an_unchanged_policy_changes_nothing_even_if_another_decided_at_the_time(harness):
    h = open_store(harness)
    refund(h, 500)
    policy = {"lookups": {"order": ORDER}, "limits": [limit(100)]}
    rules = [ALLOW, rule("deny", "args.amount > order.total")]
    h.deploy(policy={"rules": rules, **policy})
    for amount, order in [(60, None), (60, None), (200, None), (10, "bob-1")]:
        refund(h, amount, order=order)
    ask(h, "ann", "hours")
    assert counts(preview(h, *rules, **policy)) == (6, 0, 5, 1)


def test_a_preview_agrees_with_what_the_gate_then_does(harness):
    policy = {"lookups": {"order": ORDER}, "limits": [limit(100)]}
    rules = [ALLOW, rule("deny", "args.amount * 3 > order.total * 2")]

    def history(h):
        chats = [refund(h, 70), refund(h, 60), refund(h, 30, press=False), refund(h, 50), refund(h, 50, "bob")]
        chats.append(refund(h, 40))
        h.advance(DAY + 1)
        return [chat.runs[0] for chat in (*chats, refund(h, 60))]

    strict = history(open_store(harness, rules=rules, **policy))
    h = open_store(harness, rules=[rule("allow", "order.total > 0")], lookups={"order": ORDER})
    lax = history(h)
    denied = {n: run.entries("call")[0]["rule"] for n, run in enumerate(strict) if run.entries("call")[0].get("rule")}
    assert denied == {0: "deny", 3: "daily"}
    changes = preview(h, *rules, **policy).changes
    assert {change.run: change.after.rule for change in changes} == {lax[n].id: name for n, name in denied.items()}


def test_a_limit_counts_cards_opened_together_but_no_failed_write(harness):
    h = open_store(harness, refund=lambda call: Refused("No.") if call.arguments["amount"] == 90 else {"id": 1})
    refund(h, 90)
    first, second = refund(h, 60, press=None), refund(h, 61, press=None)
    first.approve()
    second.approve()
    assert runs(preview(h, ALLOW, limits=[limit(100)])) == [second.runs[0].id]


def test_a_raised_limit_is_used_up_by_the_calls_that_it_lets_through(harness):
    h = open_store(harness, limits=[limit(50)])
    chats = [refund(h, 50) for _ in range(3)]
    assert runs(preview(h, ALLOW, limits=[limit(100)])) == [chats[1].runs[0].id]


def test_a_limit_counts_what_came_before_the_days_asked_for(harness):
    h = open_store(harness)
    refund(h, 60)
    h.advance(2 * DAY)
    later = refund(h, 60)
    report = preview(h, ALLOW, limits=[limit(100, period=7 * DAY)], days=1)
    assert report.examined == 1 and runs(report) == [later.runs[0].id]


def test_a_lookup_that_was_never_made_or_is_defined_differently_cannot_tell(harness):
    h = open_store(harness, rules=[rule("allow", "order.total > 0")], lookups={"order": ORDER})
    refund(h, 20)
    other = ORDER | {"arguments": {"id": "args.order + '-b'"}}
    assert counts(preview(h, rule("deny", "order.total > 5"), lookups={"order": ORDER})) == (1, 1, 0, 0)
    assert counts(preview(h, rule("deny", "order.total > 5"), lookups={"order": other})) == (1, 0, 0, 1)
    assert counts(preview(h, rule("deny", "fresh.total > 5"), lookups={"fresh": ORDER})) == (1, 0, 0, 1)


def test_reads_that_had_no_rule_are_replayed_with_their_caller(harness):
    h = open_store(harness)
    visitor, _ = ask(h, None, "hours"), ask(h, "ann", "hours")
    report = preview(h, ALLOW, rule("deny", "!principal.verified", operation="store.hours"))
    assert report.examined == 2 and runs(report) == [visitor.runs[0].id]


def test_rules_see_the_time_and_the_facts_of_the_call(harness):
    h = open_store(harness)
    chat = refund(h, 1)
    h.advance(DAY)
    refund(h, 2, chat=chat)
    assert runs(preview(h, ALLOW, rule("deny", "size(facts) > 0"))) == [chat.runs[1].id]
    noon = preview(h, rule("deny")).changes[0].at.replace(microsecond=0).timestamp() - DAY / 2
    early = f"now < timestamp('1970-01-01T00:00:00Z') + duration('{int(noon)}s')"
    assert runs(preview(h, ALLOW, rule("deny", early))) == [chat.runs[0].id]


def test_the_cap_keeps_the_latest_calls_and_says_so(harness, monkeypatch):
    h = open_store(harness)
    chats = [ask(h, "ann", "hours") for _ in range(5)]
    for name, value in {"MAX_ENTRIES": 4, "MAX_LISTED": 3, "_BATCH": 3}.items():
        monkeypatch.setattr(previewing, name, value)
    report = preview(h, rule("deny", operation="store.hours"))
    assert report.capped and report.changed == 4 and runs(report) == [chat.runs[0].id for chat in chats[2:]]


def test_the_command_prints_each_change(harness, tmp_path, command):
    h = open_store(harness)
    run, exported = refund(h, 5).runs[0], files.as_toml(deploying.current(h.tenant))
    (tmp_path / "next.toml").write_text(exported.replace('then = "allow"', 'then = "ask_staff"'))
    printed = command("preview", tmp_path / "next.toml").out
    assert run.id in printed and "after:  ask_staff (approver) [allow]" in printed and "1 would change" in printed


def test_what_apply_would_refuse_is_refused(harness):
    h = open_store(harness)
    with pytest.raises(Invalid, match=r"policy\.rules\.deny.*amout"):
        preview(h, rule("deny", "args.amout > 1"))
    with pytest.raises(Invalid, match="for tenant"):
        previewing.preview(h.member(), Manifest(tenant="other"))
    with pytest.raises(NotFound):
        previewing.preview(h.member(), Manifest(), "absent")
    with pytest.raises(Forbidden):
        previewing.preview(h.member("approver"), Manifest())
