"""The objects that a start is made of. These builders take no client."""

import base64
import copy
import math
from collections.abc import Collection
from dataclasses import dataclass

from boundedrun import freezer
from boundedrun.api.fields import API_VERSION, Json
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import Verify, main_container
from boundedrun.api.start import ModelCard, Start
from boundedrun.controller.jobs import labels, preset_container
from boundedrun.controller.jobs.model_variables import model_variables
from boundedrun.core.budget import spend
from boundedrun.core.handoff import briefing
from boundedrun.core.handoff.briefing import WORKSPACE_PATH
from boundedrun.core.start import external, inheritance, verify_pod

FILES_PATH = "/var/run/boundedrun"
RESULT_PATH = "/dev/termination-log"
DEADLINE_SLACK_SECONDS = 5
"""The operator stops a pod on time and keeps its logs. The Job's deadline is for when it is away."""

_TOKEN_VARIABLES = ("BOUNDEDRUN_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")
_CA_VARIABLES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_FILES = {"name": "boundedrun", "mountPath": FILES_PATH, "readOnly": True}
_WORKSPACE = {"name": "boundedrun-workspace", "mountPath": WORKSPACE_PATH}
WRITABLE = {"fsGroup": 65532, "fsGroupChangePolicy": "OnRootMismatch"}
_FREEZER_RESOURCES = {
    "requests": {"cpu": "5m", "memory": "24Mi"},
    "limits": {"cpu": "200m", "memory": "64Mi"},
}
_WHO_RUNS = ("runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions", "readOnlyRootFilesystem")
_RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@dataclass(frozen=True)
class Installation:
    gateway_url: str
    image: str
    """boundedrun's own image, for the containers that guard `verify.protect`."""
    trusted: str = ""
    """For a gateway with a private CA: that CA and the public ones, as PEM."""


def verify_job_name(start: Start) -> str:
    return f"{start.job}-verify{start.verify_evictions or ''}"


def secret(run: BoundedRun, start: Start, token: str, setup: Installation) -> Json:
    return _secret(run, start, start.job, {"token": token, "brief.txt": briefing.brief(run)}, setup)


def token_secret(run: BoundedRun, start: Start, token: str, setup: Installation) -> Json:
    """For a run with no template. It has a pod's variables too, so that `envFrom` connects any container."""
    texts = {"token": token} | external_variables(run, start, setup.gateway_url, token, own=())
    return _secret(run, start, external.secret_name(run.metadata), texts, setup)


def external_variables(
    run: BoundedRun, start: Start, url: str, token: str, own: Collection[str]
) -> dict[str, str]:
    """What connects a process that is not in our pod. `own` names the variables that its user has chosen."""
    hints = {name: value for name, value in _hints(run, start, url, own).items() if name not in own}
    return hints | _addresses(url) | dict.fromkeys(_TOKEN_VARIABLES, token)


def _secret(run: BoundedRun, start: Start, name: str, texts: dict[str, str], setup: Installation) -> Json:
    if setup.trusted:
        texts["ca.crt"] = setup.trusted
    return {
        "metadata": _metadata(run, name, _labels(run, start, "agent")),
        "immutable": True,
        "data": {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()},
    }


def volume_claim(run: BoundedRun) -> Json | None:
    workspace = run.spec.workspace
    if workspace is None or workspace.size is None:
        return None
    return {
        "metadata": _metadata(run, str(briefing.volume_claim_name(run)), {labels.RUN_UID: run.metadata.uid}),
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": workspace.size}},
            "storageClassName": workspace.storage_class_name,
        },
    }


