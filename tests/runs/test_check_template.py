"""No edit of a run reaches its check once the agent has run, and a template that never ran can be mended."""

import pytest

from support.lab import IDLE, sh

NO_MODEL = {"roles": [], "tokens": 0}
PASSES_IF_TOLD = {"command": sh('test -n "$PASS"')}


def edit_agent(run, **fields):
    spec = run.get()["spec"]["template"]["spec"]
    run.patch(template={"spec": {"containers": [spec["containers"][0] | fields]}})


def test_an_edit_reaches_the_next_agent_but_neither_check(lab):
    from_annotation = {
        "name": "PASS",
        "valueFrom": {"fieldRef": {"fieldPath": "metadata.annotations['pass']"}},
    }
    run = lab.idle(**NO_MODEL, attempts=2, verify=PASSES_IF_TOLD, container={"env": [from_annotation]})

    edit_agent(run, image="edited", command=["true"], env=[{"name": "PASS", "value": "yes"}])
    lab.cluster.patch("runs", lab.namespace, run.name, {"metadata": {"annotations": {"pass": "yes"}}})
    run.exit(0)

    status = run.wait(lambda status: status["phase"] in ("Exhausted", "Succeeded"))
    assert [past["outcome"] for past in status["history"]] == ["VerifyFailed"] * 2
    assert "no later edit reaches the check" in status["message"]
    assert [pod["spec"]["containers"][0]["image"] for pod in run.pods("verify")] == ["ignored"] * 2
    assert run.pods()[1]["spec"]["containers"][0]["image"] == "edited"


@pytest.mark.parametrize(
    "slip", [{"envFrom": [{"secretRef": {"name": "mistyped"}}]}, {"command": ["mistyped"]}], ids=str
)
@pytest.mark.slow
def test_a_template_whose_agent_never_ran_can_be_mended_for_the_check_too(lab, slip):
    setup = {"initContainers": [{"name": "setup", "image": "ignored", "command": ["true"]}]}
    options = {"attempts": 1, "startTimeout": "3s", "verify": PASSES_IF_TOLD}
    run = lab.run(["true"], **NO_MODEL, **options, container=slip, pod=setup)
    run.ended(phase="Exhausted")

    edit_agent(run, command=["true"], envFrom=[], env=[{"name": "PASS", "value": "yes"}])
    run.patch(resumes=1, startTimeout="5m", budget={"attempts": 2})

    assert run.wait(phase="Succeeded")["reason"] == "Verified"


def test_a_template_too_large_to_keep_is_refused_by_name(lab):
    large = [{"name": name, "value": "x" * 70_000} for name in "AB"]
    run = lab.run(["true"], **NO_MODEL, verify=PASSES_IF_TOLD, container={"env": large})

    assert "at most 128 KiB" in run.wait(phase="Exhausted", reason="StartFailed")["message"]


def test_an_evicted_check_is_run_again_without_the_agent(lab, tmp_path):
    check = sh(f"test -e {tmp_path}/once && exit; touch {tmp_path}/once; exec sleep 3000")
    run = lab.run(IDLE, **NO_MODEL, verify={"command": check}).started()
    run.exit(0)
    run.wait(lambda _: (tmp_path / "once").exists())

    lab.cluster.evict(lab.namespace, run.pods("verify")[0]["metadata"]["name"])

    status = run.wait(phase="Succeeded", reason="Verified")
    assert (status["start"]["number"], status["evictions"]) == (1, 1)
