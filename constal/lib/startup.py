"""Bringing an installation up: its home, its schema and its key."""

import os
from typing import Any

import django
from cryptography.exceptions import InvalidTag
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from constal.lib import home, sealing

_MIGRATION_LOCK = 0x636F6E7374616C


def set_up_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "constal.settings")
    if not apps.ready:
        django.setup()


def prepare() -> None:
    """Safe to run in several processes at once. A key is made only for an installation that has no data."""
    set_up_django()
    home.path().mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(home.path() / "start.lock"):
        _migrate()
        tenant = apps.get_model("tenants", "Tenant").objects.first()
        if not sealing.has_installation_key():
            if tenant:
                raise ImproperlyConfigured(
                    f"The database holds sealed data, but there is no installation key. Restore "
                    f"{home.path() / sealing.KEY_FILE}, or set CONSTAL_KEY."
                )
            sealing.create_installation_key()
    try:
        key = sealing.installation_key()
        if settings.CONSTAL_REDIS_URL and not tenant:
            tenant = _first_tenant(key)
        if tenant:
            key.unwrap(tenant.wrapped_key, tenant.id)
    except InvalidTag:
        raise ImproperlyConfigured("The installation key is not the one that sealed this database.") from None
    connection.close()


def _first_tenant(key: sealing.Key) -> Any:
    """Ties an empty database to one key, or each of a cluster's hosts could start with a key of its own."""
    defaults = {"name": "default", "wrapped_key": key.wrap(sealing.Key(), "default")}
    return apps.get_model("tenants", "Tenant").objects.get_or_create(id="default", defaults=defaults)[0]


def _migrate() -> None:
    migrations = MigrationExecutor(connection)
    if not migrations.migration_plan(migrations.loader.graph.leaf_nodes()):
        return
    shared = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        if shared:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            call_command("migrate", verbosity=0, skip_checks=True)
        finally:
            if shared:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
