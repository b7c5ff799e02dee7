"""Among many spending runs, spend alone is written seldom, and everything else at once."""

import pytest

from boundedrun.api.run import WATCHED_UNTIL
from boundedrun.cli.client.cluster import Cluster as Connection
from boundedrun.cli.client.watch import Watch
from support.cluster import eventually

pytestmark = pytest.mark.slow


def is_unhurried(run):
    run.chat().raise_for_status()
    return any(grant.get("unhurried") for grant in run.status["ledger"]["grants"])


def test_a_run_in_a_large_fleet_is_exact_loud_and_live_for_a_watcher(lab):
    lab.ladder(worker=["big"])
    runs = [lab.submit(f"run-{n}") for n in range(40)]
    for run in runs:
        run.started()
    for run in runs:
        run.chat().raise_for_status()
    watched, ending = runs[:2]
    eventually(lambda: is_unhurried(watched) and is_unhurried(ending))

    ending.exit(0)
    connection = Connection(lab.namespace, None, str(lab.cluster.kubeconfig), local=False)
    Watch(connection, watched.name)

    assert ending.ended(phase="Succeeded")["spent"]["calls"] >= 2
    assert WATCHED_UNTIL in watched.get()["metadata"]["annotations"]
    eventually(lambda: not is_unhurried(watched))
    eventually(lambda: sum(run.status["spent"]["calls"] for run in runs) == lab.sim.bill().calls)
