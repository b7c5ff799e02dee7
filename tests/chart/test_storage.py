"""The chart makes the history's claim only where it can be bound, so that no install waits for it."""

import subprocess

import pytest

from support.cluster import Cluster
from support.lab import SYSTEM
from support.paths import CHART, tool

pytestmark = [pytest.mark.tools, pytest.mark.timeout(600)]

DISK = {"accessModes": ["ReadWriteOnce"]}
SIZE = {"storage": "10Gi"}
STORAGE = {
    "/apis/storage.k8s.io/v1/storageclasses": {
        "metadata": {"name": "disk", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": "example.com/disk",
    },
    "/api/v1/persistentvolumes": {
        "metadata": {"name": "disk"},
        "spec": DISK | {"capacity": SIZE, "hostPath": {"path": "/disk"}},
    },
    f"/api/v1/namespaces/{SYSTEM}/persistentvolumeclaims": {
        "metadata": {"name": "boundedrun-history"},
        "spec": DISK | {"resources": {"requests": SIZE}},
    },
}


def test_without_storage_the_history_starts_on_no_volume_and_helm_says_so(tmp_path):
    def claims_and_warns():
        command = [tool("helm"), "install", "boundedrun", CHART, "--namespace", SYSTEM, "--take-ownership"]
        command += ["--dry-run=server", "--set", "crds.install=false"]
        done = subprocess.run(command, env=cluster.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return "kind: PersistentVolumeClaim" in done.stdout, "is lost with its pod" in done.stdout

    with Cluster(tmp_path, operator=False) as cluster:
        assert claims_and_warns() == (False, True)
        for path, body in STORAGE.items():
            cluster.request("POST", path, json=body)
            assert claims_and_warns() == (True, False), path
            cluster.request("DELETE", f"{path}/{body['metadata']['name']}")
            if path.endswith("/persistentvolumes"):  # No controller here takes its finalizer off.
                cluster.patch(("v1", "persistentvolumes"), None, "disk", {"metadata": {"finalizers": None}})
