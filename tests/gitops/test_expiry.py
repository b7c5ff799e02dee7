"""The TTL removes a run that has succeeded, unless something would make it again with a fresh budget."""

import httpx
import pytest

from support.batches import Batch, price_calls_at_a_cent, spending
from support.cluster import Cluster, eventually
from support.lab import Lab, chat_body, sh

MARKS = {
    "argo": {"annotations": {"argocd.argoproj.io/tracking-id": "app:boundedrun.dev/BoundedRun:team/argo"}},
    "argo-2": {"labels": {"app.kubernetes.io/instance": "app"}},
    "argo-own-label": {"labels": {"argocd.argoproj.io/instance": "app"}},
    "flux": {"labels": {"kustomize.toolkit.fluxcd.io/name": "app"}},
    "flux-helm": {"labels": {"helm.toolkit.fluxcd.io/name": "app"}},
}


def start(lab, name, script="true", ttl=0, **metadata):
    body = lab.manifest(sh(script), name, roles=[], tokens=0, attempts=1, ttlSecondsAfterSuccess=ttl)
    body["metadata"] |= metadata
    return lab.apply(body)


@pytest.mark.slow
def test_the_ttl_leaves_managed_and_exhausted_runs_alone(lab):
    managed = [start(lab, name, **metadata) for name, metadata in MARKS.items()]
    exhausted = start(lab, "exhausted", "false")
    for run in managed:
        run.wait(phase="Succeeded")
    exhausted.wait(phase="Exhausted")

    plain = start(lab, "plain", ttl=1)

    eventually(lambda: plain.get() is None)
    assert plain.event("Succeeded")
    assert {run["metadata"]["name"] for run in lab.cluster.list("runs", lab.namespace)} == {
        *MARKS,
        "exhausted",
    }


def test_a_run_expires_once_it_is_no_longer_managed(lab):
    run = start(lab, "flux", **MARKS["flux"])
    run.wait(phase="Succeeded")

    lab.cluster.patch("runs", lab.namespace, run.name, {"metadata": {"labels": None}})

    assert eventually(lambda: run.get() is None)


def test_applying_a_finished_run_again_starts_nothing(lab):
    run = start(lab, "argo", **MARKS["argo"])
    run.wait(phase="Succeeded")

    start(lab, "argo", "echo edited", **MARKS["argo"])

    assert run.get()["metadata"]["generation"] == 2
    assert run.wait()["phase"] == "Succeeded" and len(run.jobs()) == 1


@pytest.mark.slow
def test_an_administrators_lifetimes_delete_what_has_ended_and_nothing_else(tmp_path, sim):
    lifetimes = {"BOUNDEDRUN_KEEP_SUCCEEDED": "1s", "BOUNDEDRUN_KEEP_EXHAUSTED": "1s"}
    with Cluster(tmp_path, env=lifetimes) as cluster, Lab(cluster, sim) as lab:
        price_calls_at_a_cent(lab)
        paused, suspended = (
            lab.external("paused", tokens=1, pause="1h"),
            lab.run(sh("true"), "held", suspend=True),
        )
        own = start(lab, "own", ttl=3600)
        with pytest.raises(httpx.TimeoutException):
            paused.request("POST", "/v1/chat/completions", json=chat_body(), timeout=0.5)
        for run, phase in ((paused, "Exhausted"), (suspended, "Suspended"), (own, "Succeeded")):
            run.wait(phase=phase)

        done = lab.run(sh("true"), "done", workspace={"size": "1Mi"})
        eventually(lambda: cluster.list("claims", lab.namespace))
        lab.run(sh("false"), "failed", attempts=1)
        batch = Batch.make(lab, spending(1, 1), total=0.5, each=0.1)

        def names(kind):
            return {each["metadata"]["name"] for each in cluster.list(kind, lab.namespace)}

        eventually(lambda: not names("batches") and names("runs") == {"paused", "held", "own"})
        eventually(lambda: not names("claims"))
        assert done.event("Succeeded") and cluster.events(lab.namespace, batch.name, reason="Succeeded")
