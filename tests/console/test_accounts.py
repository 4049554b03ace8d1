import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.db import connection

from constal.tenants import actions
from tests.console.conftest import HTMX, words
from tests.console.staff import (
    PASSWORD,
    code,
    is_in,
    logged,
    person,
    quick_hashes,  # noqa: F401
    recovery_codes,
    sign_in,
    signed_in,
    stranger,
    turn_on_two_step,
)
from tests.processes import Server, constal

SECOND_STEP = "/console/sign-in/code/"
NEW = {"new": "quite another password", "again": "quite another password"}


def at_second_step(member):
    client = stranger()
    assert sign_in(client, member).url == SECOND_STEP
    return client


def test_sign_ins_failures_and_sign_outs_are_audited(tenant):
    kim, client = person(tenant), stranger()
    sign_in(client, kim, "wrong"), sign_in(client, kim), client.post("/console/sign-out/")
    assert logged(tenant, "account") == ["sign_in_failed password", "signed_in password", "signed_out"]


def test_five_failures_from_anywhere_lock_one_account_even_when_they_race(tenant):
    kim, other = person(tenant), person(tenant)

    def guess(_):
        try:
            return words(sign_in(stranger(), kim, "wrong"))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum("do not match" in page for page in pool.map(guess, range(8))) <= 5
    for attempt in range(5):
        guess(attempt)
    assert logged(tenant, "account") == ["sign_in_failed password"] * 5
    assert "too many failed attempts" in words(sign_in(stranger(), kim))
    assert is_in(signed_in(other))


def test_ten_failures_lock_one_network_address(tenant):
    kim, client = person(tenant), stranger()
    for number in range(10):
        client.post("/console/sign-in/", {"login": f"{number}@{tenant}.example", "password": "wrong"})
    assert "too many failed attempts" in words(sign_in(client, kim))
    assert is_in(signed_in(kim))


def test_two_processes_behind_a_proxy_share_the_limit_and_tell_clients_apart(tmp_path):
    def attempt(server, forwarded, email, password="wrong"):
        proxy = {"X-Forwarded-For": forwarded, "X-Forwarded-Proto": "https", "Cookie": f"constal_csrf={'a' * 32}"}
        proxy |= {"Origin": server.url.replace("http", "https"), "X-CSRFToken": "a" * 32}
        return httpx2.post(f"{server.url}/console/sign-in/", data={"login": email, "password": password}, headers=proxy)

    (tmp_path / "quick.py").write_text(
        "from constal.settings import *\nPASSWORD_HASHERS = ['django.contrib.auth.hashers.MD5PasswordHasher']"
    )
    quick = {"PYTHONPATH": str(tmp_path), "DJANGO_SETTINGS_MODULE": "quick"}
    password = constal(tmp_path, "staff", "kim@example.com", **quick).stdout.split()[-1]
    with closing(Server(tmp_path, **quick)) as first, closing(Server(tmp_path, **quick)) as second:
        servers = [first.wait_until_ready(), second.wait_until_ready()]
        for number in range(10):
            claimed = f"198.51.100.{number}, 203.0.113.7"
            assert "do not match" in attempt(servers[number % 2], claimed, f"{number}@example.com").text
        assert "too many failed" in attempt(first, "203.0.113.7", "kim@example.com", password).text
        welcome = attempt(second, "203.0.113.8", "kim@example.com", password)
    cookies = welcome.headers.get_list("Set-Cookie")
    assert welcome.status_code == 302 and len(cookies) == 2 and all("Secure" in cookie for cookie in cookies)


def test_two_step_needs_a_code_which_works_once(tenant):
    kim = person(tenant)
    secret, _ = turn_on_two_step(signed_in(kim))
    client, right = at_second_step(kim), code(secret, 1)
    assert not is_in(client)
    assert client.post(SECOND_STEP, {"credential": "{}"}).url == SECOND_STEP
    assert "not right" in words(client.post(SECOND_STEP, {"code": code(secret, 9)}))
    assert client.post(SECOND_STEP, {"code": f"{right[:3]} {right[3:]}"}).url == "/console/" and is_in(client)
    assert "has been used" in words(at_second_step(kim).post(SECOND_STEP, {"code": right}))
    assert logged(tenant, "account")[1:4] == [
        "two_step_on",
        "sign_in_failed second step",
        "signed_in password, authenticator code",
    ]


def test_codes_cannot_be_guessed_by_starting_again(tenant):
    kim = person(tenant)
    secret, _ = turn_on_two_step(signed_in(kim))
    for _ in range(5):
        at_second_step(kim).post(SECOND_STEP, {"code": "é"})
    assert "too many failed" in words(at_second_step(kim).post(SECOND_STEP, {"code": code(secret, 1)}))


