"""An unreliable outside service. Its record of what it applied is what the cluster is judged by."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

DROPPED, ERROR_BEFORE, ERROR_AFTER = "applied, connection dropped", "5xx, not applied", "applied, then 5xx"
_ODDS = {DROPPED: 6, ERROR_BEFORE: 6, ERROR_AFTER: 2, None: 86}


class Service(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, seed):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.applied = defaultdict(list)
        """The id of each time that a write was applied, by its reference."""
        self.faults, self.tokens = Counter(), {}
        self._seed, self._by_key, self._requests = seed, defaultdict(list), Counter()
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Its callers are killed in mid-request."""

    def token(self, ref, seconds):
        with self._changed:
            return self._changed.wait_for(lambda: self.tokens.get(ref), seconds)

    def read(self, path, arguments):
        with self._changed:
            if path == "announce":
                self.tokens[arguments["ref"]] = arguments["token"]
                self._changed.notify_all()
                return 200, {}
            asked = arguments.get("ref") or arguments["key"]
            if self._dice(path, asked).random() < 0.05:
                self.faults["5xx on a read"] += 1
                return 503, {}
            return 200, list(self._by_key[asked]) if path == "find" else {"ref": asked}

    def write(self, effect, ref, key):
        """Returns a status and a body, or no status to drop the connection."""
        with self._changed:
            if random.Random(f"{self._seed} refuse {ref}").random() < 0.02:
                self.faults["refused"] += 1
                return 422, {"detail": "Not this one."}
            dice = self._dice(effect, ref)
            (fault,) = dice.choices(list(_ODDS), _ODDS.values())
            self.faults.update([fault] if fault else [])
            if fault == ERROR_BEFORE:
                return 500, {}
            if not (effect == "idempotent" and self._by_key[key]):
                self._by_key[key].append({"id": dice.randrange(1, 10**9)})
                self.applied[ref].append(self._by_key[key][-1]["id"])
            record = self._by_key[key][-1]
        time.sleep(dice.uniform(0, 0.2))  # So that a worker which dies often has writes in flight.
        return {DROPPED: None, ERROR_AFTER: 502, None: 201}[fault], record

    def _dice(self, path, subject):
        self._requests[path, subject] += 1
        return random.Random(f"{self._seed} {path} {subject} {self._requests[path, subject]}")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self._answer(*self.server.read(address.path[1:], dict(parse_qsl(address.query))))

    def do_POST(self):
        ref = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["ref"]
        self._answer(*self.server.write(self.path[1:], ref, self.headers["Idempotency-Key"]))

    def _answer(self, status, value):
        if status:
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
