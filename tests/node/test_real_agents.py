"""Real agents are paused and evicted in real pods.

These run only if HOLD_SECONDS is set, on the node of node.sh, and need tests/clients/install.sh. The pods
mount the agents from this machine, and reach the simulated providers at the node's address.
"""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from boundedrun.dev.simulator import Simulator
from clients import installed
from clients.interruptions import *  # noqa: F403 - the tests, which the embedded cluster runs too
from clients.trials import Site
from node.rig import IMAGE, RESTRICTED, call
from support.cluster import manifest
from support.lab import SYSTEM, Lab

pytestmark = [
    pytest.mark.node,
    pytest.mark.skipif("HOLD_SECONDS" not in os.environ, reason="set HOLD_SECONDS"),
]

NODE_ADDRESS = "10.244.0.1"


class LabWithAgents(Lab):
    """Its runs have our image in place of their own, and a user that the image does not know."""

    def apply(self, body):
        python = (installed.ROOT / "libraries/bin/python3").resolve().parents[1]
        lent = {"agents": installed.ROOT} | ({} if python == Path("/usr") else {"python": python})
        pod = body["spec"]["template"]["spec"]
        # That user could not enter the image's own /root, where these folders may be.
        pod["volumes"] = [{"name": "root", "emptyDir": {}}]
        mounts = [{"name": "root", "mountPath": "/root"}]
        for name, folder in lent.items():
            pod["volumes"].append({"name": name, "hostPath": {"path": str(folder)}})
            mounts.append({"name": name, "mountPath": str(folder), "readOnly": True})
        context = RESTRICTED | {"readOnlyRootFilesystem": False}
        pod["containers"][0] |= {"image": IMAGE, "volumeMounts": mounts, "securityContext": context}
        return super().apply(body)


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    def add_volume():
        folder = tmp_path_factory.mktemp("volume-")
        folder.chmod(0o777)
        spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
        volume = manifest("PersistentVolume", f"agents-{folder.name}", spec=spec)
        volume["spec"]["hostPath"] = {"path": str(folder)}
        cluster.request("POST", "/api/v1/persistentvolumes", json=volume)

    @contextmanager
    def new_lab():
        add_volume()
        with Simulator(host=NODE_ADDRESS) as sim, LabWithAgents(cluster, sim) as lab:
            cluster.namespace(lab.namespace, level="privileged")
            yield lab

    def workspace(run):
        [claim] = cluster.list("claims", run.namespace)
        volume = cluster.get(("v1", "persistentvolumes"), None, claim["spec"]["volumeName"])["spec"]
        return Path((volume.get("hostPath") or volume["local"])["path"])

    def restart():
        deployments = ["deployment/boundedrun-operator", "deployment/boundedrun-gateway"]
        for verb in ("restart", "status"):
            call("kubectl", "rollout", verb, "--namespace", SYSTEM, *deployments)

    return Site(new_lab, installed.find().variables, workspace, restart)
