"""Runs in clusters that have policies, queues and drains."""

import os
import signal

import pytest

from support.cluster import eventually, manifest, pod_pid
from support.lab import IDLE, sh

NO_MODEL = {"roles": [], "tokens": 0}
HARDENED = {
    "pod": {"securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}},
    "container": {"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}},
}


def restrict(lab):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    lab.cluster.patch("namespaces", None, lab.namespace, {"metadata": {"labels": level}})


def suspend_job(run, suspend):
    job = run.status["start"]["job"]
    run.cluster.patch("jobs", run.namespace, job, {"spec": {"suspend": suspend}})


def fill_quota(lab):
    """The embedded cluster has no quota controller, so the test writes the usage."""
    lab.cluster.apply(
        manifest("ResourceQuota", "full", spec={"hard": {"pods": "0"}}), namespace=lab.namespace
    )
    usage = {"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}
    lab.cluster.patch(("v1", "resourcequotas"), lab.namespace, "full", usage, subresource="status")
    return lambda: lab.cluster.delete(("v1", "resourcequotas"), lab.namespace, "full")


def test_labels_and_annotations_reach_all_that_a_run_makes_but_for_the_harmful(lab):
    passed = {"kueue.x-k8s.io/queue-name": "gpu", "team": "search"}
    kept = dict.fromkeys(
        [
            "app.kubernetes.io/instance",
            "argocd.argoproj.io/tracking-id",
            "kustomize.toolkit.fluxcd.io/name",
            "meta.helm.sh/release-name",
            "kubectl.kubernetes.io/last-applied-configuration",
            "boundedrun.dev/derived",
            "job-name",
        ],
        "of-the-run",
    )
    body = lab.manifest(["true"], **NO_MODEL, workspace={"size": "1Mi"}, verify={"command": ["true"]})
    body["metadata"] |= {"labels": passed | kept | {"tier": "run"}, "annotations": passed | kept}
    body["spec"]["template"]["metadata"] = {"labels": {"tier": "pod"}}
    run = lab.apply(body)
    run.wait(phase="Succeeded")

    kinds = ("jobs", "pods", "secrets", "claims")
    made = [each["metadata"] for kind in kinds for each in lab.cluster.list(kind, lab.namespace)]

    assert [each["labels"]["tier"] for each in made] == ["run", "run", "pod", "pod", "run", "run"]
    for entries in (each[field] for each in made for field in ("labels", "annotations")):
        assert passed.items() <= entries.items() and "of-the-run" not in entries.values()


def test_our_own_containers_are_admitted_in_a_restricted_namespace(lab):
    restrict(lab)
    check = {"command": ["true"], "protect": ["tests"]}

    run = lab.run(["true"], **NO_MODEL, **HARDENED, workspace={"size": "1Mi"}, verify=check)

    assert run.wait(phase="Succeeded")["reason"] == "Verified"


def test_a_pod_that_admission_will_never_take_fails_the_run_without_a_wait(lab):
    restrict(lab)

    run = lab.run(["true"], **NO_MODEL, startTimeout="1h")

    status = run.ended(phase="Exhausted", reason="StartFailed")
    assert "violates PodSecurity" in status["message"] and "runAsNonRoot" in status["message"]
    assert eventually(lambda: not run.jobs())


def test_a_full_resource_quota_is_waited_for(lab):
    make_room = fill_quota(lab)
    run = lab.run(["true"], **NO_MODEL)
    run.wait(lambda status: "exceeded quota" in status["message"], phase="Pending", reason="Queued")

    make_room()

    assert run.wait(phase="Succeeded")["start"]["number"] == 1


def test_a_job_that_is_suspended_before_it_has_a_pod_waits_at_no_cost(lab):
    make_room = fill_quota(lab)
    run = lab.run(["true"], **NO_MODEL)
    run.wait(lambda status: status["start"]["launched"])
    suspend_job(run, True)
    run.wait(phase="Pending", reason="Queued")
    make_room()

    run.patch(startTimeout="0.001s")
    assert run.wait(phase="Pending", reason="Queued")["spent"]["wallSeconds"] == 0
    run.patch(startTimeout="5m")
    suspend_job(run, False)

    assert [past["outcome"] for past in run.wait(phase="Succeeded")["history"]] == ["Completed"]


def test_a_job_that_is_suspended_as_it_runs_goes_on_when_it_is_resumed(lab):
    script = "trap 'exit 0' TERM USR1; echo idle; sleep 3000 & wait"
    run = lab.run(sh(script), **NO_MODEL).started()
    eventually(run.logs)

    suspend_job(run, True)
    status = run.wait(phase="Pending", reason="Queued")
    assert "startedAt" not in status["start"] and not status["history"]
    eventually(lambda: not run.pods())
    suspend_job(run, False)

    assert run.started(1).checkpoint(step=1).json()["stop"] is False
    run.exit(0)
    assert [past["outcome"] for past in run.wait(phase="Succeeded")["history"]] == ["Completed"]


def test_a_drain_tells_the_agent_to_stop_and_starts_it_again(lab):
    script = "trap '' TERM; trap 'exit 0' USR1; echo idle; sleep 3000 & wait"
    run = lab.run(sh(script), **NO_MODEL, attempts=1).started()
    eventually(run.logs)
    [pod] = run.pods()
    assert run.checkpoint(step=1).json()["stop"] is False

    lab.cluster.evict(lab.namespace, pod["metadata"]["name"])
    run.wait(reason="Stopping")
    assert run.checkpoint(step=2).json()["stop"] is True
    os.kill(pod_pid(pod), signal.SIGUSR1)

    status = run.started(2).status
    assert (status["history"][0]["outcome"], status["spent"]["attempts"]) == ("Evicted", 0)
    lab.cluster.delete("pods", lab.namespace, run.pods()[-1]["metadata"]["name"], gracePeriodSeconds=1)


@pytest.mark.parametrize(("code", "phase"), [(0, "Succeeded"), (1, "Exhausted")])
def test_a_pod_that_is_collected_while_the_operator_is_paused_has_run_once(lab, code, phase):
    run = lab.run(IDLE, **NO_MODEL, attempts=1).started()
    [job] = run.jobs()

    with lab.cluster.paused(lab.cluster.operator):
        run.exit(code)
        eventually(lambda: run.jobs()[0]["status"].keys() & {"succeeded", "failed"})
        lab.cluster.delete("jobs", lab.namespace, job["metadata"]["name"])
        eventually(lambda: not lab.cluster.list("pods", lab.namespace))

    start = run.ended(phase=phase)["start"]
    assert (start["number"], start["exitCode"]) == (1, code)


def test_a_run_with_roles_that_succeeds_without_a_call_says_so(lab):
    lab.ladder(worker=["big"])
    silent, needs_none = lab.run(["true"], "silent"), lab.run(["true"], "needs-none", **NO_MODEL)
    calling = lab.idle("calling")
    calling.chat().raise_for_status()
    calling.exit(0)

    status = silent.wait(phase="Succeeded")

    assert status["noCalls"] and "a key and an address of its own" in status["message"]
    assert silent.event("NoCalls")["type"] == "Warning"
    for run in (calling, needs_none):
        assert "noCalls" not in run.ended(phase="Succeeded") and not run.events(reason="NoCalls")