def agent_job(run: BoundedRun, start: Start, setup: Installation) -> Json:
    template = copy.deepcopy(run.spec.template)
    template["metadata"] = inheritance.metadata(run.metadata, template.get("metadata", {}))
    preset_container.fill_in(main_container(template), run)
    agent = _prepare_pod(template, run, start, "agent")
    spec = template["spec"]
    files = [{"key": name, "path": name} for name in ["brief.txt", *(["ca.crt"] if setup.trusted else [])]]
    spec["volumes"].append({"name": _FILES["name"], "secret": {"secretName": start.job, "items": files}})
    for container in [*spec["initContainers"], *spec["containers"]]:
        _connect(container, run, start, setup)
    # The kubelet copies this file into the pod's status, so a result needs no volume and no network.
    _set_variables(agent, {"BOUNDEDRUN_RESULT": agent.get("terminationMessagePath") or RESULT_PATH})
    if run.spec.verify and run.spec.verify.protect and run.status.baseline is None:
        # Last, so that it sees what the user's own init containers put in the workspace.
        guard = _guard(agent, setup, ["record", *run.spec.verify.protect])
        _connect(guard, run, start, setup)
        spec["initContainers"].append(guard)
    if run.spec.freeze and run.spec.pause:
        spec["initContainers"].append(sidecar := _freezer(agent, spec, start, setup))
        _connect(sidecar, run, start, setup)
        _set_variables(agent, {freezer.MARK: start.job})
        spec["shareProcessNamespace"] = True
    seconds_left = spend.wall_limit(run) - start.wall_seconds_before
    if not run.spec.is_bound_to_a_node:
        spec["schedulingGates"] = [*(spec.get("schedulingGates") or []), {"name": labels.GATE}]
    return _job(run, start.job, template, seconds_left + DEADLINE_SLACK_SECONDS)


def verify_job(run: BoundedRun, start: Start, check: Verify, setup: Installation) -> Json:
    """The agent's pod with the check for its command, and with no token."""
    template = verify_pod.template(run)
    agent = _prepare_pod(template, run, start, "verify")
    spec = template["spec"]
    agent |= {"command": check.command, "image": check.image or agent["image"]}
    if run.spec.workspace and not (run.spec.agent and agent.get("workingDir")):
        agent["workingDir"] = WORKSPACE_PATH
    if check.protect:
        expected = run.status.baseline or ["unrecorded"] * len(check.protect)
        pairs = [f"{digest}:{path}" for digest, path in zip(expected, check.protect, strict=True)]
        spec["initContainers"].insert(0, _guard(agent, setup, ["check", *pairs]))
        # Compiled Python is left out of the digests, so it must not be what runs.
        _set_variables(agent, {"PYTHONPYCACHEPREFIX": "/nonexistent", "PYTHONDONTWRITEBYTECODE": "1"})
    seconds = check.timeout + run.spec.queue_timeout + run.spec.start_timeout + DEADLINE_SLACK_SECONDS
    return _job(run, verify_job_name(start), template, seconds)


def _prepare_pod(template: Json, run: BoundedRun, start: Start, part: str) -> Json:
    """Edits the template, and gives its main container."""
    metadata, spec, agent = template["metadata"], template["spec"], main_container(template)
    metadata["labels"] |= _labels(run, start, part)
    metadata["annotations"][labels.MAIN_CONTAINER] = agent["name"]
    spec["restartPolicy"] = "Never"
    spec.pop("activeDeadlineSeconds", None)  # budget.wallTime takes its place.
    spec.setdefault("automountServiceAccountToken", False)
    spec.setdefault("enableServiceLinks", False)
    spec.setdefault("terminationGracePeriodSeconds", math.ceil(run.spec.grace_period))
    spec["initContainers"], spec["volumes"] = spec.get("initContainers") or [], spec.get("volumes") or []
    if claim_name := briefing.volume_claim_name(run):
        spec["volumes"].append(
            {"name": _WORKSPACE["name"], "persistentVolumeClaim": {"claimName": claim_name}}
        )
        for container in [*spec["initContainers"], *spec["containers"]]:
            _mount_workspace(container)
    if run.spec.workspace and run.spec.workspace.size:
        # A new disk belongs to root. A user's own volume is skipped, to keep its files' group.
        spec["securityContext"] = WRITABLE | (spec.get("securityContext") or {})
    return agent


def _mount_workspace(container: Json) -> None:
    container["volumeMounts"] = [*(container.get("volumeMounts") or []), _WORKSPACE]
    _set_variables(container, {"BOUNDEDRUN_WORKSPACE": WORKSPACE_PATH})


