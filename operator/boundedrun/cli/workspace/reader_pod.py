"""A short-lived pod that mounts a run's workspace read-only. The caller makes it, with their own rights."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from boundedrun.api.fields import API_VERSION, Json
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import main_container
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.errors import Failure, TimedOut
from boundedrun.controller.jobs import labels
from boundedrun.controller.jobs.manifests import WRITABLE
from boundedrun.core.handoff.briefing import WORKSPACE_PATH, volume_claim_name
from boundedrun.core.start import verify_pod
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import CLAIMS, PODS

CONTAINER = "reader"
LIFETIME_SECONDS = 3600
"""The pod ends by itself after this, so a command that was killed does not keep the volume on one node."""

# These decide where the agent's image may be pulled and run, and who may read the files that it wrote.
_AS_THE_AGENTS_POD = (
    "imagePullSecrets",
    "nodeSelector",
    "runtimeClassName",
    "securityContext",
    "serviceAccountName",
    "tolerations",
)
_RESOURCES = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "128Mi"}}
_WILL_NOT_START = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_POLL_SECONDS = 0.2
NEEDS_PROGRAMS = "The image needs `sleep` and `tar`: name one that has them, with --image."


@contextmanager
def running(cluster: Cluster, run: BoundedRun, image: str | None, timeout: float) -> Iterator[str]:
    """Yields the pod's path on the API server once it runs, and deletes the pod afterwards."""
    claim = _claim(cluster, run)
    pods = path(PODS, cluster.namespace)
    made = cluster.write("POST", pods, manifest(run, claim, image, _node_that_has(cluster, claim)))
    url = f"{pods}/{made['metadata']['name']}"
    try:
        _await_start(cluster, url, timeout)
        yield url
    finally:
        with ignoring(404):
            cluster.write("DELETE", url, {})


def manifest(run: BoundedRun, claim: str, image: str | None, node: str | None) -> Json:
    template = verify_pod.template(run)
    agent = main_container(template)
    reader = {
        "name": CONTAINER,
        "image": image or agent["image"],
        "imagePullPolicy": None if image else agent.get("imagePullPolicy"),
        "command": ["sleep", str(LIFETIME_SECONDS)],
        "securityContext": agent.get("securityContext"),
        "resources": _RESOURCES,
        "volumeMounts": [{"name": "workspace", "mountPath": WORKSPACE_PATH, "readOnly": True}],
    }
    spec: Json = {field: template["spec"].get(field) for field in _AS_THE_AGENTS_POD} | {
        "containers": [reader],
        "volumes": [{"name": "workspace", "persistentVolumeClaim": {"claimName": claim}}],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": LIFETIME_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }
    if run.spec.workspace and run.spec.workspace.size:
        spec["securityContext"] = WRITABLE | (spec["securityContext"] or {})
    if node:
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec["affinity"] = {"nodeAffinity": required}
    name, uid = run.metadata.name, run.metadata.uid
    metadata = {
        "generateName": f"{name[:50].rstrip('-.')}-cp-",
        # The run's UID puts the pod under the same NetworkPolicy as the agent, whose image it runs.
        "labels": template["metadata"]["labels"] | {labels.RUN_UID: uid, labels.PART: "copy"},
        "ownerReferences": [{"apiVersion": API_VERSION, "kind": "BoundedRun", "name": name, "uid": uid}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _claim(cluster: Cluster, run: BoundedRun) -> str:
    name, claim = run.metadata.name, volume_claim_name(run)
    if claim is None:
        where = "A local run works in the folder where you started it."
        raise Failure(
            f"{name} has no workspace. {where if cluster.local else 'A run gets one with --workspace SIZE.'}"
        )
    try:
        cluster.get(path(CLAIMS, cluster.namespace, claim))
    except NotFound:
        cause = "" if run.status.start else ", because the run has not started"
        raise Failure(f"The workspace of {name}, the claim {claim}, does not exist{cause}.") from None
    return claim


def _node_that_has(cluster: Cluster, claim: str) -> str | None:
    """Most volumes attach to one node at a time, so the reader must join any pod that is using this one."""
    for pod in cluster.items(path(PODS, cluster.namespace), fieldSelector="status.phase=Running"):
        claims = [volume.get("persistentVolumeClaim", {}) for volume in pod["spec"].get("volumes", [])]
        if any(each.get("claimName") == claim for each in claims):
            return str(pod["spec"]["nodeName"])
    return None


def _await_start(cluster: Cluster, url: str, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while (status := cluster.get(url)["status"])["phase"] != "Running":
        states = [each["state"] for each in status.get("containerStatuses", [])]
        ended = [state["terminated"] for state in states if "terminated" in state]
        waits = [state["waiting"] for state in states if "waiting" in state]
        unmet = [each for each in status.get("conditions", []) if each["status"] == "False"]
        told = (each.get("message") or each.get("reason") for each in (*ended, status, *waits, *unmet))
        why = next(filter(None, told), "it is pending")
        if status["phase"] != "Pending" or any(each.get("reason") in _WILL_NOT_START for each in waits):
            step = NEEDS_PROGRAMS if ended else "Another image can be named with --image."
            raise Failure(f"The pod that reads the workspace did not start: {why}. {step}")
        if time.monotonic() > deadline:
            raise TimedOut(f"The pod that reads the workspace has not started: {why}. Raise --timeout.")
        time.sleep(_POLL_SECONDS)
