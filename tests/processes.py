"""The product's own commands, as real processes."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import httpx2

from tests.servers import free_port, until

ROOT = Path(__file__).parent.parent
CONSTAL = [sys.executable, str(ROOT / "manage.py")]


_schema = None


def keep_schema(migrated):
    """New homes start from this database's tables, because migrating each one would take seconds."""
    global _schema
    with closing(sqlite3.connect(migrated)) as source:
        source.execute("VACUUM INTO ?", [_schema := str(Path(migrated).with_name("schema"))])
    with closing(sqlite3.connect(_schema)) as copy, copy:
        copy.execute("DELETE FROM tenants_rootkey")


def environment(home, **variables):
    database = Path(home) / "constal.sqlite3"
    if _schema and database.parent.is_dir() and not database.exists() and "CONSTAL_DATABASE_URL" not in variables:
        shutil.copy(_schema, database)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CONSTAL_")}
    return inherited | {"CONSTAL_HOME": str(home), "CONSTAL_LEASE_SECONDS": "3"} | variables


def constal(home, *arguments, **variables):
    command = [*CONSTAL, *map(str, arguments)]
    return subprocess.run(command, env=environment(home, **variables), capture_output=True, text=True, timeout=120)


class Process:
    def __init__(self, home, *arguments, **variables):
        Path(home).mkdir(exist_ok=True)
        self._log = Path(home) / f"{arguments[0]}-{uuid.uuid4().hex[:6]}.log"
        self._command, self._environment = [*CONSTAL, *map(str, arguments)], environment(home, **variables)
        self.start()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log, cwd=ROOT)

    @property
    def log(self):
        return self._log.read_text()

    def send(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.send(signal.SIGKILL)
        self.process.wait()

    close = kill


class Server(Process):
    def __init__(self, home, command="serve", **variables):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(home, command, "--port", port, **variables)

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, self.log
            try:
                return httpx2.get(f"{self.url}/readyz", timeout=120).is_success
            except httpx2.TransportError:
                return False

        until(ready, 150)
        return self


class Demo(Server):
    def __init__(self, home, **variables):
        super().__init__(home, "demo", **variables)
        self.wait_until_ready()
        self.details = json.loads((Path(home) / "demo.json").read_text())

    def shop(self, path):
        headers = {"Authorization": f"Bearer {self.details['shop_key']}"}
        return httpx2.get(self.details["shop_url"] + path, headers=headers).json()

    def staff(self, role):
        return next(person for person in self.details["staff"] if person["role"] == role)


class Customer:
    """A client of the conversation API."""

    def __init__(self, url, channel, identity=None):
        bearer = {"Authorization": f"Bearer {identity}"} if identity else {}
        started = (
            httpx2.post(f"{url}/api/v1/channels/{channel}/conversations", headers=bearer).raise_for_status().json()
        )
        self.id, self.token = started["id"], started["token"]
        self.socket_url = f"{url.replace('http', 'ws')}/api/v1/conversations/{self.id}/socket"
        headers = {"Authorization": f"Bearer {self.token}", "Connection": "close"}
        self.http = httpx2.Client(base_url=f"{url}/api/v1/conversations/{self.id}", headers=headers)
        self._seen = 0

    def say(self, text, event_id=None):
        return self.http.post("/messages", json={"event_id": event_id or uuid.uuid4().hex, "text": text})

    def answer(self, event, value):
        return self.http.post(f"/waits/{event['wait']}", json=value)

    def events(self, after=0):
        return self.http.get("/events", params={"after": after}).raise_for_status().json()["events"]

    def next(self, kind, **fields):
        """Wait for the next event of this type that has these fields."""
        wanted = {"type": kind, **fields}.items()
        event = until(lambda: next((e for e in self.events(self._seen) if wanted <= e.items()), None))
        self._seen = event["seq"]
        return event

    def ask(self, text):
        self.say(text).raise_for_status()
        return self.next("message", role="assistant")
