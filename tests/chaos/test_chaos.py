import json
import signal
import subprocess
import sys

import pytest

from tests import services
from tests.processes import ROOT, environment


@pytest.fixture
def run_module(tmp_path):
    """In a process of its own, because it joins the database of the cluster that it starts."""
    services.require("postgresql", "initdb")
    services.require("redis-server", "redis-server")

    def run(*arguments):
        command = [sys.executable, "-m", *arguments]
        with subprocess.Popen(command, cwd=ROOT, env=environment(tmp_path), stdout=subprocess.PIPE) as process:
            try:
                return json.loads(process.communicate()[0])
            finally:
                process.send_signal(signal.SIGINT)  # After a timeout, this lets it stop its cluster.

    return run


def test_every_promise_holds_under_every_kind_of_fault(run_module):
    report = run_module("tests.chaos", "--runs=200", "--seed=1")
    assert report["violations"] == {}
    assert (len(report["process faults"]), len(report["service faults"])) == (8, 5)
    assert report["outcomes"]["events acknowledged"] == 200
    for seen in ("writes applied", "buttons pressed", "events redelivered", "unknown outcomes settled as done"):
        assert report["outcomes"][seen]


def test_the_checks_fail_when_fencing_is_removed(run_module):
    found = run_module("tests.chaos.zombie")
    assert found["fenced"] == {}
    assert "event_run_twice" in found["unfenced"]
