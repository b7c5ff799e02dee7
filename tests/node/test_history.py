"""The history as the chart installs it, and a tenant who has the `edit` role in one namespace."""

import json
import subprocess
import sys

import pytest
import yaml

from boundedrun.kube.resources import HISTORY_API_SERVICE
from node.rig import Tenant, call, inside, script
from support.cluster import eventually, manifest
from support.console import console
from support.lab import SYSTEM, chat_body, sh
from support.users import RBAC

pytestmark = pytest.mark.node

API_SERVICES = ("apiregistration.k8s.io/v1", "apiservices")
WORKS = """echo file of $WHO > /workspace/out; echo log of $WHO
trap 'echo last words; exit 1' TERM; sleep 999 & wait"""
EXEC = ["kubectl", "exec", "--namespace", SYSTEM, "deploy/boundedrun-history"]
BACKUP = ["--", "python", "-m", "boundedrun.history.backup"]


def boundedrun(*args):
    return subprocess.run(
        [sys.executable, "-m", "boundedrun", *map(str, args)], capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def runs(cluster, sim, lab):
    """Two runs of one name, each of which has made a call and written a file and a log."""
    with Tenant(cluster, sim) as other:
        made = []
        for tenant, who in ((lab, "ours"), (other, "theirs")):
            tenant.ladder(worker=[f"model-of-{who}"])
            fields = {
                "record": "Content",
                "workspace": {"size": "100Mi"},
                "goal": f"goal of {who}",
                "costUSD": 1,
            }
            made.append(tenant.run(sh(WORKS), container={"env": [{"name": "WHO", "value": who}]}, **fields))
        for run, who in zip(made, ("ours", "theirs"), strict=True):
            run.started()
            eventually(lambda run=run: run.pods()[-1]["status"]["phase"] == "Running")
            request = ("POST", "/v1/chat/completions", None, chat_body(f"prompt of {who}"))
            assert json.loads(inside(run, *script("ask", json.dumps([request]))))[0][0] == 200
        yield made


@pytest.fixture(scope="module")
def alice(cluster, lab, tmp_path_factory):
    """Her kubeconfig gets its token from a credential plugin."""
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "edit"},
        "subjects": [{"kind": "ServiceAccount", "name": "alice", "namespace": lab.namespace}],
    }
    rights = manifest("RoleBinding", "alice", f"{RBAC}/v1", **binding)
    cluster.apply(manifest("ServiceAccount", "alice"), rights, namespace=lab.namespace)
    token = call("kubectl", "create", "token", "alice", "--namespace", lab.namespace).strip()
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
    config = yaml.safe_load(call("kubectl", "config", "view", "--minify", "--flatten"))
    plugin = {"apiVersion": version, "command": "echo", "args": [credential], "interactiveMode": "Never"}
    config["users"][0]["user"] = {"exec": plugin}
    config["contexts"][0]["context"]["namespace"] = lab.namespace
    (path := tmp_path_factory.mktemp("alice") / "kubeconfig").write_text(json.dumps(config))
    return path


def test_a_tenant_has_all_of_it_for_their_own_runs_and_nothing_of_anothers(cluster, runs, alice, tmp_path):
    ours, theirs = runs

    def shown(*args):
        done = boundedrun(*args, "--kubeconfig", alice)
        assert done.returncode == 0, done.stderr
        assert "theirs" not in done.stdout and theirs.namespace not in done.stdout
        return done.stdout

    eventually(lambda: "sim/model-of-ours" in shown("calls", "run"))
    assert "model-of-ours" in shown("report", "--by", "namespace,model,day")
    assert "prompt of ours" in shown("transcript", "run")
    shown("cp", "run:out", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "file of ours\n"
    shown("extend", "run", "--cost", 1)
    assert ":alice with boundedrun-cli changed costUSD" in ours.event("BudgetChanged")["message"]
    pod = ours.pods()[0]["metadata"]["name"]
    cluster.evict(ours.namespace, pod)
    eventually(lambda: cluster.get("pods", ours.namespace, pod) is None)
    assert eventually(lambda: shown("logs", "run", "--start", 1)) == "log of ours\nlast words\n"

    for verb in (
        ["calls", "run"],
        ["report"],
        ["transcript", "run"],
        ["logs", "run"],
        ["cp", "run:out", tmp_path / "x"],
    ):
        done = boundedrun(*verb, "--kubeconfig", alice, "--namespace", theirs.namespace)
        assert done.returncode == 1 and "No permission" in done.stderr and not done.stdout
    assert "No permission" in boundedrun("report", "-A", "--kubeconfig", alice).stderr
    assert (
        "no run named"
        in boundedrun("calls", "run", "--uid", theirs.get()["metadata"]["uid"], "--kubeconfig", alice).stderr
    )

    with console("ui", "--kubeconfig", alice) as ui:
        page = f"runs/{ours.namespace}/run"
        eventually(lambda: "goal of ours" in ui.read("runs"))
        assert "model-of-ours" in ui.read(f"{page}/calls") and "prompt of ours" in ui.read(
            f"{page}/transcript"
        )
        assert "last words" in ui.read(f"{page}/logs?start=1") and "model-of-ours" in ui.read("spend.csv")
        ui.press(f"{page}/extend", costUSD="1")
        assert ours.get()["spec"]["budget"]["costUSD"] == 3
        seen = " ".join(
            map(ui.read, ["", "runs", "batches", "deleted", "spend", "spend.csv", "quotas", page])
        )
        assert "theirs" not in seen and theirs.namespace not in seen
        for tab in ("", "/calls", "/logs", "/transcript"):
            assert "theirs" not in ui.read(f"runs/{theirs.namespace}/run{tab}", status=403)


def test_the_history_outlives_its_pod_and_a_backup_restores(cluster, runs):
    def answer():
        return boundedrun("calls", "run", "--namespace", runs[0].namespace).stdout

    before = eventually(answer)
    saved = subprocess.run([*EXEC, *BACKUP], capture_output=True, check=True).stdout
    subprocess.run([*EXEC, "--stdin", *BACKUP, "--restore"], input=saved, check=True)
    scale = ["kubectl", "scale", "--namespace", SYSTEM, "deploy/boundedrun-history"]
    call(*scale, "--replicas=0")
    eventually(lambda: not cluster.own_pods("history"))

    assert cluster.get(API_SERVICES, None, HISTORY_API_SERVICE) is None
    call(*scale, "--replicas=1")
    assert eventually(answer) == before
    assert cluster.get(API_SERVICES, None, HISTORY_API_SERVICE)["metadata"]["ownerReferences"]
