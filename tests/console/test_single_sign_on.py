import os
import uuid

import httpx2
import pytest
from django.test import override_settings

from constal.lib import clock, environment
from constal.tenants import actions, queries
from constal.tenants.models import User
from tests.console.conftest import words
from tests.console.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.console.staff import (
    code,
    is_in,
    logged,
    person,
    sign_in,
    signed_in,
    stranger,
    turn_on_two_step,
)
from tests.servers import free_port, serving


def configured(issuer):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"ISSUER": issuer, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET}.items():
            patch.setitem(os.environ, f"CONSTAL_OIDC_{name}", value)
        return override_settings(SOCIALACCOUNT_PROVIDERS={"openid_connect": {"APPS": environment.identity_providers()}})


@pytest.fixture(scope="module")
def provider():
    provider = Provider()
    with serving(provider.app) as provider.url, configured(f"{provider.url}/"), httpx2.Client() as provider.browser:
        yield provider


def callback(provider, client, email, token=None, **claims):
    """The address that the provider sends the browser back to."""
    subject = uuid.uuid5(uuid.NAMESPACE_URL, email).hex
    provider.claims = {"sub": subject, "email": email, "email_verified": True, "name": "Ola Berg"} | claims
    provider.token_claims = token or {}
    there = client.get("/console/sign-in/provider/?next=/console/runs/").url
    return provider.browser.get(there).headers["Location"].removeprefix("http://localhost")


def through(provider, email, **claims):
    client = stranger()
    return client, client.get(callback(provider, client, email, **claims))


def test_a_member_signs_in_and_the_password_that_anyone_may_have_chosen_ends(provider, tenant):
    kim = person(tenant)
    squatter = signed_in(kim)
    assert "Continue with single sign-on" in words(stranger().get("/console/sign-in/"))
    client, answer = through(provider, kim.user.email.upper())
    assert answer.url == "/console/runs/" and is_in(client)
    assert not is_in(squatter) and "do not match" in words(sign_in(stranger(), kim))
    assert logged(tenant, "account")[1:3] == ["provider_linked", "signed_in single sign-on"]


def test_an_invited_person_joins_with_the_invited_role(provider, tenant):
    admin, email = person(tenant), f"ola@{tenant}.example"
    actions.invite(admin, email, "approver")
    client, _ = through(provider, email)
    assert "Ola Berg Approver" in words(client.get("/console/"))
    assert queries.invitations(admin) == [] and is_in(through(provider, email)[0])


def test_nobody_else_gets_an_account(provider, tenant):
    admin, email = person(tenant), f"ola@{tenant}.example"
    actions.revoke_invitation(admin, actions.invite(admin, email, "admin")[0].pk)
    client, answer = through(provider, email)
    assert "has not been invited" in words(answer, 403)
    assert not is_in(client) and not User.objects.filter(email=email).exists()


@pytest.mark.parametrize("verified", [False, "false", None])
def test_an_unverified_address_links_nothing(provider, tenant, verified):
    kim = person(tenant)
    client, answer = through(provider, kim.user.email, email_verified=verified)
    assert "has not verified" in words(answer, 403) and not is_in(client) and is_in(signed_in(kim))


def test_an_address_that_only_lowers_to_a_members_is_refused(provider, tenant):
    actions.add_member(tenant, f"kim@{tenant}.example", "Kim", "admin", None)
    assert through(provider, f"\u212aim@{tenant}.example")[1].status_code == 403


def test_the_identity_and_the_address_must_both_stay_the_same(provider, tenant):
    kim, other = person(tenant), person(tenant)
    assert is_in(through(provider, kim.user.email, sub=tenant)[0])
    assert "another identity" in words(through(provider, kim.user.email, sub=f"{tenant}-2")[1], 403)
    assert "has changed" in words(through(provider, other.user.email, sub=tenant)[1], 403)


def test_the_second_step_is_still_asked_for(provider, tenant):
    kim = person(tenant)
    secret, _ = turn_on_two_step(signed_in(kim))
    for _ in range(2):
        client, answer = through(provider, kim.user.email)
        assert answer.url == "/console/sign-in/code/" and not is_in(client)
    assert client.post(answer.url, {"code": code(secret, 1)}).url == "/console/runs/" and is_in(client)


def test_with_no_password_account_changes_need_a_recent_sign_in(provider, tenant):
    client, _ = through(provider, person(tenant).user.email)
    assert len(turn_on_two_step(client, password="")[1]) == 10
    clock.advance(601)
    try:
        assert "Sign out and in again" in words(client.post("/console/account/two-step/change/", {"off": "1"}), 422)
    finally:
        clock.reset()


@pytest.mark.parametrize("token", [{"aud": "another-client"}, {"iss": "https://other.example"}, {"exp": 1}])
def test_a_token_meant_for_something_else_is_refused(provider, tenant, token):
    client, answer = through(provider, person(tenant).user.email, token=token)
    assert "did not finish" in words(answer, 401) and not is_in(client)


def test_the_way_back_works_only_in_the_browser_that_set_out(provider, tenant):
    address = callback(provider, stranger(), person(tenant).user.email)
    assert "did not finish" in words(stranger().get(address), 401)


def test_a_provider_that_is_down_or_not_set_up_is_explained():
    with configured(f"http://127.0.0.1:{free_port()}"):
        assert "cannot be reached" in words(stranger().get("/console/sign-in/provider/"), 503)
    with override_settings(SOCIALACCOUNT_PROVIDERS={}):
        assert "not set up" in words(stranger().get("/console/sign-in/provider/"), 404)
        assert stranger().get("/console/sign-in/oidc/callback/").status_code == 404
