"""Bringing an installation up: its home, its schema and its key."""

import os

import django
from cryptography.exceptions import InvalidTag
from django.apps import apps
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
        _unlock()
    connection.close()


def _unlock() -> None:
    if sealing.installation_key() is None and not apps.get_model("tenants", "RootKey").objects.exists():
        sealing.write_key(home.path() / sealing.KEY_FILE, sealing.Key())
    try:
        sealing.root_key()
    except InvalidTag:
        if not _finish_rotation():
            raise ImproperlyConfigured("The installation key is not the one that sealed this database.") from None


def _finish_rotation() -> bool:
    """The key file is replaced only by a successor that the database has already accepted."""
    successor = home.path() / sealing.NEXT_KEY_FILE
    if os.environ.get("CONSTAL_KEY") or not successor.exists():
        return False
    try:
        key = sealing.parse_key(successor.read_text(), successor.name)
        key.unwrap(apps.get_model("tenants", "RootKey").objects.get().wrapped, sealing.ROOT)
    except InvalidTag:
        return False
    successor.replace(home.path() / sealing.KEY_FILE)
    return bool(sealing.root_key())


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
