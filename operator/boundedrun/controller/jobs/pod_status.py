"""Reads a Job and its pods into the few facts that the rules need."""

import re
from dataclasses import replace

from boundedrun.api.fields import Json, parse_time
from boundedrun.controller.jobs import labels
from boundedrun.core.start.facts import PodStatus

FINAL_PHASES = ("Succeeded", "Failed")

_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp")
_TROUBLE = (("PodScheduled", "False"), ("DisruptionTarget", "True"))
_UNREMARKABLE = ("Completed", "Error", "PodInitializing", "ContainerCreating")
_MAY_NOT_HAVE_RUN = ("StartError", "ContainerStatusUnknown")
_JOB_ENDINGS = ("Complete", "SuccessCriteriaMet", "Failed", "FailureTarget")
_FAILED_WITH = re.compile(r"failed with exit code (\d+) matching")
_OWN_STORAGE_LIMIT = re.compile(
    "exceeded its local ephemeral storage limit"
    "|ephemeral local storage usage exceeds the total limit"
    "|Usage of EmptyDir volume"
)
"""The kubelet calls these evictions too, but the same pod would meet them on any node."""


def slim_job(raw: Json) -> Json:
    """Finished runs keep their Jobs and pods, so what we hold of each must be small."""
    spec = raw["spec"]
    annotations = spec.get("template", {}).get("metadata", {}).get("annotations", {})
    return {
        "metadata": _metadata(raw),
        "main": annotations.get(labels.MAIN_CONTAINER),
        "spec": {"activeDeadlineSeconds": spec.get("activeDeadlineSeconds")},
        "status": _job_status(raw),
    }


def slim_pod(raw: Json) -> Json:
    spec, status = raw["spec"], raw.get("status", {})
    main = raw["metadata"].get("annotations", {}).get(labels.MAIN_CONTAINER, spec["containers"][0]["name"])
    inits = [each["name"] for each in spec.get("initContainers", []) if each.get("restartPolicy") != "Always"]
    states = {
        each["name"]: each["state"]
        for key in ("initContainerStatuses", "containerStatuses")
        for each in status.get(key, [])
    }
    trouble = [c for c in status.get("conditions", []) if (c["type"], c["status"]) in _TROUBLE]
    return {
        "metadata": _metadata(raw),
        "job": raw["metadata"]["labels"].get(labels.JOB),
        "gated": {"name": labels.GATE} in spec.get("schedulingGates", []),
        "stopping": spec.get("activeDeadlineSeconds") == 1,
        "grace": spec.get("terminationGracePeriodSeconds", 0),
        "status": {key: status.get(key) for key in ("phase", "reason", "message")},
        "trouble": {each["type"]: _why(each) for each in trouble},
        "steps": [*inits, main],
        "states": {name: _state(state) for name, state in states.items()},
        "result": _result(states.get(main, {})),
    }


def read(job: Json | None, pods: list[Json], *, had_pod: bool = False) -> PodStatus:
    if pods:
        # A Job can, rarely, start two pods. The first decides, but none may be alive when we move on.
        oldest_first = sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        each_pod = [_read_pod(pod) for pod in oldest_first]
        state = replace(each_pod[0], live=any(each.live for each in each_pod))
    elif job is None or job["status"]["ended"] or had_pod:
        state = PodStatus(lost=True, detail="the pod was deleted")
    elif job["status"]["suspended"]:
        state = PodStatus(live=True)
    else:
        state = PodStatus(live=True, blocked_since=job["status"]["since"], detail="waiting for its pod")
    if job:
        status = job["status"]
        return replace(state, exists=True, timed_out=status["timedOut"], queued=status["suspended"])
    ended_by_itself = state.exit_code is not None and not (state.lost or any(pod["stopping"] for pod in pods))
    if ended_by_itself:
        return replace(state, exists=True)
    return replace(state, lost=True, detail="the Job was deleted")


def read_without_pod(job: Json, not_before: float) -> PodStatus:
    """What a Job that ended with an exit code says of its pod, which is gone."""
    status = job["status"]
    return PodStatus(
        exists=True,
        main_began=True,
        started_at=max(status["since"], not_before),
        finished_at=status["endedAt"],
        exit_code=status["exitCode"],
        detail=f"exit code {status['exitCode']}",
    )


def deciding_container(pod: Json) -> str:
    """The container whose log says why the pod ended as it did."""
    steps: list[str] = pod["steps"]
    return next((name for name in steps if pod["states"].get(name, {}).get("exitCode")), steps[-1])


