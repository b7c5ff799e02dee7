"""A batch's total holds, and raising it goes on with what is not done."""

import subprocess

import pytest

from support.batches import CENT, Batch, named, spending
from support.cluster import eventually, manifest
from support.lab import IDLE, VERSION, condition


def test_the_total_holds_and_the_handoffs_command_finishes_what_is_left(cents):
    batch = Batch.make(cents, spending(3, 1, 2, 2, 1), total=0.08, each=0.04, parallelism=2)
    status = batch.ended("Exhausted", reason="CostExhausted")
    assert status["counts"].items() >= {"total": 5, "succeeded": 3, "queued": 2, "running": 0}.items()
    assert cents.sim.bill().pico_usd == 6 * CENT
    assert status["spent"]["costUSD"] == 0.06
    assert sorted(batch.runs()) == ["i0", "i1", "i2"]
    assert condition(status, "Stalled")["status"] == "True"
    assert "kubectl patch boundedbatch" in batch.event("CostExhausted")["message"]
    assert cents.cluster.metrics().total("boundedrun_batch_exhausted", namespace=cents.namespace) == 1

    subprocess.run(["sh", "-c", status["handoff"]["next"]], env=cents.cluster.env, check=True)
    status = batch.ended("Succeeded")
    assert cents.sim.bill().pico_usd == 9 * CENT
    assert [run["status"]["result"] for run in batch.runs().values()] == list("31221")
    assert "handoff" not in status
    assert not cents.cluster.metrics().named("boundedrun_batch_exhausted", namespace=cents.namespace)


@pytest.mark.slow
def test_exhausted_items_raise_one_alert_and_go_on_when_their_ceiling_rises(cents):
    batch = Batch.make(cents, spending(1, 3, 3), each=0.02)
    status = batch.ended("Exhausted", reason="ItemsExhausted")
    assert status["itemReasons"] == {"CostExhausted": 2}
    metrics = cents.cluster.metrics()
    assert metrics.total("boundedrun_batch_exhausted", namespace=cents.namespace) == 1
    assert not metrics.named("boundedrun_exhausted", namespace=cents.namespace)

    batch.item("i1").patch(budget={"costUSD": 0.06})
    batch.ended("Exhausted", itemReasons={"CostExhausted": 1})
    batch.patch(run={"budget": {"costUSD": 0.055}})
    batch.ended("Succeeded")
    assert [run["spec"]["budget"]["costUSD"] for run in batch.runs().values()] == [0.02, 0.06, 0.055]
    assert cents.sim.bill().pico_usd == (1 + 5 + 5) * CENT


@pytest.mark.slow
def test_a_ceiling_above_the_total_fails_at_once_and_makes_no_run(lab):
    batch = Batch.make(lab, named("a"), IDLE, total=1, each=2)
    assert "has $1.00 left, and the next item needs $2.00" in batch.wait(phase="Exhausted")["message"]
    assert not batch.runs()


@pytest.mark.slow
def test_time_is_elapsed_time_and_its_end_stops_the_running_items(lab):
    batch = Batch.make(lab, named("a", "b", "c"), IDLE, parallelism=2, budget={"wallTime": "3s"})
    status = batch.ended("Exhausted", reason="WallTimeExhausted")
    assert "runningSince" not in status
    eventually(lambda: [run["status"]["phase"] for run in batch.runs().values()] == ["Suspended"] * 2)

    batch.patch(budget={"wallTime": "1h"})
    batch.counted(running=2, queued=1)
    assert sorted(batch.runs()) == ["a", "b"]


@pytest.mark.slow
def test_a_lowered_total_stops_what_no_longer_fits(lab):
    batch = Batch.make(lab, named("a", "b"), IDLE, total=2, each=1)
    batch.counted(running=2)
    batch.patch(budget={"costUSD": 1})
    batch.counted(running=1, queued=1)


@pytest.mark.slow
def test_a_batch_books_from_the_quota_and_waits_for_it(cents):
    quota = manifest("BudgetQuota", "team", VERSION, spec={"costUSD": {"perDay": 3}, "maxRunning": 2})
    cents.cluster.apply(quota, namespace=cents.namespace)
    Batch.make(cents, spending(1), name="huge", total=4).wait(phase="Exhausted", reason="QuotaExhausted")
    first = Batch.make(cents, named("a", "b", "c"), IDLE, name="first", total=2, each=0.1, parallelism=3)
    first.counted(running=2, queued=1)
    second = Batch.make(cents, spending(1), name="second", total=2)
    assert second.wait(reason="Queued")["phase"] == "Pending"

    first.patch(suspend=True)
    first.ended("Suspended")
    second.ended("Succeeded")


@pytest.mark.slow
def test_a_paused_item_goes_on_in_the_same_start(cents):
    batch = Batch.make(cents, spending(3), each=0.02, run={"pause": "1h"})
    batch.item("i0").wait(phase="Exhausted")
    batch.patch(run={"budget": {"costUSD": 0.04}})
    batch.ended("Succeeded")
    assert cents.sim.bill().pico_usd == 3 * CENT


@pytest.mark.slow
def test_a_ceiling_above_the_largest_run_stops_the_batch_until_it_is_lowered(cents):
    cents.quota(maxRun={"costUSD": 0.04})
    batch = Batch.make(cents, spending(3), each=0.05)
    assert "run.budget.costUSD of $0.05" in batch.ended("Exhausted", reason="ItemsTooLarge")["message"]
    assert not batch.runs()
    batch.patch(run={"budget": {"costUSD": 0.01}})
    batch.ended("Exhausted", reason="ItemsExhausted")

    batch.patch(run={"budget": {"costUSD": 0.05}})
    batch.ended("Exhausted", reason="ItemsTooLarge")

    batch.patch(run={"budget": {"costUSD": 0.04}})
    batch.ended("Succeeded")


@pytest.mark.slow
def test_an_item_whose_own_ceilings_can_no_longer_be_booked_takes_the_new_ones(lab):
    batch = Batch.make(lab, named("a"), IDLE, each=2)
    batch.item("a").started()
    batch.patch(suspend=True)
    batch.ended("Suspended")
    lab.quota(maxRun={"costUSD": 1})

    batch.patch(suspend=False, budget={"calls": 10}, run={"budget": {"costUSD": 1, "calls": 5}})
    batch.ended("Exhausted", itemReasons={"QuotaExhausted": 1})
    batch.patch(resumes=1)

    assert batch.item("a").started(2).get()["spec"]["budget"].items() >= {"costUSD": 1, "calls": 5}.items()
