"""What a user learns of a run through the command line, even after it is deleted."""

import json
import signal
from contextlib import suppress

import pytest

from support.batches import Batch, named
from support.cluster import ApiError, eventually
from support.lab import charged, sh

pytestmark = pytest.mark.slow


def calls_of(cli, count, name="run"):
    def arrived():
        calls = json.loads(cli("calls", name, "-o", "json").stdout)
        assert len(calls) == count
        return calls

    return eventually(arrived)


def test_calls_refusals_and_reports_agree_with_the_bill_and_outlive_the_run(lab, cli):
    lab.ladder(worker=["big"])
    body = lab.manifest([], calls=5)
    del body["spec"]["template"]
    body["metadata"]["labels"] = {"team": "search"}
    run = lab.apply(body).started()
    assert [run.chat(gateway=n % 2).status_code for n in range(6)] == [200] * 5 + [429]
    bill = lab.sim.bill()
    run.agrees_with(bill)
    lab.cluster.delete("runs", lab.namespace, "run")

    calls = calls_of(cli, 6)

    assert [call["outcome"] for call in calls] == ["Answered"] * 5 + ["CallsExhausted"]
    assert sum(call["inputTokens"] + call["outputTokens"] for call in calls) == bill.total_tokens
    assert all(call["inputBound"] >= call["inputTokens"] > 0 and call["confirmed"] for call in calls[:5])
    assert "sim/big" in cli("calls", "run").stdout
    eventually(lambda: "was deleted" in cli("calls", "run").stderr)
    [row] = json.loads(cli("report", "--by", "namespace,model,day,label:team", "-o", "json").stdout)
    assert (row["namespace"], row["model"], row["label:team"]) == (lab.namespace, "big", "search")
    assert (row["calls"], row["tokens"], row["costUSD"]) == (5, bill.total_tokens, bill.pico_usd / 1e12)
    assert cli("report", "--by", "label:team", "-o", "csv").stdout.splitlines()[1].startswith("search,5,")
    assert "the keys are namespace" in cli("report", "--by", "colour", code=2).stderr
    assert "no run named 'other'" in cli("calls", "other", code=1).stderr


def test_records_wait_out_a_restart_and_those_of_a_killed_gateway_show_as_a_gap(lab, cli):
    lab.ladder(worker=["big"])
    run, cluster = lab.external(), lab.cluster
    with cluster.paused(cluster.history):
        assert all(run.chat(gateway=0).status_code == 200 for _ in range(3))
        assert all(run.chat(gateway=1).status_code == 200 for _ in range(2))
        run.exit(0)
        run.ended()
        cluster.kill(cluster.gateways[1])
        cluster.kill(cluster.history, signal.SIGKILL)

    calls_of(cli, 3)

    eventually(lambda: "The ledger has 2 calls" in cli("calls", "run").stderr)
    rows = json.loads(cli("report", "-o", "json").stdout)
    assert {row["model"]: row["calls"] for row in rows} == {"big": 3, "(unrecorded)": 2}
    assert sum(row["tokens"] for row in rows) == lab.sim.bill().total_tokens == charged(run.status)["tokens"]


def test_the_log_of_an_evicted_pod_is_kept_to_its_last_words(lab, cli):
    lab.ladder(worker=["big"])
    script = "trap 'echo last words; exit 1' TERM; echo \"start $BOUNDEDRUN_START\"; printf 'a\\033[2Jb\\n'"
    run = lab.run(sh(f"{script}; sleep 300 & wait")).started()
    eventually(lambda: "2Jb" in run.logs())
    pod = run.pods()[0]["metadata"]["name"]
    lab.cluster.evict(lab.namespace, pod)
    eventually(lambda: lab.cluster.get("pods", lab.namespace, pod) is None)

    shown = eventually(lambda: cli("logs", "run", "--start", 1).stdout)

    assert shown.endswith("a\\x1b[2Jb\nlast words\n")
    lab.cluster.delete("runs", lab.namespace, "run")
    assert cli("logs", "run", "--start", 1, "--tail", 1).stdout == "last words\n"


def test_a_budget_change_says_who_made_it(lab, cli):
    lab.ladder(worker=["big"])
    run = lab.external(costUSD=1)
    cli("extend", "run", "--cost", 2)
    patch = '{"spec":{"budget":{"attempts":5}}}'
    lab.cluster.kubectl("patch", "boundedrun", "run", "-n", lab.namespace, "--type=merge", "-p", patch)
    expected = [
        "admin with boundedrun-cli changed costUSD from $1.00 to $3.00",
        "kubectl-patch changed attempts from 3 to 5",
    ]

    eventually(lambda: sorted(event["message"] for event in run.events(reason="BudgetChanged")) == expected)

    assert all(line in cli("status", "run").stdout for line in expected)
    lab.cluster.delete("runs", lab.namespace, "run")
    path = f"/apis/history.boundedrun.dev/v1alpha1/namespaces/{lab.namespace}/runs/run"

    def once_deleted():
        with suppress(ApiError):  # The first record of the run may still be on its way.
            return (found := lab.cluster.request("GET", path).json())["deletedAt"] and found

    kept = eventually(once_deleted)
    assert [(c["by"], c["budget"]["costUSD"]) for c in kept["budgetChanges"]] == [
        ("tests", 1),
        ("admin with boundedrun-cli", 3),
        ("kubectl-patch", 3),
    ]


def test_so_does_a_batchs(lab, cli):
    batch = Batch.make(lab, named("a"), sh("true"), total=1, suspend=True)
    batch.wait(phase="Suspended")

    cli("extend", "batch", "--cost", 2)

    [event] = eventually(lambda: lab.cluster.events(lab.namespace, "batch", reason="BudgetChanged"))
    assert event["message"] == "admin with boundedrun-cli changed costUSD from $1.00 to $3.00"
