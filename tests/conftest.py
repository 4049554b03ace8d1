import atexit
import gc
import os
import shutil
import tempfile
import uuid
from contextlib import ExitStack, closing

import pytest
from django.db import connection

from constal.lib import startup
from tests import processes, services
from tests.servers import serving

DATABASE = os.environ.get("TEST_DATABASE", "sqlite")
"""Or "postgresql"."""


def set_up_django():
    """On an installation of the test run's own. It happens on import, before any other conftest can load a model."""
    for name in [name for name in os.environ if name.startswith("CONSTAL_")]:
        del os.environ[name]
    os.environ["CONSTAL_HOME"] = home = tempfile.mkdtemp(prefix="constal-test-")
    atexit.register(shutil.rmtree, home)
    if DATABASE == "postgresql" and services.find("initdb"):
        server = services.Postgres()
        atexit.register(server.close)
        os.environ["CONSTAL_DATABASE_URL"] = server.new_database()
    startup.prepare()
    if connection.vendor == "sqlite":
        processes.keep_schema(f"{home}/constal.sqlite3")


gc.set_threshold(50_000)  # Otherwise much of the run goes to scanning the modules that it has imported.
set_up_django()


@pytest.fixture(autouse=True, scope="session")
def database():
    if DATABASE == "postgresql":
        services.require("postgresql", "initdb")
    assert connection.vendor == DATABASE


@pytest.fixture
def tenant():
    """The id of a new tenant. Tests share one database and are kept apart as tenants are."""
    from constal.tenants.actions import ensure_tenant

    return ensure_tenant(f"t-{uuid.uuid4().hex[:12]}").id


@pytest.fixture
def harness():
    """Opens a constal.testing.Harness that closes with the test."""
    from constal.testing import Harness

    with ExitStack() as stack:
        yield lambda *agents, **options: stack.enter_context(Harness(*agents, **options))


@pytest.fixture(scope="module")
def url():
    """The web process without its executor, since each harness has its own."""
    from constal.asgi import application
    from runs import live

    async def app(scope, receive, send):
        if scope["type"] != "lifespan":
            return await application(scope, receive, send)
        async with live.publishing():
            for phase in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{phase}.complete"})
        return None

    with serving(app, lifespan="on") as address:
        yield address


@pytest.fixture(scope="session")
def postgres():
    with closing(services.Postgres()) as server:
        yield server


@pytest.fixture
def redis():
    with closing(services.Redis()) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Closed with its module, because Playwright keeps an event loop running on the main thread."""
    from playwright.sync_api import sync_playwright

    path = services.require("chromium", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
