import pytest

from approvals import changes
from constal.catalog import credentials, files, pinned
from constal.catalog.manifest import Manifest
from constal.catalog.models import Change
from constal.lib.errors import Conflict, Forbidden, Invalid, NotFound
from constal.tenants.actions import add_member
from constal.tenants.models import AuditEntry
from runs import deploying
from tests.processes import constal

START = {
    "resources": {"model": {"kind": "model", "adapter": "local"}},
    "deployments": {name: {"bindings": {"model": "model"}, "instructions": "one"} for name in ("sales", "help")},
}


@pytest.fixture
def admins(tenant):
    members = [add_member(tenant, f"{name}@{tenant}.example", name, "admin", None) for name in ("ada", "bea", "cy")]
    changes.apply(members[0], Manifest(**START))
    return members


def instruct(by, text, deployment="help"):
    return changes.edit(by, ["deployments", deployment, "instructions"], text).change


def live(tenant, deployment="help"):
    return pinned.active(tenant, deployment).spec.instructions


def test_each_change_is_a_revision_with_a_diff_that_can_be_rolled_back(tenant, admins):
    change = instruct(admins[0], "two")
    assert (change.number, live(tenant), instruct(admins[0], "two")) == (2, "two", None)
    assert [line for line in changes.diff(change).splitlines()[2:] if line[0] in "+-"] == [
        '-instructions = "one"',
        '+instructions = "two"',
    ]
    changes.edit(admins[0], ["deployments", "sales"], None)
    with pytest.raises(NotFound):
        live(tenant, "sales")
    assert changes.roll_back(admins[1], 1).change.number == 4
    assert (live(tenant), live(tenant, "sales")) == ("one", "one")
    assert AuditEntry.of(tenant).filter(action="configuration.applied").count() == 4


def test_only_this_tenants_admins_change_it(tenant, admins, harness):
    with pytest.raises(Forbidden):
        instruct(add_member(tenant, f"paul@{tenant}.example", "Paul", "approver", None), "two")
    with pytest.raises(Invalid, match="is for tenant"):
        changes.propose(tenant, admins[0], lambda now: Manifest(tenant="other"))
    outsider = harness().member()
    changes.apply(outsider, Manifest(**START))
    with pytest.raises(Invalid, match="is for tenant"):
        changes.apply(outsider, Manifest(tenant=tenant, **START))


def test_something_still_in_use_cannot_be_removed(tenant, admins):
    with pytest.raises(Invalid, match='model: there is no resource named "model"'):
        changes.edit(admins[0], ["resources", "model"], None)
    assert deploying.latest(tenant).number == 1


@pytest.fixture
def reviewed(admins):
    changes.edit(admins[0], ["second_admin"], True)
    return admins


def test_a_change_waits_for_a_second_admin_who_approves_exactly_what_they_read(tenant, reviewed):
    ada, bea, _ = reviewed
    first = instruct(ada, "two")
    second = changes.edit(ada, ["credentials", "key"], {}, {"key": "s3cret"}).change
    assert (live(tenant), credentials.read(tenant, "key"), second.secret_names) == ("one", None, ["key"])
    with pytest.raises(Forbidden):
        changes.review(ada, second.pk, approved=True)
    with pytest.raises(Conflict):
        changes.review(bea, first.pk, approved=True)
    applied = changes.review(bea, second.pk, approved=True)
    assert (live(tenant), credentials.read(tenant, "key")) == ("two", "s3cret")
    assert (applied.author, applied.reviewer, applied.sealed_secrets) == (ada, bea, None)


def test_the_rule_binds_its_own_removal_rollbacks_and_the_command_line(tenant, reviewed):
    held = [
        changes.edit(reviewed[0], ["second_admin"], False),
        changes.roll_back(reviewed[1], 1),
        changes.apply(None, Manifest(tenant=tenant), prune=True),
    ]
    assert [proposed.change.status for proposed in held] == ["pending"] * 3
    assert changes.review(reviewed[2], held[0].change.pk, approved=False).status == "rejected"
    assert deploying.current(tenant).second_admin


def test_a_bad_change_is_refused_before_review_and_keeps_the_draft(tenant, reviewed):
    draft = instruct(reviewed[0], "two")
    with pytest.raises(Invalid):
        changes.edit(reviewed[0], ["deployments", "help", "agent"], "absent")
    assert changes.draft_of(tenant, reviewed[0]) == draft


def test_waiting_changes_combine_unless_they_touch_the_same_thing(tenant, reviewed):
    ada, bea, cy = reviewed
    waiting = [instruct(ada, "ada"), instruct(bea, "bea", "sales"), instruct(cy, "cy")]
    changes.review(cy, waiting[0].pk, approved=True)
    changes.review(cy, waiting[1].pk, approved=True)
    with pytest.raises(Conflict, match="help has changed"):
        changes.review(ada, waiting[2].pk, approved=True)
    assert (live(tenant), live(tenant, "sales")) == ("ada", "bea")


def test_a_waiting_change_sets_only_the_secrets_that_its_reviewer_is_told_of(tenant, reviewed):
    ada, bea, cy = reviewed
    changes.review(bea, changes.edit(ada, ["credentials", "key"], {}, {"key": "old"}).change.pk, approved=True)
    waiting = changes.edit(ada, ["deployments", "help", "instructions"], "two", {"key": "old"}).change
    changes.review(cy, changes.edit(bea, ["credentials", "key"], {}, {"key": "new"}).change.pk, approved=True)
    assert waiting.secret_names == []
    changes.review(cy, waiting.pk, approved=True)
    assert (live(tenant), credentials.read(tenant, "key")) == ("two", "new")


def test_a_customers_name_is_sealed_in_revisions_and_opened_for_export(tenant, admins):
    entry = {"customer": "marker-org", "principal": "marker-ann", "resource": "model"}
    changes.edit(admins[0], ["deployments", "help", "bindings", "own"], {"scope": "principal", "entries": [entry]})
    stored = [*Change.of(tenant).values_list("manifest_json"), pinned.active(tenant, "help").spec]
    exported = files.parse(files.as_toml(deploying.current(tenant)).encode())
    assert "marker" not in str(stored)
    assert exported.deployments["help"].bindings["own"].entries[0].model_dump(exclude_none=True) == entry
    assert changes.apply(admins[0], exported, prune=True).change is None


def test_only_the_command_line_can_point_a_credential_at_the_environment(tenant, admins):
    changes.edit(admins[0], ["credentials", "key"], {"env": "CONSTAL_KEY"})
    assert deploying.current(tenant).credentials["key"].env is None


MANIFEST = """
[credentials.crm]
kind = "basic"
username = "constal"
env = "CRM_PASSWORD"

[resources.crm]
kind = "http"
credential = "crm"
settings.url = "https://crm.example"
operations.list.route = { method = "GET", path = "/people" }
operations.list.output = '{"enum": [null, "é"]}'
"""


def test_export_gives_what_apply_takes_without_the_secret(tmp_path):
    file = tmp_path / "crm.toml"
    file.write_text(MANIFEST, encoding="utf-8-sig", newline="\r\n")
    assert "set the environment variable CRM_PASSWORD" in constal(tmp_path, "apply", file).stderr
    assert "revision 1" in constal(tmp_path, "apply", file, CRM_PASSWORD="s3cret").stdout
    file.write_text(exported := constal(tmp_path, "export").stdout)
    assert "null" in exported and "s3cret" not in exported
    assert constal(tmp_path, "apply", "--prune", file).stdout == "Nothing has changed.\n"
