"""The embedded cluster, for any test that asks for `cluster` or `namespace`. See support/cluster.py."""

import gc
import os
import signal

import pytest

from support.cluster import Cluster

pytest_plugins = ["support.fixtures"]
pytest.register_assert_rewrite("clients.interruptions", "clients.trials")
os.environ["BOUNDEDRUN_HISTORY"] = "false"  # for `--local`: it takes seconds to start, and few tests need it
# By default, the API servers and the tests themselves spend much of their CPU on collecting garbage.
os.environ.setdefault("GOGC", "300")
gc.set_threshold(50_000)
# Several clusters share the cores, so a second thread in each would mostly spin in search of work.
os.environ.setdefault("GOMAXPROCS", "1")

# A shell's background job inherits these as ignored, and so would every program that a test interrupts.
for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGQUIT, signal.SIG_DFL)):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One `boundedrun dev` with two gateways, shared by all the tests of a worker."""
    with Cluster(tmp_path_factory.mktemp("cluster"), gateways=2) as started:
        yield started


@pytest.fixture
def namespace(cluster):
    name = cluster.new_namespace()
    yield name
    cluster.clear(name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows, beside a failure, the logs of every cluster that the test had as a fixture."""
    report = yield
    if report.failed:
        for value in getattr(item, "funcargs", {}).values():
            if isinstance(value, Cluster):
                report.sections.extend(value.log_tails().items())
    return report
