"""Listening sockets and the ASGI server behind them."""

import errno
import resource
import socket
from typing import Any

import uvicorn

from constal.lib.errors import Conflict


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise Conflict(f"Cannot listen on port {port} of {host}: {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server(application: Any, **options: Any) -> uvicorn.Server:
    """There is no access log, because addresses can hold personal data."""
    settings = {"log_config": None, "access_log": False, "ws_max_size": 64 * 1024, "timeout_graceful_shutdown": 5}
    return uvicorn.Server(uvicorn.Config(application, **settings, **options))  # type: ignore[arg-type]


def allow_many_sockets() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10240) if most > 0 else 10240, most))
