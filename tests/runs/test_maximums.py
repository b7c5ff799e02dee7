"""Whatever the API server admits works. What could not work is refused, with the reason."""

import json
import uuid
from contextlib import suppress

import pytest

from support.cluster import ApiError, Cluster, eventually
from support.lab import IDLE, Lab, Run, sh

FOREVER = "9999999d" * 4
INT64 = 2**63 - 1


def inbox(count, character):
    return [{"id": f"item-{number}", "text": character * 4096} for number in range(count)]


def test_every_number_at_its_maximum(lab):
    lab.ladder(worker=["big"])
    budget = {"tokens": 10**15, "costUSD": 10**6, "wallTime": "999999d", "attempts": 1000, "calls": 10**12}
    times = dict.fromkeys(("startTimeout", "gracePeriod", "fallback"), FOREVER)
    counts = {"maxOutputTokens": 10**7, "roundsPerEpisode": 10**4, "maxRepeats": 10**9, "resumes": INT64}
    check = {"command": ["true"], "timeout": FOREVER}
    run = lab.idle("n" * 253, **budget, **times, **counts, verify=check, ttlSecondsAfterSuccess=INT64)

    assert run.chat(max_tokens=None).status_code == 200
    assert run.request("GET", "/run").json()["left"]["wallSeconds"] > 9 * 365 * 86400
    run.exit(0)

    assert run.ended(phase="Succeeded")["reason"] == "Verified" and run.event("Succeeded")


@pytest.mark.parametrize(("count", "character"), [(127, "漢"), (43, "漢"), (22, "<"), (22, "\x01")])
def test_an_inbox_that_would_leave_no_room_for_status_is_refused(lab, count, character):
    with pytest.raises(ApiError, match=r"spec\.inbox.*512 KiB of text in all"):
        lab.run(IDLE, roles=[], inbox=inbox(count, character))


@pytest.mark.parametrize(("count", "character"), [(128, "a"), (42, "漢"), (21, "<")])
@pytest.mark.slow
def test_the_largest_goal_inbox_and_checkpoint_together(lab, count, character):
    """The second start takes its brief as one argument, as `claude -p` does."""
    script = f'[ "$BOUNDEDRUN_ATTEMPT" = 1 ] || exec env true "$(cat "$BOUNDEDRUN_BRIEF")"; {IDLE[-1]}'
    fields = {"goal": character * 16384, "inbox": inbox(count, character)}
    run = lab.run(sh(script), roles=[], attempts=1, **fields).started()
    texts = [character * (600 // len(character.encode()))] * 54
    body = json.dumps({"done": texts, "remaining": texts}, ensure_ascii=False).encode()

    assert len(run.request("PUT", "/run/checkpoint", content=body).json()["inbox"]) == count
    run.exit(1)
    assert "more in status.checkpoint" in run.wait(reason="AttemptsExhausted")["handoff"]["remaining"][-1]

    run.patch(budget={"attempts": 2})
    assert run.wait(lambda status: len(status["history"]) == 2)["phase"] == "Succeeded"


def bulky(kib):
    return {"env": [{"name": f"TEXT_{number}", "value": "x" * 1000} for number in range(kib)]}


def test_a_spec_that_leaves_no_room_for_status_says_so_and_starts_nothing(lab):
    run = lab.run(IDLE, roles=[], container=bulky(1400))

    assert "must fit in 1,024 KiB" in run.wait(reason="StartFailed")["message"] and run.jobs() == []


@pytest.mark.slow
def test_a_spec_that_fills_its_object_gets_an_event_and_runs_once_it_is_smaller(lab):
    lab.quota(maxRunning=1)
    body = lab.manifest(["true"], roles=[], container={"args": ["x" * (1536 * 1024 - 2000)]})
    lab.cluster.kubectl("create", "-n", lab.namespace, "-f", "-", input=json.dumps(body))
    run = Run(lab, "run")

    assert "must fit in 1,024 KiB" in run.event("StartFailed")["message"] and "phase" not in run.status
    assert lab.run(["true"], "next", roles=[]).wait(phase="Succeeded"), "it must not keep the only slot"

    run.patch(template=lab.manifest(["true"])["spec"]["template"])
    assert run.wait(phase="Succeeded")


@pytest.mark.slow
def test_a_checkpoint_that_would_leave_no_room_is_refused_and_the_run_can_still_end(lab):
    run = lab.idle(roles=[], container=bulky(980))

    refusal = run.checkpoint(state="<" * 65000)

    assert refusal.status_code == 413 and "keep large state in the workspace" in refusal.text
    assert run.checkpoint(state="x" * 65000).status_code == 200
    run.exit(0)
    assert run.wait(phase="Succeeded")


@pytest.mark.slow
def test_a_larger_inbox_that_an_older_release_stored_can_be_updated_but_cannot_grow(tmp_path):
    definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/boundedruns.boundedrun.dev"
    rules = (
        "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/inbox/x-kubernetes-validations"
    )
    items = inbox(60, "漢")

    def is_admitted(name):
        with suppress(ApiError):
            return lab.run(IDLE, name, roles=[], suspend=True, inbox=items)

    with Cluster(tmp_path) as cluster, Lab(cluster, None) as lab:
        current = cluster.request("GET", definition).json()["spec"]
        headers = {"Content-Type": "application/json-patch+json"}
        cluster.request("PATCH", definition, json=[{"op": "remove", "path": rules}], headers=headers)
        run = eventually(lambda: is_admitted("stored"))
        restore = [{"op": "replace", "path": "/spec", "value": current}]
        cluster.request("PATCH", definition, json=restore, headers=headers)
        eventually(lambda: not is_admitted(f"new-{uuid.uuid4()}"))

        run.patch(suspend=False)

        assert len(run.started().checkpoint(ack=["item-0"]).json()["inbox"]) == 59
        with pytest.raises(ApiError, match="512 KiB"):
            run.patch(inbox=inbox(61, "漢"))
        run.patch(inbox=items[1:])
        run.exit(0)
        assert run.wait(phase="Succeeded")