def _connect(container: Json, run: BoundedRun, start: Start, setup: Installation) -> None:
    """Points a container's clients at the gateway. The template can override `hints`, but not `fixed`."""
    url = setup.gateway_url
    token = {"secretKeyRef": {"name": start.job, "key": "token"}}
    fixed: Json = dict.fromkeys(_TOKEN_VARIABLES, token) | _addresses(url)
    fixed |= {"BOUNDEDRUN_ATTEMPT": str(start.number), "BOUNDEDRUN_BRIEF": f"{FILES_PATH}/brief.txt"}
    own = {variable.get("name") for variable in container.get("env") or []}
    hints = _hints(run, start, url, own)
    hints |= dict.fromkeys(_CA_VARIABLES, f"{FILES_PATH}/ca.crt") if setup.trusted else {}
    _set_variables(container, fixed | {name: value for name, value in hints.items() if name not in own})
    container["volumeMounts"] = [*(container.get("volumeMounts") or []), _FILES]


def _addresses(url: str) -> dict[str, str]:
    return {
        "BOUNDEDRUN_URL": url,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
    }


def _hints(run: BoundedRun, start: Start, url: str, own: Collection[str]) -> dict[str, str]:
    hints = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    if roles := run.spec.roles:
        hints |= model_variables(run.spec, start.model or ModelCard(role=roles[0], name=roles[0]), url, own)
    return hints


def _set_variables(container: Json, values: Json) -> None:
    """Ours go first, so that the template's own can refer to them as $(NAME)."""
    ours = [
        {"name": name, "value" if isinstance(value, str) else "valueFrom": value}
        for name, value in values.items()
    ]
    container["env"] = ours + [each for each in container.get("env") or [] if each.get("name") not in values]


def _guard(agent: Json, setup: Installation, arguments: list[str]) -> Json:
    """Runs our image, which the agent cannot have changed, as the user that the agent runs as."""
    context = agent.get("securityContext") or {}
    guard = {
        "name": "boundedrun-protect",
        "image": setup.image,
        "command": [
            "python",
            "-I",
            "-m",
            "boundedrun.protect",
            *(each.replace("$", "$$") for each in arguments),
        ],
        "securityContext": _RESTRICTED | {key: context[key] for key in _WHO_RUNS if key in context},
        "resources": agent.get("resources"),
    }
    _mount_workspace(guard)
    return guard


def _freezer(agent: Json, pod: Json, start: Start, setup: Installation) -> Json:
    """It has the agent's own rights, which it needs to see its processes. With no user named, it is root."""
    context = agent.get("securityContext") or {}
    user = (pod.get("securityContext") or {}) | context
    is_named = "runAsUser" in user or user.get("runAsNonRoot")
    return {
        "name": "boundedrun-freezer",
        "image": setup.image,
        "command": ["python", "-I", "-m", freezer.__name__, start.job],
        "restartPolicy": "Always",
        "securityContext": context if is_named else context | {"runAsUser": 0},
        "resources": _FREEZER_RESOURCES,
    }


def _job(run: BoundedRun, name: str, template: Json, seconds: float) -> Json:
    ours = {
        key: template["metadata"]["labels"][key]
        for key in (labels.RUN, labels.RUN_UID, labels.START, labels.PART)
    }
    # Any failure ends the Job. These rules only make it record the cause, in case the pod is deleted first.
    main = template["metadata"]["annotations"][labels.MAIN_CONTAINER]
    causes: list[Json] = [
        {"onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        {"onExitCodes": {"containerName": main, "operator": "NotIn", "values": [0]}},
    ]
    return {
        "metadata": _metadata(run, name, ours),
        "spec": {
            "backoffLimit": 0,
            "podFailurePolicy": {"rules": [{"action": "FailJob"} | cause for cause in causes]},
            "podReplacementPolicy": "Failed",
            "activeDeadlineSeconds": math.ceil(seconds),
            "template": template,
        },
    }


def _labels(run: BoundedRun, start: Start, part: str) -> dict[str, str]:
    name = run.metadata.name[:63].rstrip("-.")
    return {
        labels.RUN: name,
        labels.RUN_UID: run.metadata.uid,
        labels.START: str(start.number),
        labels.PART: part,
    }


def _metadata(run: BoundedRun, name: str, own_labels: dict[str, str]) -> Json:
    owner = {
        "apiVersion": API_VERSION,
        "kind": "BoundedRun",
        "name": run.metadata.name,
        "uid": run.metadata.uid,
    }
    return {
        "name": name,
        "namespace": run.metadata.namespace,
        **inheritance.metadata(run.metadata, {"labels": own_labels}),
        "ownerReferences": [owner | {"controller": True}],
    }
