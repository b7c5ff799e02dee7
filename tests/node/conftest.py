"""One release of the chart for all of these tests. Start them with run.sh."""

from contextlib import closing

import pytest

from node.prometheus import Prometheus
from node.rig import RIG, Node, Provider, Tenant, call, is_disposable
from support.lab import SYSTEM
from support.paths import ROOT


@pytest.fixture(scope="session")
def cluster():
    if not is_disposable():
        pytest.exit("These tests remove boundedrun and every run. Start them with tests/node/run.sh.", 2)
    with Node() as node:
        node.namespace(RIG)
        node.namespace(SYSTEM)
        try:
            node.install()
            yield node
        finally:
            node.uninstall()
            crds = [f"crd/{path.stem}.boundedrun.dev" for path in (ROOT / "crds").glob("*.yaml")]
            call(
                "kubectl", "delete", "--ignore-not-found", "--wait=false", f"ns/{RIG}", f"ns/{SYSTEM}", *crds
            )


@pytest.fixture(scope="session")
def prometheus(cluster):
    return Prometheus(cluster)


@pytest.fixture(scope="module")
def sim(cluster):
    with closing(Provider(cluster)) as provider:
        yield provider


@pytest.fixture(scope="module")
def lab(cluster, sim):
    with Tenant(cluster, sim) as tenant:
        yield tenant
