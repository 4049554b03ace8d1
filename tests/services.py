"""Throw-away PostgreSQL and Redis servers, and Chromium. A missing program skips its tests, except under CI."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
import redis

from tests.servers import free_port, until

POSTGRES_FOLDERS = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)


def find(*names):
    path = os.pathsep.join([os.environ["PATH"], *POSTGRES_FOLDERS])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def require(package, *names):
    if found := find(*names):
        return found
    message = f"{names[0]} is not installed. On Debian: apt-get install {package}"
    return pytest.fail(message) if os.environ.get("CI") == "true" else pytest.skip(message)


class Postgres:
    def __init__(self, *, fsync=False):
        self._bin = Path(require("postgresql", "initdb")).resolve().parent
        self._folder = tempfile.mkdtemp(prefix="constal-postgres-")
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c max_connections=200 -c fsync={fsync:d}"
        self._run("initdb", "--no-sync", "-A", "trust", "-U", "constal", "-E", "UTF8", "--no-locale")
        self.start()

    def _run(self, program, *arguments):
        command = [self._bin / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", f"{self._folder}/log", "-o", self._options)

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(f"postgresql://constal@127.0.0.1:{self.port}/postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return f"postgresql://constal@127.0.0.1:{self.port}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)


class Redis:
    def __init__(self):
        self._program = require("redis-server", "redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def close(self):
        self._process.kill()
        self._process.wait()
