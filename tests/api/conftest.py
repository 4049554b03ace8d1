"""pytest may load this before Django is set up, so the fixtures import what they need."""

from contextlib import ExitStack

import httpx2
import pytest

from tests.servers import serving


@pytest.fixture(scope="module")
def url():
    from constal.asgi import application

    with serving(application) as address:
        yield f"{address}/api/v1"


@pytest.fixture
def h(harness):
    from tests.operations.store import open_store

    return open_store(harness)


@pytest.fixture
def client(url):
    """Makes a key for a tenant, and a client that sends it."""
    from constal.tenants import keys
    from constal.tenants.actions import add_member

    def make(tenant, scopes=keys.SCOPES, *, role="admin", customers=("*",), maker="ada"):
        admin = add_member(tenant, f"{maker}@{tenant}.example", maker.title(), "admin", None)
        _, secret = keys.create(admin, "test", scopes, role, customers)
        headers = {"Authorization": f"Bearer {secret}"}
        return stack.enter_context(httpx2.Client(base_url=url, headers=headers, trust_env=False))

    with ExitStack() as stack:
        yield make


@pytest.fixture
def api(client, h):
    return client(h.tenant)


def ok(response):
    assert response.is_success, response.text
    return response.json()
