"""A whole cluster on loopback: PostgreSQL, Redis, web processes and workers."""

import base64
import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg

from tests import services
from tests.processes import Process, Server, constal
from tests.servers import until

READY = "worker is ready"


class Worker(Process):
    def __init__(self, home, *arguments, **variables):
        super().__init__(home, "worker", "--grace=120", *arguments, **variables)

    def start(self):
        self._earlier = self.log.count(READY) if hasattr(self, "process") else 0
        super().start()

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, self.log
            return self.log.count(READY) > self._earlier

        until(ready, 150)
        return self


class Cluster(ExitStack):
    """Each process has a home of its own, as if on its own host. They share only the two servers and the key."""

    def __init__(self, agents, *, fsync=False, **variables):
        super().__init__()
        with ExitStack() as undo:
            undo.push(self)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="constal-cluster-")))
            self.postgres = self.enter_context(closing(services.Postgres(fsync=fsync)))
            self.redis = self.enter_context(closing(services.Redis()))
            self.variables = {
                "CONSTAL_DATABASE_URL": self.postgres.new_database(),
                "CONSTAL_REDIS_URL": self.redis.url,
                "CONSTAL_KEY": base64.b64encode(os.urandom(32)).decode(),
                "CONSTAL_AGENTS": agents,
                "PYTHONFAULTHANDLER": "1",
                "FREEZE_FOLDER": str(self.folder),
                **variables,
            }
            undo.pop_all()
        self.webs, self.workers = [], []

    def home(self):
        return tempfile.mkdtemp(dir=self.folder)

    def add_web(self):
        self.webs.append(self.enter_context(closing(Server(self.home(), **self.variables))))

    def add_worker(self, *arguments, **variables):
        self.workers.append(self.enter_context(closing(Worker(self.home(), *arguments, **self.variables | variables))))
        return self.workers[-1]

    def wait_until_ready(self):
        for process in self.webs + self.workers:
            process.wait_until_ready()

    def apply(self, manifest):
        file = self.folder / "manifest.toml"
        file.write_text(manifest)
        applied = constal(self.home(), "apply", file, **self.variables)
        assert applied.returncode == 0, applied.stderr

    def query(self, sql, *values):
        with psycopg.connect(self.variables["CONSTAL_DATABASE_URL"]) as connection:
            return connection.execute(sql, values).fetchall()

    def process(self, pid):
        return next(process for process in self.webs + self.workers if process.process.pid == pid)

    def frozen(self, name):
        """Wait for the process that calls `freeze_once(name)`."""
        marker = self.folder / name
        pid = int(until(lambda: marker.exists() and marker.read_text()))
        until(lambda: os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOHANG))
        return self.process(pid)


def terminate(process):
    process.send(signal.SIGTERM)
    return exit_status(process)


def exit_status(process):
    """The wait is shorter than a worker's grace."""
    try:
        return process.process.wait(30)
    except subprocess.TimeoutExpired:
        process.send(signal.SIGABRT)
        process.process.wait()
        raise AssertionError(f"It did not exit. Its log ends with its threads:\n{process.log[-8000:]}") from None
