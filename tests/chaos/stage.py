"""The cluster under test. This process joins its database, so models are imported only once it is open."""

import logging
import os
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path

from constal.lib import startup
from tests.chaos.service import Service
from tests.cluster.rig import Cluster

LEASE_SECONDS = 2
TENANT = "default"


@contextmanager
def stage(seed):
    """Yields a configured cluster with no processes yet, and its outside service."""
    variables = {"CONSTAL_LEASE_SECONDS": str(LEASE_SECONDS)}
    with closing(Service(seed)) as service, Cluster("tests.chaos.agents", fsync=True, **variables) as cluster:
        os.environ.update(cluster.variables, CONSTAL_HOME=cluster.home())
        startup.prepare()
        logging.disable(logging.WARNING)  # This process meets the same outages.
        _configure(service)
        yield cluster, service


def _configure(service):
    from django.db import connection

    from constal.catalog.manifest import Manifest
    from runs import deploying, registry

    text = (Path(__file__).parent / "manifest.toml").read_text().replace("SERVICE_URL", service.url)
    deploying.apply(Manifest(**tomllib.loads(text)), registry.configured())
    connection.close()
