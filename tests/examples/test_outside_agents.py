"""The recipes for agents that are not our pods."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from cli.wrapped import CALL
from examples.manifests import EXAMPLES
from support.cluster import eventually, manifest
from support.lab import SYSTEM, Run, sh
from support.users import kubeconfig_of, rule

pytestmark = pytest.mark.slow


def objects(path):
    return list(yaml.safe_load_all((EXAMPLES / path).read_text()))


def test_a_deployments_pods_share_one_budget_and_go_on_when_it_is_extended(lab):
    """The embedded cluster has no controller for Deployments, so the test makes the pods, before the run."""
    lab.ladder(worker=["big"])
    budget, deployment = objects("deployment/deployment.yaml")
    pod = deployment["spec"]["template"]["spec"]
    pod["containers"][0]["command"] = sh(f"while :; do {CALL} || sleep 0.2; done")
    names = [f"bot-{n}" for n in range(deployment["spec"]["replicas"])]
    lab.cluster.apply(*(manifest("Pod", name, spec=pod) for name in names), namespace=lab.namespace)
    budget["spec"]["ladder"], budget["spec"]["budget"]["calls"] = lab.ladder_name, 6
    run = lab.apply(budget)

    run.wait(phase="Exhausted", reason="CallsExhausted")
    eventually(lambda: lab.sim.bill().calls == 6)
    run.patch(budget={"calls": 15})
    run.wait(lambda status: status["start"]["number"] == 2, phase="Exhausted")
    eventually(lambda: lab.sim.bill().calls == 15)
    for name in names:
        assert (
            lab.cluster.get("pods", lab.namespace, name)["status"]["containerStatuses"][0]["restartCount"]
            == 0
        )


def test_a_ci_job_passes_within_its_budget_and_fails_with_a_handoff_past_it(lab, tmp_path):
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=500)  # a cent a call
    lab.ladder(worker=["big"])
    _, role, _ = objects("ci/rbac.yaml")
    kubeconfig = kubeconfig_of(lab.cluster, lab.namespace, "ci", tmp_path, *role["rules"])
    # The chart gives everyone this right on the gateway's Service.
    finder = rule(["get"], "services", group="")
    rbac = "rbac.authorization.k8s.io"
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": lab.namespace},
        "subjects": [{"kind": "ServiceAccount", "name": "ci", "namespace": lab.namespace}],
    }
    lab.cluster.apply(
        manifest("Role", lab.namespace, f"{rbac}/v1", rules=[finder]),
        manifest("RoleBinding", lab.namespace, f"{rbac}/v1", **binding),
        namespace=SYSTEM,
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "KUBECONFIG": str(kubeconfig), "LADDER": lab.ladder_name, "COST": "0.05"}

    def job(name, script):
        command = [EXAMPLES / "ci/job.sh", name, *sh(script)]
        return subprocess.run(command, env=env, cwd=tmp_path, stdin=subprocess.DEVNULL).returncode

    assert job("review-1", CALL) == 0
    assert Run(lab, "review-1").status["phase"] == "Succeeded" and not (tmp_path / "handoff.md").exists()
    assert job("review-2", f"while {CALL}; do :; done") == 3
    assert "CostExhausted" in (tmp_path / "handoff.md").read_text()
    assert lab.sim.bill().pico_usd <= 0.06 * 10**12
