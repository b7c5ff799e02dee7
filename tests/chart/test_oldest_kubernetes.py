"""The chart, the CRDs and a run, on a real control plane of the oldest version that the chart declares."""

import re
import subprocess

import pytest
import yaml

from support.cluster import ApiError, Cluster
from support.lab import SYSTEM, Lab, agent
from support.paths import CHART, tool

pytestmark = [pytest.mark.tools, pytest.mark.timeout(600)]

DECLARED = yaml.safe_load((CHART / "Chart.yaml").read_text())["kubeVersion"]
OLDEST = re.fullmatch(r">=(1\.\d+)\.0-0", DECLARED)[1]


def test_the_chart_installs_and_a_run_is_stopped_extended_and_finished(tmp_path, sim):
    with Cluster(tmp_path, env={"BOUNDEDRUN_KUBERNETES": OLDEST}) as cluster, Lab(cluster, sim) as lab:
        assert cluster.request("GET", "/version").json()["gitVersion"].startswith(f"v{OLDEST}.")
        # Its Deployments get no pods here. The cluster's own operator and gateway serve the run.
        cluster.kubectl("delete", "service", "boundedrun-gateway", "--namespace", SYSTEM)
        install = [tool("helm"), "install", "boundedrun", CHART, "--namespace", SYSTEM, "--take-ownership"]
        done = subprocess.run(install, env=cluster.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

        for wrong in (0, -1, 10**16, "0", "0.0k", "-1", "5 million", "1G", 1.5):
            with pytest.raises(ApiError, match="contextWindow"):
                lab.ladder(worker=[lab.rung("big", contextWindow=wrong)])
        lab.ladder(worker=[lab.rung("big", contextWindow="0.5M", maxOutputTokens=4096)])

        run = lab.run(agent("ledgered", tmp_path / "diary", 4), calls=2, verify={"command": ["true"]})
        run.ended(phase="Exhausted", reason="CallsExhausted")
        run.patch(budget={"calls": 100})
        run.ended(phase="Succeeded")
        run.agrees_with(sim.bill())
