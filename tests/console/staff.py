"""People who sign in as people do, each from a network address of their own, and their authenticator apps."""

import base64
import itertools
import re
import time
import uuid

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import override_settings

from constal.tenants.actions import add_member
from constal.tenants.models import AuditEntry
from tests.console.conftest import client_of

PASSWORD = "a long enough password"
_addresses = itertools.count(1)


@pytest.fixture(autouse=True)
def quick_hashes():
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        yield


def person(tenant, role="admin", name="Kim"):
    return add_member(tenant, f"{uuid.uuid4().hex[:8]}@{tenant}.example", name, role, PASSWORD)


def stranger(**options):
    return client_of(REMOTE_ADDR=f"2001:db8:{next(_addresses):x}::1", **options)


def sign_in(client, member, password=PASSWORD):
    return client.post("/console/sign-in/", {"login": member.user.email, "password": password})


def signed_in(member, **options):
    client = stranger(**options)
    assert sign_in(client, member).url == "/console/"
    return client


def is_in(client):
    return client.get("/console/").status_code == 200


def code(secret, periods=0):
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30 * periods).decode()


def turn_on_two_step(client, password=PASSWORD):
    """Returns the key and the recovery codes. It uses up the present code."""
    signed = re.search('name="secret" value="([^"]+)"', client.get("/console/account/two-step/").text)[1]
    secret = signed.partition(":")[0]
    page = client.post("/console/account/two-step/on/", {"secret": signed, "code": code(secret), "password": password})
    return secret, recovery_codes(page)


def recovery_codes(page):
    return re.findall(r"<li>(\d{8})</li>", page.text)


def logged(tenant, kind):
    entries = AuditEntry.of(tenant).filter(action__startswith=f"{kind}.").order_by("id")
    return [f"{entry.action.partition('.')[2]} {entry.detail}".strip() for entry in entries]
