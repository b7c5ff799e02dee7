"""The nightly recipe, with real kubectl under the recipe's own service account."""

import json

import pytest
import yaml

from support.cluster import eventually
from support.lab import IDLE, Run
from support.paths import ROOT


@pytest.fixture
def nightly(lab, tmp_path):
    """Starts the CronJob's Job under a name, and returns what it printed.

    The embedded cluster has no images and mounts no tokens, so kubectl and the token come by variables.
    """
    cluster, namespace, kubeconfig = lab.cluster, lab.namespace, tmp_path / "kubeconfig"
    config, *_, cron = objects = list(
        yaml.safe_load_all((ROOT / "examples/nightly/cronjob.yaml").read_text())
    )
    run = yaml.safe_load(config["data"]["run.yaml"])
    run["spec"]["ladder"] = lab.ladder_name
    run["spec"]["template"]["spec"]["containers"][0]["command"] = IDLE
    config["data"]["run.yaml"] = yaml.safe_dump(run)
    cron["spec"]["suspend"] = True
    cron["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["env"] += [
        {"name": "KUBECONFIG", "value": str(kubeconfig)},
        {"name": "PATH", "value": cluster.env["PATH"]},
    ]
    cluster.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    applied = cluster.kubectl("apply", "-n", namespace, "-f", "-", input=yaml.safe_dump_all(objects))
    assert "PodSecurity" not in applied.stderr

    server = {"server": cluster.apiserver.url, "certificate-authority": str(cluster.dir / "pki/ca.crt")}
    token = cluster.kubectl("create", "token", "nightly", "-n", namespace).stdout.strip()
    access = {
        "clusters": [{"name": "it", "cluster": server}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": namespace}}],
        "current-context": "it",
    }
    kubeconfig.write_text(json.dumps(access))
    lab.ladder(worker=["big"])

    def start(name):
        cluster.kubectl("create", "job", name, "--from=cronjob/nightly", "-n", namespace)
        cluster.wait("jobs", namespace, name, succeeded=1)
        [pod] = cluster.list("pods", namespace, labels=f"job-name={name}")
        printed = cluster.logs(namespace, pod["metadata"]["name"])
        cluster.delete("jobs", namespace, name, propagationPolicy="Foreground")
        eventually(lambda: cluster.get("jobs", namespace, name) is None)
        return printed.strip()

    return start


@pytest.mark.slow
def test_a_night_is_skipped_only_while_a_run_of_its_series_is_active(lab, nightly):
    lab.idle("unrelated")

    assert nightly("monday").endswith("/monday created")
    monday = Run(lab, "monday").started()
    assert nightly("tuesday") == "Skipped: monday is still active"

    monday.exit(0)
    monday.wait(phase="Succeeded")
    assert nightly("monday") == "Skipped: monday exists already"
    assert nightly("wednesday").endswith("/wednesday created")

    wednesday = Run(lab, "wednesday").started()
    wednesday.patch(budget={"wallTime": "1s"})
    wednesday.wait(phase="Exhausted")
    assert nightly("thursday").endswith("/thursday created")
    runs = lab.cluster.list("runs", lab.namespace, labels="boundedrun.dev/series=nightly")
    assert {run["metadata"]["name"] for run in runs} == {"monday", "wednesday", "thursday"}
