from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import IntegrityError, connection

from constal.lib import clock, environment
from constal.lib.errors import Conflict, Invalid, NotFound, Refusal
from constal.tenants import actions, keys, queries
from constal.tenants.models import AuditEntry, Member, User
from constal.tenants.queries import AuditFilter
from tests.processes import constal


def race(*attempts):
    """How many succeed."""

    def succeeds(attempt):
        try:
            attempt()
        except Refusal:
            return False
        finally:
            connection.close()
        return True

    with ThreadPoolExecutor(len(attempts)) as pool:
        return sum(pool.map(succeeds, attempts))


def test_the_last_admin_stays_and_a_key_is_no_substitute(admin):
    keys.create(admin, "CI", keys.SCOPES, "admin")
    for attempt in (actions.remove_member, lambda by, member: actions.change_role(by, member, "approver")):
        with pytest.raises(Conflict, match="only admin"):
            attempt(admin, admin.pk)


def test_two_admins_cannot_remove_each_other(admin, join):
    other = join("max", "admin")
    assert race(lambda: actions.remove_member(admin, other.pk), lambda: actions.remove_member(other, admin.pk)) == 1
    assert Member.of(admin.tenant_id).filter(active=True).count() == 1


def test_an_invitation_is_accepted_once_under_a_race(admin, tenant):
    invitation, _ = actions.invite(admin, f"ola@{tenant}.example", "support")
    assert race(*[lambda: actions.sign_up(invitation, "Ola", None)] * 3) == 1


@pytest.mark.parametrize("end", ["expired", "revoked", "replaced", "inviter demoted", "inviter removed"])
def test_an_invitation_that_has_ended_makes_no_account(admin, join, tenant, advance, end):
    inviter, email = join("max", "admin"), f"ola@{tenant}.example"
    invitation, _ = actions.invite(inviter, email, "admin")
    {
        "expired": lambda: advance(7 * 86400 + 1),
        "revoked": lambda: actions.revoke_invitation(admin, invitation.pk),
        "replaced": lambda: actions.invite(admin, email, "support"),
        "inviter demoted": lambda: actions.change_role(admin, inviter.pk, "approver"),
        "inviter removed": lambda: actions.remove_member(admin, inviter.pk),
    }[end]()
    with pytest.raises(NotFound):
        actions.sign_up(invitation, "Ola", None)
    assert not User.objects.filter(email=email).exists() and invitation not in queries.invitations(admin)


@pytest.mark.parametrize(
    "email", ["", "ola", "a@example.com\nBcc: b@example.com", "a\0@example.com", "a" * 250 + "@b.co"]
)
def test_only_an_address_can_be_invited(admin, email):
    with pytest.raises(Invalid):
        actions.invite(admin, email, "support")


def test_the_audit_log_is_paged_and_filtered(admin, tenant, advance):
    key = keys.create(admin, "CI", ["runs:write"], "admin")[0]
    for day, (member, action) in enumerate([(admin, "run.pause"), (key.member, "run.cancel"), (None, "runner.made")]):
        advance(86400)
        actions.audit(tenant, member, action, str(day))

    def subjects(**wanted):
        return [entry.subject for entry in queries.audit_log(admin, AuditFilter(**wanted)).items]

    yesterday = clock.now().date() - timedelta(days=1)
    assert subjects(action="run") == ["1", "0"] and subjects(action="run.pause") == ["0"]
    assert subjects(member=key.member_id) == ["1"] and subjects(member=admin.pk) == ["1", "0", str(key.pk)]
    assert subjects(since=yesterday, until=yesterday) == ["1"]
    first = queries.audit_log(admin, AuditFilter(), size=3)
    rest = queries.audit_log(admin, AuditFilter(), first.next, size=2)
    assert [entry.subject for entry in first.items + rest.items] == subjects() and rest.next is None


def test_the_database_refuses_to_change_or_delete_an_audit_entry(admin, tenant):
    for attempt in (AuditEntry.of(tenant).delete, lambda: AuditEntry.of(tenant).update(member=None)):
        with pytest.raises(IntegrityError, match="append_only"):
            attempt()


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"OIDC_ISSUER": "https://id.example"}, "CONSTAL_OIDC_CLIENT_ID too"),
        ({"OIDC_ISSUER": "http://id.example", "OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b"}, "must use https"),
        ({"SMTP_URL": "smtp://mail.example:port", "MAIL_FROM": "a@example.com"}, "CONSTAL_SMTP_URL must read"),
    ],
)
def test_half_made_settings_are_refused(monkeypatch, variables, reason):
    for name, value in variables.items():
        monkeypatch.setenv(f"CONSTAL_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=reason):
        environment.identity_providers(), environment.mail_server()


def test_the_operator_creates_a_tenant_and_resets_a_password_without_changing_the_role(tmp_path):
    assert "Created" in constal(tmp_path, "tenant", "acme", "--title", "Acme Ltd").stdout
    assert "already a tenant" in constal(tmp_path, "tenant", "acme").stderr
    constal(tmp_path, "staff", "kim@example.com", "--tenant", "acme", "--role", "support")
    assert "(support)" in constal(tmp_path, "staff", "Kim@example.com", "--tenant", "acme", "--reset").stdout
