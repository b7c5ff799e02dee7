"""A budget that changes under a quota, and the runs that wait for one."""

import time

import pytest

from support.cluster import eventually
from support.lab import IDLE, condition


def dear_ladder(lab, per_day=10):
    """Each call costs $2."""
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=5000, output_tokens=400)
    lab.ladder(worker=["big"], spec={"quota": {"costUSDPerDay": per_day}})


def gauge(lab, metric, **labels):
    return lab.cluster.metrics().total(metric, namespace=lab.namespace, **labels)


def test_after_a_refused_extension_everything_shows_the_admitted_budget(lab):
    dear_ladder(lab)
    run = lab.idle(costUSD=2.25)
    run.patch(budget={"costUSD": 50})
    assert "waiting cannot change that" in run.wait()["overQuota"]

    run.chat(max_tokens=400).raise_for_status()

    status = run.wait(lambda status: status["nearLimit"])
    assert status["columns"]["cost"] == "$2.00/$2.25" and "$2.00/$2.25" in status["nearLimit"]["message"]
    assert eventually(lambda: gauge(lab, "boundedrun_budget_used_ratio", ceiling="costUSD") > 0.8)


def test_a_refused_extension_resumes_nothing_until_the_quota_takes_it(lab):
    dear_ladder(lab)
    run = lab.idle(costUSD=2, gracePeriod="0s")
    assert [run.chat(max_tokens=400).status_code for _ in range(2)] == [200, 429]
    run.ended(reason="CostExhausted")

    run.patch(budget={"costUSD": 50})

    status = run.wait()
    assert (status["phase"], status["reason"]) == ("Exhausted", "CostExhausted")
    assert condition(status, "Admitted")["reason"] == "QuotaExceeded"
    assert "costUSD $2.00/$2.00" in status["handoff"]["spent"]
    assert status["handoff"]["next"].startswith("# First: lower spec.budget.costUSD")
    assert gauge(lab, "boundedrun_exhausted", reason="CostExhausted") == 1

    dear_ladder(lab, per_day=100)
    assert run.started(2).chat(max_tokens=400).status_code == 200
    assert run.status["columns"]["cost"].endswith("/$50.00") and "overQuota" not in run.status


@pytest.mark.slow
def test_a_refused_extension_does_not_cost_a_run_its_next_attempt(lab):
    dear_ladder(lab)
    run = lab.idle(costUSD=4)
    run.patch(budget={"costUSD": 50})
    run.wait()

    run.exit(1)

    run.started(2).exit(0)
    assert run.wait(phase="Succeeded")["columns"]["cost"] == "$0.00/$4.00"


def test_a_lowered_budget_frees_the_quota_but_not_what_was_spent(lab):
    dear_ladder(lab)
    first = lab.idle("first", costUSD=9)
    first.chat(max_tokens=400).raise_for_status()
    modest = lab.run(IDLE, "modest", costUSD=7)
    modest.wait(reason="Queued")
    greedy = lab.run(IDLE, "greedy", costUSD=0.5)

    first.patch(budget={"costUSD": 3})

    modest.started()
    assert "$0.00 is left" in greedy.wait(lambda status: "left" in status["message"])["message"]
    assert first.status["phase"] == "Running" and greedy.jobs() == []


@pytest.mark.slow
def test_waiting_runs_get_no_pass_until_a_change_can_let_them_in(lab):
    def passes():
        return lab.cluster.metrics().total("boundedrun_reconcile_seconds_count")

    dear_ladder(lab, per_day=3)
    lab.external("first", costUSD=2)
    runs = [lab.run(IDLE, f"run-{number}", costUSD=2) for number in range(30)]
    eventually(lambda: len(lab.cluster.list("events", lab.namespace, fields="reason=Queued")) == 30)
    time.sleep(0.3)
    before = passes()

    lab.ladder(name=f"{lab.ladder_name}-other", worker=["small"])
    dear_ladder(lab, per_day=5)

    eventually(lambda: [run.status["phase"] for run in runs].count("Running") == 1)
    assert passes() - before < len(runs)
