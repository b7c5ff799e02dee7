"""Real agents are paused and evicted on the embedded cluster."""

from contextlib import contextmanager

import pytest

from boundedrun.dev.simulator import Simulator
from clients.interruptions import *  # noqa: F403 - the tests, which the real node runs too
from clients.trials import Site
from examples.manifests import workspace
from support.lab import Lab

pytestmark = pytest.mark.clients


@pytest.fixture(scope="module")
def site(cluster, clients):
    @contextmanager
    def new_lab():
        with Simulator() as sim, Lab(cluster, sim) as lab:
            yield lab

    return Site(new_lab, clients.variables, workspace)
