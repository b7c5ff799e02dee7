"""These tests share a cluster of their own, because it has the history service."""

import pytest

from boundedrun.dev.simulator import Simulator
from support.cluster import Cluster
from support.console import console
from support.lab import Lab


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), history=True) as started:
        yield started


@pytest.fixture
def lab(cluster):
    with Simulator() as sim, Lab(cluster, sim) as made:
        sim.model("big", input_usd_per_million=0, output_usd_per_million=500)  # a cent a call
        made.ladder(worker=["big"])
        yield made


@pytest.fixture
def ui(lab):
    with console("ui", "--kubeconfig", lab.cluster.kubeconfig, "-n", lab.namespace) as opened:
        yield opened
