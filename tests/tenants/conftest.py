import pytest

from constal.lib import clock


@pytest.fixture
def join(tenant):
    from constal.tenants.actions import add_member

    return lambda name, role: add_member(tenant, f"{name}@{tenant}.example", name, role, None)


@pytest.fixture
def admin(join):
    return join("ada", "admin")


@pytest.fixture
def advance():
    yield clock.advance
    clock.reset()
