import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def folder(tmp_path):
    from tests.knowledge.library import ARTICLES  # Django is not set up when this file is imported.

    for name, text in ARTICLES.items():
        (tmp_path / "articles" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "articles" / name).write_text(text)
    return tmp_path / "articles"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, self.server.otherwise)
        page = page(self) if callable(page) else page
        status, headers, body = page if isinstance(page, tuple) else (200, {"Content-Type": "text/html"}, page)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a loopback server. Each of its `pages` is HTML, (status, headers, body), or a function giving either."""
    servers = []

    def start(pages):
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.pages, server.asked, server.otherwise = dict(pages), [], (404, {}, "")
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
