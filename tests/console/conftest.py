import html
import re

import pytest
from django.test import Client

HTMX = {"HX-Request": "true"}


def client_of(member=None, **options):
    client = Client(HTTP_HOST="localhost", **options)
    if member:
        client.force_login(member.user)
    return client


def words(response, status=200):
    """What a person reads on the page."""
    assert response.status_code == status, response.text
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", response.text)).split())


def buttons(response):
    """Those of the page's own work. Every side panel offers an admin Reveal."""
    return [name for name in re.findall(r"<button[^>]*>([\w ]+)</button>", response.text) if name != "Reveal"]


def label(chat):
    """What a signed-in customer is called while they are redacted."""
    return f"Customer {chat.session_id[-4:].upper()}"


def reveal(client, chat, reason="A complaint"):
    return client.post(f"/console/conversations/{chat.session_id}/reveal/", {"reason": reason})


@pytest.fixture
def desk(harness):
    from tests.console.desk import Desk

    return Desk(harness)


@pytest.fixture
def owner(desk):
    return client_of(desk.member("admin"))


@pytest.fixture
def teammate(desk):
    return client_of(desk.member("support"))


@pytest.fixture
def auditor(desk):
    return client_of(desk.member("auditor"))


@pytest.fixture
def outsider(tenant):
    from constal.tenants.actions import add_member

    return client_of(add_member(tenant, f"admin@{tenant}.example", "Otto", "admin", None))
