"""Runs that an agent starts on part of its own budget."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.batches import Batch, named
from support.cluster import ApiError, eventually
from support.lab import IDLE, Run, sh

slow = pytest.mark.slow
BOUNDEDRUN = Path(sys.executable).with_name("boundedrun")


def dear_ladder(lab):
    """Each call costs $2."""
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=5000, output_tokens=400)
    lab.ladder(worker=["big"], other=["small"])


def ask(parent, name, cost, gateway=0, **fields):
    body = {"name": name, "budget": {"costUSD": cost} | fields.pop("budget", {})} | fields
    return parent.request("POST", "/run/children", json=body, gateway=gateway)


def child_of(parent, name, cost, **fields):
    child = Run(parent.lab, ask(parent, name, cost, **fields).raise_for_status().json()["run"])
    return eventually(child.get) and child


def report(parent, name):
    return parent.request("GET", f"/run/children/{name}").raise_for_status().json()


def call(run):
    return run.chat(max_tokens=400).status_code


def test_a_parent_and_its_children_share_one_budget_and_one_slot(lab):
    dear_ladder(lab)
    lab.quota(maxRunning=1)
    parent = lab.idle(costUSD=10, gracePeriod="0s", children={})
    assert call(parent) == 200
    first, second = child_of(parent, "first", 5).started(), child_of(parent, "second", 4)
    # The first refusal may count the part of the parent's grant that its gateway is about to give back.
    assert re.search(r"\$(3.00|2.50) is left", second.wait(phase="Pending", reason="Queued")["message"])
    assert parent.request("GET", "/run").json()["left"]["costUSD"] == 3

    assert call(first) == 200
    first.exit(0)
    assert [call(second.started()) for _ in range(3)] == [200, 200, 429]

    told = eventually(lambda: (told := report(parent, "second"))["ended"] and told)
    assert (told["phase"], told["reason"], told["spent"]["costUSD"]) == ("Exhausted", "CostExhausted", 4)
    assert not lab.cluster.metrics().total("boundedrun_exhausted", namespace=lab.namespace)
    assert [call(parent) for _ in range(2)] == [200, 429] and lab.sim.bill().usd == 10
    status = parent.ended(reason="CostExhausted")
    assert status["spent"]["costUSD"] == 10 and status["ledger"]["children"]["bookings"] == {}


@slow
def test_a_child_gains_nothing_that_its_parent_lacks(lab):
    dear_ladder(lab)
    script = (
        'if [ -n "$BOUNDEDRUN_CHILD" ]; then printf %s "$TASK" >"$BOUNDEDRUN_RESULT"; else sleep 3000; fi'
    )
    inits = [{"name": "prepare", "image": "ignored", "command": sh('test -z "$TASK"')}]
    policy = {"max": 1, "env": ["TASK"]}
    parent = lab.run(sh(script), costUSD=10, children=policy, pod={"initContainers": inits}).started()

    for fields, words in [
        ({"env": {"LD_PRELOAD": "x"}}, "not in spec.children.env"),
        ({"env": {"TASK": "a\0b"}}, "$.env"),
        ({"roles": ["other"]}, "not in spec.roles"),
        ({"template": {}}, "$.template"),
        ({"budget": {"costUSD": 11}}, "more than the $10.00"),
        ({"budget": {"costUSD": -1}}, "$.budget.costUSD"),
        ({"budget": {"costUSD": 0}}, "budget.tokens is needed"),
        ({"budget": {"tokens": "101M"}}, "more than the 100M"),
        ({"budget": {"wallTime": "11m"}}, "more than the 10m"),
        ({"budget": {"attempts": 4}}, "more than the 3"),
    ]:
        answer = ask(parent, "child", 1, **fields)
        assert answer.status_code == 400 and words in answer.json()["error"]["message"], fields
    assert ask(parent, "../run", 1).status_code == 400
    assert parent.request("GET", "/run/children/child").status_code == 404

    text = "$(OPENAI_API_KEY) $$ 'é\n"
    child = child_of(parent, "Child_1", 1, env={"TASK": text})
    assert child.wait(phase="Succeeded")["result"] == report(parent, "Child_1")["result"] == text
    spec = child.get()["spec"]
    assert spec["budget"] == {"tokens": "10M", "costUSD": 1, "wallTime": "10m", "attempts": 3}
    assert (
        "children" not in spec
        and ask(parent, "second", 1).headers["x-boundedrun-reason"] == "TooManyChildren"
    )
    assert ask(lab.idle("plain"), "child", 1).headers["x-boundedrun-reason"] == "ChildrenNotAllowed"
    with pytest.raises(ApiError, match="that boundedrun sets"):
        lab.run(IDLE, "sly", children={"env": ["OPENAI_BASE_URL"]})


@slow
def test_asking_again_finds_the_same_child_on_any_replica_and_in_a_later_start(lab):
    dear_ladder(lab)
    parent = lab.idle(costUSD=10, children={})

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: ask(parent, "one", 2, gateway=n % 2, goal="Count"), range(8)))

    [name] = {answer.json()["run"] for answer in answers}
    child = Run(lab, name).started()
    parent.exit(1)
    assert ask(parent.started(2), "one", 2, goal="Count").json()["phase"] == "Running"
    assert ask(parent, "one", 2, goal="Sing").status_code == 409
    assert parent.wait(lambda status: not status["children"]["requests"])["children"]["asked"] == 1
    assert len(lab.cluster.list("runs", lab.namespace)) == 2 and child.status["start"]["number"] == 1


@slow
def test_a_tree_stops_goes_on_and_is_deleted_with_its_root(lab):
    dear_ladder(lab)
    lab.quota(costUSD={"perDay": 10})
    root = lab.idle(costUSD=10, gracePeriod="0s", children={"depth": 2})
    child = child_of(root, "child", 8).started()
    leaf = child_of(child, "leaf", 6).started()
    assert ask(leaf, "deeper", 1).status_code == 403 and call(leaf) == 200

    root.patch(suspend=True)

    leaf.wait(phase="Suspended")
    assert call(leaf) in (401, 429)
    status = lab.quota_status(lambda status: status["running"] == 0 and status["today"]["spentUSD"])
    assert (status["today"]["spentUSD"], status["today"]["bookedUSD"]) == (2, 0)

    root.patch(suspend=False)
    assert call(leaf.started(2)) == 200
    leaf.wait(lambda status: status["spent"]["costUSD"] == 4)
    lab.cluster.delete("runs", lab.namespace, root.name)

    eventually(lambda: not lab.cluster.list("runs", lab.namespace))
    status = lab.quota_status(lambda status: status["running"] == 0 and status["today"]["spentUSD"] > 2)
    assert 4 <= status["today"]["spentUSD"] < 5


@slow
def test_a_child_that_outlives_its_deleted_parent_is_stopped(lab):
    dear_ladder(lab)
    parent = lab.idle(costUSD=10, gracePeriod="0s", children={})
    child = child_of(parent, "child", 8).started()

    lab.cluster.kubectl("delete", "boundedrun", parent.name, "--cascade=orphan", "-n", lab.namespace)

    assert "is gone" in child.ended(phase="Exhausted")["message"] and call(child) != 200


@slow
def test_stopping_a_batch_stops_the_children_of_an_exhausted_item(lab):
    batch = Batch.make(lab, named("a"), IDLE, run={"children": {}, "gracePeriod": "0s"})
    item = batch.item("a").started()
    child = child_of(item, "child", 0.5).started()
    item.exit(1)
    item.ended(reason="AttemptsExhausted")
    assert child.status["phase"] == "Running"

    batch.patch(suspend=True)

    child.ended(phase="Suspended")
    batch.ended("Exhausted", reason="ItemsExhausted")
    batch.patch(suspend=False, run={"budget": {"attempts": 2}})
    child.started(2)


@slow
def test_naming_a_parent_by_hand_gets_no_run_past_a_quotas_slots(lab):
    def by_hand(name, kind, owner):
        parent = {"kind": kind, "name": owner.name, "uid": owner.get()["metadata"]["uid"]}
        return lab.submit(name, costUSD=1, tokens=10, parent=parent)

    dear_ladder(lab)
    lab.quota(maxRunning=2)
    parent = lab.idle(costUSD=10, children={})
    assert "has no children" in by_hand("first", "BoundedRun", parent).wait(phase="Exhausted")["message"]
    child_of(parent, "child", 1).started()
    assert "waiting for a slot" in by_hand("second", "BoundedRun", parent).wait(reason="Queued")["message"]

    batch = Batch.make(lab, named("a", "b"), IDLE, parallelism=2)
    batch.item("a").started()
    assert "waiting for a slot" in by_hand("third", "BoundedBatch", batch).wait(reason="Queued")["message"]


@slow
def test_no_child_is_alive_when_its_parent_s_work_is_checked(lab):
    dear_ladder(lab)
    parent = lab.idle(costUSD=10, gracePeriod="1s", children={}, verify={"command": ["true"]})
    child = child_of(parent, "child", 8).started()

    parent.exit(0)

    status = parent.wait(phase="Succeeded")
    assert child.status["history"][0]["endedAt"] <= status["start"]["verifyCreatedAt"]
    assert child.status["phase"] == "Suspended" and "noCalls" not in status


@slow
def test_a_parent_s_call_takes_a_lower_cap_rather_than_wait_for_a_child(lab):
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=500, output_tokens=10)
    lab.ladder(worker=["big"])
    parent = lab.idle(costUSD=10, children={})
    child_of(parent, "child", 9).started()
    eventually(lambda: parent.request("GET", "/run").json()["left"]["costUSD"] == 1)

    assert parent.chat(max_tokens=10_000).status_code == 200


@slow
def test_the_command_line_starts_a_child_inside_a_pod_and_shows_the_tree(lab):
    dear_ladder(lab)
    script = f"""
        if [ -n "$BOUNDEDRUN_CHILD" ]; then
          [ "$TASK" = fail ] || echo "did $TASK: $(cat "$BOUNDEDRUN_BRIEF")" >"$BOUNDEDRUN_RESULT"
          exec test "$TASK" != fail
        fi
        {BOUNDEDRUN} run good --cost 1 --goal Count -e TASK=sums
        {BOUNDEDRUN} run bad --cost 1 --attempts 1 -e TASK=fail -o json | tr -d '\\n'; echo
        {BOUNDEDRUN} run bad --cost 1 --attempts 1 -e TASK=fail; echo "exit $?"
        {BOUNDEDRUN} run --cost 1 -- id; echo "exit $?"
    """
    parent = lab.run(sh(script), costUSD=10, children={"env": ["TASK"]})

    parent.wait(phase="Succeeded")

    lines = parent.logs().splitlines()
    assert "did sums: Count" in lines and "exit 3" in lines and "exit 2" in lines
    assert [json.loads(line)["reason"] for line in lines if line[:1] == "{"] == ["AttemptsExhausted"]
    words = [BOUNDEDRUN, "status", "run", "-n", lab.namespace]
    shown = subprocess.run(words, env=lab.cluster.env, capture_output=True, text=True, check=True).stdout
    assert "├─ " in shown and "good  Succeeded" in shown and "$0.00 of $1.00" in shown
