from datetime import datetime

import pytest
from django.contrib.auth import authenticate

from constal.lib import clock
from constal.lib.errors import Forbidden, Invalid, NotFound, Unauthenticated
from constal.tenants import actions, keys, queries, tokens
from constal.tenants.models import ApiKey


def test_a_key_acts_as_its_own_member_within_its_scopes_and_stores_no_secret(admin):
    _, secret = keys.create(admin, "CI", ["runs:read"], "support", ["acme-*"])
    key = keys.authenticate(secret)
    assert key.member != admin and key.member.person_id == admin.pk and key.last_used_at
    assert key.member.acts_as("support") and not key.member.acts_as("approver")
    key.require("runs:read")
    with pytest.raises(Forbidden, match="runs:write"):
        key.require("runs:write")
    stored = ApiKey.of(admin.tenant_id).values().get()
    assert secret not in str(stored) and b"acme" not in bytes(stored["sealed_customers"])
    assert authenticate(email=key.member.user.email, password=secret) is None and not key.member.user.is_active


@pytest.mark.parametrize(
    ("allowed", "named"),
    [
        ([], []),
        (["acme"], ["acme"]),
        (["acme-*", "bo"], ["acme-1", "bo"]),
        (["*"], ["acme", "acme-1", "bo", "bob", "*"]),
    ],
)
def test_a_key_names_only_its_customers(admin, allowed, named):
    key = keys.authenticate(keys.create(admin, "CI", ["runs:write"], "support", allowed)[1])
    assert list(filter(key.may_name, ["acme", "acme-1", "bo", "bob", "*"])) == named


@pytest.mark.parametrize(
    "wrong",
    [
        {"name": " "},
        {"name": "a\0"},
        {"scopes": []},
        {"scopes": ["root"]},
        {"role": "owner"},
        {"customers": ["a*b"]},
        {"customers": [""]},
        {"expires": clock.after(-1)},
        {"expires": datetime.fromisoformat("2999-01-01")},
    ],
)
def test_a_bad_key_is_refused(admin, wrong):
    with pytest.raises(Invalid):
        keys.create(admin, **{"name": "CI", "scopes": ["runs:read"], "role": "auditor"} | wrong)
    assert queries.actors(admin) == [admin]


def test_a_key_stops_when_revoked_or_expired(admin, advance):
    revoked, first = keys.create(admin, "A", ["runs:read"], "auditor")
    _, second = keys.create(admin, "B", ["runs:read"], "auditor", expires=clock.after(60))
    keys.revoke(admin, revoked.pk)
    assert keys.authenticate(second)
    advance(61)
    for secret, reason in ((first, "revoked"), (second, "expired"), ("\ud800\0", "not known")):
        with pytest.raises(Unauthenticated, match=reason):
            keys.authenticate(secret)


def test_a_key_sinks_with_its_maker_and_does_not_return_with_them(admin, join):
    maker = join("max", "admin")
    secret, reader = (keys.create(maker, "CI", keys.SCOPES, role, ["*"])[1] for role in ("admin", "auditor"))
    actions.change_role(admin, maker.pk, "support")
    key = keys.authenticate(secret)
    assert key.member.role == "support" and not key.member.acts_as("approver") and not key.may_name("ann")
    with pytest.raises(Forbidden):
        queries.audit_log(keys.authenticate(reader).member, queries.AuditFilter())
    actions.remove_member(admin, maker.pk)
    actions.accept(actions.invite(admin, maker.user.email, "admin")[0], maker.user)
    with pytest.raises(Unauthenticated):
        keys.authenticate(secret)


def test_a_key_cannot_gain_reach_through_keys_or_people(admin, join):
    other, helper = join("max", "admin"), join("sam", "support")
    full = keys.create(admin, "All", keys.SCOPES, "admin")[0]
    narrow = keys.create(admin, "People", ["people:write"], "admin")[0]
    for attempt in (
        lambda: keys.create(full.member, "Child", ["runs:read"], "auditor"),
        lambda: keys.create(helper, "Mine", ["runs:read"], "support"),
        lambda: keys.revoke(narrow.member, full.pk),
        lambda: actions.invite(full.member, "me@example.com", "admin"),
        lambda: actions.change_role(full.member, helper.pk, "admin"),
        lambda: actions.change_role(full.member, other.pk, "support"),
        lambda: actions.remove_member(full.member, other.pk),
        lambda: actions.invite(narrow.member, "me@example.com", "auditor"),
        lambda: actions.change_role(narrow.member, helper.pk, "approver"),
    ):
        with pytest.raises(Forbidden):
            attempt()
    _, token = actions.invite(full.member, "me@example.com", "support")
    keys.revoke(admin, full.pk)
    with pytest.raises(NotFound):
        queries.invitation(tokens.digest(token))
