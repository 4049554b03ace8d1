"""Loopback sites for the browser to visit, and one that it must never reach."""

import socket
from contextlib import contextmanager

from starlette.requests import Request
from starlette.responses import HTMLResponse

from tests.servers import serving


class Site:
    """Serves `pages`: HTML, a response, or a function of the request that gives either."""

    def reset(self, **pages):
        self.pages, self.requests = pages, []

    @property
    def writes(self):
        return [(each.url.path, each.data) for each in self.requests if each.method not in ("GET", "HEAD")]

    async def __call__(self, scope, receive, send):
        request = Request({**scope, "type": "http", "method": scope.get("method", "SOCKET")}, receive)
        request.data = (await request.body()).decode() if scope["type"] == "http" else ""
        self.requests.append(request)
        page = self.pages.get(request.url.path[1:], HTMLResponse("Missing", 404))
        page = page(request) if callable(page) and not hasattr(page, "status_code") else page
        await (HTMLResponse(page) if isinstance(page, str) else page)(scope, receive, send)


@contextmanager
def site():
    found = Site()
    found.reset()
    with serving(found) as found.url:
        yield found


class Outside:
    """Notices any connection or datagram, even one that carries no request."""

    def __init__(self):
        self._tcp = socket.create_server(("127.0.0.1", 0))
        self._udp = socket.socket(type=socket.SOCK_DGRAM)
        self._udp.bind(("127.0.0.1", 0))
        self.host, self.udp = (f"127.0.0.1:{each.getsockname()[1]}" for each in self.sockets)
        self.url = f"http://{self.host}"

    @property
    def sockets(self):
        return [self._tcp, self._udp]

    def close(self):
        for each in self.sockets:
            each.close()