def test_a_recovery_code_works_once_and_until_it_is_replaced(tenant):
    kim = person(tenant)
    own = signed_in(kim)
    _, codes = turn_on_two_step(own)

    def works(recovery):
        return at_second_step(kim).post(SECOND_STEP, {"code": recovery}).status_code == 302

    assert works(codes[0]) and not works(codes[0])
    page = words(own.get("/console/account/"))
    assert "9 recovery codes left" in page and codes[1] not in page
    fresh = recovery_codes(own.post("/console/account/two-step/change/", {"password": PASSWORD}))
    assert works(fresh[0]) and not works(codes[1])


def test_two_step_secrets_are_sealed_at_rest(tenant):
    kim = person(tenant)
    secret, _ = turn_on_two_step(signed_in(kim))
    totp, recovery = Authenticator.objects.filter(user=kim.user).order_by("-type")
    stored = json.dumps([totp.data, recovery.data, *(session.get_decoded() for session in Session.objects.all())])
    assert secret not in stored and secret.encode().hex() not in stored
    assert len(recovery.data["seed"]) > 80


def test_two_step_changes_need_the_password_and_a_right_code(tenant):
    kim = person(tenant)
    client = signed_in(kim)
    signed = re.search('name="secret" value="([^"]+)"', client.get("/console/account/two-step/").text)[1]
    form = {"secret": signed, "code": code(signed.partition(":")[0]), "password": PASSWORD}
    for wrong in ({"password": "wrong"}, {"code": "0"}, {"secret": "AAAA"}):
        assert client.post("/console/account/two-step/on/", form | wrong).status_code == 422
    assert is_in(signed_in(kim))
    turn_on_two_step(client)
    assert client.post("/console/account/two-step/on/", form).status_code == 409
    assert client.post("/console/account/two-step/change/", {"off": "1", "password": "wrong"}).status_code == 422
    at_second_step(kim)
    client.post("/console/account/two-step/change/", {"off": "1", "password": PASSWORD})
    assert is_in(signed_in(kim))


def test_a_new_password_ends_the_other_sessions(tenant):
    kim = person(tenant, "auditor")
    here, elsewhere = signed_in(kim), signed_in(kim)
    assert "is changed" in words(here.post("/console/account/password/", NEW | {"password": PASSWORD}))
    assert is_in(here) and not is_in(elsewhere)
    assert "do not match" in words(sign_in(stranger(), kim))
    assert sign_in(stranger(), kim, NEW["new"]).url == "/console/"


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({"password": "wrong"}, "not your current password"),
        ({"password": "\0"}, "not your current password"),
        ({"again": "a third password"}, "differ"),
        ({"new": "short", "again": "short"}, "at least 12"),
        ({"new": "qwertyuiop123", "again": "qwertyuiop123"}, "too common"),
    ],
)
def test_a_bad_password_change_says_why_and_changes_nothing(tenant, form, reason):
    kim = person(tenant)
    answer = signed_in(kim).post("/console/account/password/", NEW | {"password": PASSWORD} | form, headers=HTMX)
    assert reason in words(answer, 422) and is_in(signed_in(kim))


@pytest.fixture
def two_tenants(tenant):
    kim, other = person(tenant), actions.create_tenant(f"{tenant}-b", "Second shop").id
    return kim, actions.add_member(other, kim.user.email, "", "support", None)


def test_a_person_switches_between_their_own_tenants_with_the_role_in_each(two_tenants):
    first, second = two_tenants
    client = signed_in(first)
    assert client.get("/console/settings/people/").status_code == 200
    assert client.post("/console/account/switch/", {"tenant": "somebody-elses"}).status_code == 404
    client.post("/console/account/switch/", {"tenant": second.tenant_id})
    assert "Second shop" in words(client.get("/console/"))
    assert client.get("/console/settings/people/").status_code == 403


def test_a_page_left_open_cannot_act_in_the_tenant_switched_to(two_tenants):
    first, second = two_tenants
    actions.add_member(second.tenant_id, first.user.email, "", "admin", None)
    client, form = signed_in(first), {"email": "new@example.com", "role": "admin"}
    client.handler.enforce_csrf_checks = True
    stale = {"csrfmiddlewaretoken": client.cookies["constal_csrf"].value}
    client.post("/console/account/switch/", stale | {"tenant": second.tenant_id})
    assert "has expired" in words(client.post("/console/settings/people/invite/", form | stale), 403)
    htmx = HTMX | {"Constal-Tenant": first.tenant_id, "X-CSRFToken": client.cookies["constal_csrf"].value}
    assert "no longer working" in words(client.post("/console/settings/people/invite/", form, headers=htmx), 403)


def test_somebody_removed_from_one_tenant_lands_in_their_other(two_tenants):
    first, _ = two_tenants
    client = signed_in(first)
    actions.remove_member(person(first.tenant_id), first.pk)
    assert client.post("/console/account/password/", NEW).status_code == 403
    assert "Second shop" in words(client.get("/console/"))
