import os
import tempfile
import uuid

import django
import pytest
from django.core.management import call_command


def pytest_configure():
    os.environ["CONSTAL_HOME"] = tempfile.mkdtemp()
    os.environ["DJANGO_SETTINGS_MODULE"] = "constal.settings"
    django.setup()


@pytest.fixture(scope="session")
def database():
    from constal.lib import sealing

    sealing.create_installation_key()
    call_command("migrate", verbosity=0, skip_checks=True)


@pytest.fixture
def tenant(database):
    """The id of a new tenant. Tests share one database and are kept apart as tenants are."""
    from constal.tenants.actions import ensure_tenant

    return ensure_tenant(f"t-{uuid.uuid4().hex[:12]}").id
