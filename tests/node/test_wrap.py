"""`wrap` from outside a real cluster, with no rights but the CI recipe's and those that the chart gives."""

import sys

import pytest
import yaml

from cli.wrapped import CALL
from examples.manifests import EXAMPLES
from node.rig import call
from support.cluster import eventually
from support.lab import Run, sh
from support.users import kubeconfig_of

pytestmark = pytest.mark.node


def test_a_tenant_reaches_the_gateway_through_the_api_server(cluster, sim, lab, tmp_path):
    lab.ladder(worker=["big"])
    _, role, _ = yaml.safe_load_all((EXAMPLES / "ci/rbac.yaml").read_text())
    cluster.kubeconfig = tmp_path / "admin"
    cluster.kubeconfig.write_text(call("kubectl", "config", "view", "--flatten", "--minify", "-o", "json"))
    kubeconfig = kubeconfig_of(cluster, lab.namespace, "ci", tmp_path, *role["rules"])
    wrap = ["wrap", "mine", "--kubeconfig", str(kubeconfig), "--ladder", lab.ladder_name, "--cost", "1"]

    call(sys.executable, "-m", "boundedrun", *wrap, "--", *sh(f"{CALL} && {CALL}"))

    assert Run(lab, "mine").status["phase"] == "Succeeded"
    eventually(lambda: sim.bill().calls == Run(lab, "mine").status["spent"]["calls"] == 2)
