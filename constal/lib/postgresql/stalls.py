"""A process that freezes or is cut off inside a transaction keeps its row locks until the server ends its session."""

from typing import Any

from django.conf import settings
from django.db import connections


def limited(options: dict[str, Any], **more: object) -> dict[str, Any]:
    """Connection options under which that takes half a lease, so that those it holds up keep their own leases."""
    limit = int(settings.CONSTAL_LEASE_SECONDS * 500)
    # A session whose client has stopped reading a large result is not idle, and only the second limit ends it.
    parameters = {"idle_in_transaction_session_timeout": limit, "tcp_user_timeout": limit, **more}
    flags = " ".join(f"-c {name}={value}" for name, value in parameters.items())
    return {**options, "options": f"{options.get('options', '')} {flags}".strip()}


def limit_pool() -> None:
    """For the web process. Commands such as `apply` do slow work in a transaction, and lock no session."""
    connection: Any = connections["default"]
    if connection.vendor == "postgresql":
        connection.settings_dict["OPTIONS"] = limited(connection.settings_dict["OPTIONS"])
        connection.close_pool()