def _read_pod(pod: Json) -> PodStatus:
    status, trouble, metadata = pod["status"], pod["trouble"], pod["metadata"]
    states, deciding = pod["states"], deciding_container(pod)
    steps = [states.get(name, {}) for name in pod["steps"]]
    last = states.get(deciding, {})
    is_running = any(state.get("running") for state in states.values())
    has_ended = status["phase"] in FINAL_PHASES or "exitCode" in last

    deleted = metadata.get("deletionTimestamp")
    killed = has_ended and _passed_its_own_limit(pod)
    # Not by the phase: a pod that exits 0 when its node shuts down is `Succeeded`.
    ended_from_outside = has_ended and (
        "DisruptionTarget" in trouble
        or status["reason"] not in (None, "DeadlineExceeded")
        or "exitCode" not in last
    )
    lost = bool(deleted or ended_from_outside) and not killed
    blocked_since = None
    if not has_ended and not any(step.get("running") for step in steps):
        finishes = [step["finishedAt"] for step in steps if step.get("finishedAt")]
        blocked_since = max([parse_time(metadata["creationTimestamp"]), *finishes])

    if lost or killed:
        detail = trouble.get("DisruptionTarget") or _why(status) or "the pod was deleted"
    elif "exitCode" in last:
        where = "" if deciding == pod["steps"][-1] else f"init container {deciding}: "
        detail = f"{where}exit code {last['exitCode']}" + (f" ({last['why']})" if last["why"] else "")
    else:
        waits = (state["why"] for state in states.values() if state.get("waiting") and state["why"])
        unschedulable = None if pod["gated"] else trouble.get("PodScheduled")
        detail = unschedulable or next(waits, "" if is_running else "waiting for its pod to start")
    return PodStatus(
        pod=metadata["name"],
        live=status["phase"] not in FINAL_PHASES and (is_running or not has_ended),
        main_began="startedAt" in steps[-1] and not steps[-1]["why"].startswith(_MAY_NOT_HAVE_RUN),
        started_at=min((step["startedAt"] for step in steps if step.get("startedAt")), default=None),
        finished_at=last.get("finishedAt"),
        exit_code=last.get("exitCode"),
        lost=lost,
        killed=killed,
        blocked_since=blocked_since,
        should_be_gone_at=parse_time(deleted) if deleted else None,
        grace=pod["grace"],
        detail=detail,
        result=pod["result"],
    )


def _result(state: Json) -> str | None:
    """The message of a container that never ran is the runtime's, and not the agent's."""
    ending = state.get("terminated", {})
    return None if ending.get("reason") in _MAY_NOT_HAVE_RUN else ending.get("message") or None


def _passed_its_own_limit(pod: Json) -> bool:
    reason, message = pod["status"]["reason"], pod["status"]["message"] or ""
    if reason == "DeadlineExceeded":  # one that we did not set was added by a policy of the cluster
        return not pod["stopping"]
    return reason == "Evicted" and bool(_OWN_STORAGE_LIMIT.search(message))


def _state(state: Json) -> Json:
    kind = next(iter(state), "waiting")
    fields = state.get(kind, {})
    slim: Json = {kind: True, "why": "" if fields.get("reason") in _UNREMARKABLE else _why(fields)}
    for key in ("startedAt", "finishedAt"):
        # A container that could not start reports 1970.
        if fields.get(key) and (instant := parse_time(fields[key])) > 0:
            slim[key] = instant
    return slim | ({"exitCode": fields["exitCode"]} if kind == "terminated" else {})


def _why(fields: Json) -> str:
    return ": ".join(filter(None, (fields.get("reason"), (fields.get("message") or "")[:300])))


def _job_status(raw: Json) -> Json:
    status = raw.get("status", {})
    conditions = [each for each in status.get("conditions") or [] if each["status"] == "True"]
    endings = [each for each in conditions if each["type"] in _JOB_ENDINGS]
    # A Job notes its pod as uncounted before it lets the pod go, and counts it afterwards.
    succeeded = status.get("succeeded") or status.get("uncountedTerminatedPods", {}).get("succeeded")
    failed_with = _FAILED_WITH.search(" ".join(each.get("message", "") for each in endings))
    ended = bool(endings or succeeded or status.get("failed"))
    is_suspended = raw["spec"].get("suspend") or any(each["type"] == "Suspended" for each in conditions)
    return {
        # Its deadline counts from here. Each resume sets this again.
        "since": parse_time(status.get("startTime") or raw["metadata"]["creationTimestamp"]),
        "suspended": bool(is_suspended) and not ended,
        "triedInVain": "startTime" in status and not status.get("active"),
        "ended": ended,
        "endedAt": min((parse_time(each["lastTransitionTime"]) for each in endings), default=None),
        "exitCode": 0 if succeeded else failed_with and int(failed_with[1]),
        "timedOut": any(each.get("reason") == "DeadlineExceeded" for each in endings),
    }


def _metadata(raw: Json) -> Json:
    metadata = raw["metadata"]
    ours = {key: metadata["labels"].get(key) for key in (labels.RUN_UID, labels.START, labels.PART)}
    return {key: metadata[key] for key in _METADATA if key in metadata} | {"labels": ours}
