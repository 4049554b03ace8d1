"""Replacing the installation key. It wraps one root key, so this is one row, and running processes go on."""

import os

from django.db import transaction
from filelock import FileLock

from constal.lib import home, sealing
from constal.lib.errors import Invalid
from constal.tenants.actions import audit
from constal.tenants.models import RootKey, Tenant
from runs import erasure


def rotate_installation_key() -> None:
    """The new key is on disk before the database needs it, and start-up finishes a rotation that was cut short."""
    given = os.environ.get("CONSTAL_NEW_KEY")
    if os.environ.get("CONSTAL_KEY") and not given:
        raise Invalid(
            "The key comes from CONSTAL_KEY, so put its successor in CONSTAL_NEW_KEY: openssl rand -base64 32"
        )
    key = sealing.parse_key(given, "CONSTAL_NEW_KEY") if given else sealing.Key()
    next_file = home.path() / sealing.NEXT_KEY_FILE
    with FileLock(home.path() / "start.lock"):
        if not os.environ.get("CONSTAL_KEY"):
            sealing.write_key(next_file, key)
        with transaction.atomic():
            RootKey.objects.update(wrapped=key.wrap(sealing.root_key(), sealing.ROOT))
            for tenant in Tenant.objects.values_list("id", flat=True):
                audit(tenant, None, "installation_key.rotated", "")
        if next_file.exists():
            next_file.replace(home.path() / sealing.KEY_FILE)
    erasure.scrub()
