import signal
from pathlib import Path

import pytest

from tests.cluster.doorway import Doorway
from tests.cluster.rig import Cluster
from tests.servers import serving


@pytest.fixture(scope="package")
def doorway():
    return Doorway()


@pytest.fixture(scope="package")
def shared_cluster(doorway):
    """Five processes start together on an empty database. Each worker holds two runs, so a third needs the other."""
    with serving(doorway) as url, Cluster("tests.cluster.agents", DOORWAY_URL=url) as cluster:
        for _ in range(2):
            cluster.add_web()
            cluster.add_worker("--capacity=2", "--queue=default", "--queue=narrow", "--queue=paced")
        cluster.apply((Path(__file__).parent / "manifest.toml").read_text())
        cluster.wait_until_ready()
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Whatever an earlier test stopped is running again."""
    for process in shared_cluster.webs + shared_cluster.workers:
        process.send(signal.SIGCONT) if process.process.poll() is None else process.start()
    shared_cluster.wait_until_ready()
    return shared_cluster
