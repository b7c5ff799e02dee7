"""What a real kubelet, scheduler and admission do to a pod. All the runs start at once."""

import pytest

from node.rig import Tenant, container, script
from support.cluster import eventually
from support.lab import IDLE, sh

pytestmark = pytest.mark.node

TRUE = ["true"]
NEVER_STARTS = {
    # Nothing listens on the node's own port 1.
    "bad-image": ({"container": {"image": "127.0.0.1:1/missing:1"}}, "127.0.0.1:1/missing:1"),
    "unschedulable": (
        {"container": {"resources": {"requests": {"cpu": "999"}}}, "queueTimeout": "15s"},
        "Insufficient cpu",
    ),
    "refused": ({"container": {"securityContext": {"runAsUser": 0}}}, "violates PodSecurity"),
    "no-secret": ({"container": {"envFrom": [{"secretRef": {"name": "absent"}}]}}, '"absent" not found'),
    "no-storage": ({"workspace": {"size": "1Gi", "storageClassName": "absent"}}, "PersistentVolumeClaim"),
}
GREEDY = {"resources": {"limits": {"memory": "48Mi"}}}
SIDECARS = {
    "native-sidecar": {"initContainers": [container("sidecar", IDLE, restartPolicy="Always")]},
    "plain-sidecar": {"containers": [container("agent", TRUE), container("sidecar", IDLE)]},
}


@pytest.fixture(scope="module")
def runs(lab):
    def run(name, command=TRUE, **fields):
        return lab.run(command, name, roles=[], attempts=1, **fields)

    started = [
        *(run(name, startTimeout="25s", **fields) for name, (fields, _) in NEVER_STARTS.items()),
        *(run(name, pod=pod) for name, pod in SIDECARS.items()),
        run("oom", ["python", "-c", "b'x' * 2**30"], container=GREEDY),
        run("no-command", ["absent"]),
        run("deaf", sh("trap '' TERM; echo working; sleep 3000"), wallTime="3s", gracePeriod="10s"),
        run("deleted-job", IDLE),
    ]
    return {each.name: each for each in started}


def has_no_live_pod(run):
    return all(pod["status"]["phase"] in ("Succeeded", "Failed") for pod in run.pods())


def test_a_deleted_job_costs_no_attempt_and_is_made_again(cluster, runs):
    run = runs["deleted-job"].started()
    cluster.delete("jobs", run.namespace, run.status["start"]["job"])
    status = run.started(2).wait(phase="Running")
    [past] = status["history"]
    assert (past["outcome"], past["message"]) == ("Evicted", "the Job was deleted")
    assert status["spent"]["attempts"] == 0
    assert len(run.pods()) == 1


def test_a_deleted_namespace_goes_and_its_spending_stops(cluster, prometheus, sim, runs):
    with Tenant(cluster, sim) as tenant:
        tenant.ladder(worker=["big"])
        sim.model("big", chunk_delay=0.02)
        tenant.run(script("streamer", "worker"), gracePeriod="5s")
        gauge = f'boundedrun_budget_used_ratio{{namespace="{tenant.namespace}"}}'
        eventually(lambda: sim.bill().calls and prometheus.series(gauge))

        cluster.delete("namespaces", None, tenant.namespace)
        eventually(lambda: not cluster.get("runs", tenant.namespace, "run"))
        eventually(lambda: not prometheus.series(gauge))
        calls = sim.bill().calls
        eventually(lambda: not cluster.get("namespaces", None, tenant.namespace), timeout=120)
        assert sim.bill().calls <= calls + 1  # the one in flight


@pytest.mark.parametrize("name", NEVER_STARTS)
def test_a_pod_that_cannot_start_exhausts_the_run_with_the_cause(runs, name):
    run = runs[name]
    status = run.ended(phase="Exhausted", reason="StartFailed")
    assert NEVER_STARTS[name][1] in status["message"]
    assert (status["spent"]["attempts"], status["spent"]["wallSeconds"]) == (0, 0)
    eventually(lambda: not run.jobs() and not run.pods())


@pytest.mark.parametrize(
    ("name", "cause"), [("oom", "OOMKilled"), ("no-command", "executable file not found")]
)
def test_a_container_that_dies_costs_an_attempt_with_the_cause(runs, name, cause):
    status = runs[name].ended(phase="Exhausted", reason="AttemptsExhausted")
    assert cause in status["message"]


@pytest.mark.parametrize("name", SIDECARS)
def test_a_sidecar_neither_holds_up_success_nor_outlives_it(runs, name):
    assert runs[name].ended(phase="Succeeded")["start"]["number"] == 1
    eventually(lambda: has_no_live_pod(runs[name]))


def test_a_pod_that_ignores_its_deadline_is_killed_and_leaves_its_log(runs):
    run = runs["deaf"]
    run.ended(phase="Exhausted", reason="WallTimeExhausted")
    eventually(lambda: has_no_live_pod(run))
    assert run.logs() == "working\n"
