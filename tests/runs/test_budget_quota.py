"""A namespace's own quota, and the line of runs that wait for it."""

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import ApiError, Cluster, eventually, manifest
from support.lab import IDLE, SYSTEM, VERSION, Lab, Run, condition
from support.paths import ROOT

slow = pytest.mark.slow


def dear_ladder(lab, **spec):
    """Each call costs $2."""
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=5000, output_tokens=400)
    lab.ladder(worker=["big"], spec=spec)


def spend(run, calls):
    for _ in range(calls):
        run.chat(max_tokens=400).raise_for_status()


def test_the_day_the_month_and_the_slots_bind_and_show(lab):
    dear_ladder(lab, quota={"costUSDPerDay": 1})
    lab.quota(costUSD={"perDay": 100, "perMonth": 10}, maxRunning=2)
    first, second = lab.external("first", costUSD=9), lab.external("second", costUSD=0.5)
    spend(first, 4)

    third = lab.submit("third", costUSD=0.5)
    assert "allows 2 runs at once" in third.wait(phase="Pending", reason="Queued")["message"]
    fourth = lab.submit("fourth", costUSD=1.75)
    assert "behind older runs" in fourth.wait(reason="Queued")["message"]
    status = lab.quota_status(lambda status: status["today"]["spentUSD"] == 8 and status["queued"] == 2)
    assert [status["thisMonth"][key] for key in ("spentUSD", "bookedUSD", "leftUSD")] == [8, 1.5, 0.5]
    assert status["running"] == 2 and "monthly quota of $10.00" in condition(status, "NearlyGone")["message"]
    samples = lab.cluster.metrics()
    month = {"namespace": lab.namespace, "quota": "BudgetQuota/quota", "period": "month"}
    assert [
        samples.total(f"boundedrun_quota_{each}_usd", **month) for each in ("limit", "spent", "booked")
    ] == [10, 8, 1.5]
    assert samples.total("boundedrun_quota_queued", namespace=lab.namespace) == 2
    assert not samples.total("boundedrun_exhausted", namespace=lab.namespace)
    assert [event["type"] for event in third.events()] == ["Normal"]

    first.exit(0)
    second.exit(0)

    third.started()
    fourth.wait(
        lambda status: "monthly quota of $10.00" in status["message"] and "$1.50 is left" in status["message"]
    )
    third.exit(0)
    assert fourth.started() and lab.cluster.events(lab.namespace, "quota", reason="QuotaNearlyGone")


def test_what_can_never_fit_fails_at_once_and_holds_nobody_up(lab):
    dear_ladder(lab)
    lab.quota(costUSD={"perDay": 20}, maxRun={"costUSD": 30, "wallTime": "1h"})

    for name, fields, words in [
        ("day", {"costUSD": 21}, "daily quota of $20.00"),
        ("dear", {"costUSD": 31}, "$31.00 is more than the $30.00"),
        ("long", {"costUSD": 1, "wallTime": "2h"}, "2h is more than the 1h"),
    ]:
        status = lab.submit(name, **fields).wait(phase="Exhausted", reason="QuotaExhausted")
        assert words in status["message"] and "start" not in status

    assert lab.external("fits", costUSD=20)


@slow
def test_runs_that_are_made_in_one_burst_start_in_that_order(lab):
    dear_ladder(lab)
    lab.quota(maxRunning=1)
    runs = [lab.submit(f"run-{99 - number}") for number in range(20)]

    for run in runs:
        run.started().exit(0)

    began = [run.status["start"]["createdAt"] for run in runs]
    assert began == sorted(began)


@slow
def test_a_batch_s_items_count_as_runs_and_its_total_is_booked(lab):
    dear_ladder(lab)
    lab.quota(costUSD={"perDay": 10}, maxRun={"costUSD": 2}, maxRunning=2)
    first = lab.external("first", costUSD=1)
    item = lab.manifest(IDLE, costUSD=2, gracePeriod="0s")["spec"]
    budget = {"tokens": "900M", "costUSD": 8, "wallTime": "1h"}
    spec = {"budget": budget, "parallelism": 3, "items": [{"name": name} for name in "abc"], "run": item}
    lab.cluster.apply(manifest("BoundedBatch", "batch", VERSION, spec=spec), namespace=lab.namespace)

    spend(Run(lab, "batch-a").started(), 1)

    status = lab.quota_status(lambda status: status["today"]["spentUSD"] == 2)
    assert (status["running"], status["today"]["bookedUSD"]) == (2, 7) and not Run(lab, "batch-b").get()
    first.exit(0)
    assert Run(lab, "batch-b").started() and not Run(lab, "batch-c").get()
    lab.cluster.kubectl("delete", "boundedbatch", "batch", "-n", lab.namespace)
    assert 2 <= lab.quota_status(lambda status: status["running"] == 0)["today"]["spentUSD"] < 3


@slow
def test_no_extension_passes_the_largest_run(lab):
    dear_ladder(lab)
    lab.quota(maxRun={"costUSD": 3, "wallTime": "1h"})
    run, brief = lab.external(costUSD=2), lab.idle("brief", costUSD=1, wallTime="4s")

    run.patch(budget={"costUSD": 999_991})
    brief.patch(budget={"wallTime": "2h"})

    assert "more than the $3.00" in run.wait()["overQuota"]
    assert [run.chat(max_tokens=400).status_code for _ in range(2)] == [200, 429]
    assert brief.ended(phase="Exhausted", reason="WallTimeExhausted")["columns"]["time"].endswith("/4s")
    brief.patch(budget={"wallTime": "1h"})
    assert brief.started(2)


@slow
def test_a_paused_run_keeps_its_booking_and_its_extension_is_booked(lab):
    dear_ladder(lab)
    lab.quota(costUSD={"perDay": 10})
    run, other = lab.external(costUSD=2, pause="1h"), lab.external("other", costUSD=8)
    spend(run, 1)
    held = ThreadPoolExecutor().submit(run.chat, max_tokens=400)
    run.wait(lambda status: condition(status, "Paused")["status"] == "True")

    run.patch(budget={"costUSD": 4})

    status = run.wait(phase="Exhausted")
    assert "$0.00 is left" in status["overQuota"] and lab.sim.bill().calls == 1
    other.exit(0)
    assert held.result().json()["choices"] and lab.sim.bill().usd == 4
    assert "$6.00 is left" in lab.submit("next", costUSD=7).wait(reason="Queued")["message"]


@slow
def test_an_exhausted_run_that_is_extended_waits_for_a_slot_with_no_alert(lab):
    dear_ladder(lab)
    lab.quota(maxRunning=1)
    run = lab.external(costUSD=2, gracePeriod="0s")
    assert [run.chat(max_tokens=400).status_code for _ in range(2)] == [200, 429]
    other = lab.external("other", costUSD=1)

    run.patch(budget={"costUSD": 4})

    run.wait(phase="Pending", reason="Queued")
    lab.cluster.delete("runs", lab.namespace, other.name)
    assert run.wait(phase="Running")


@slow
def test_a_new_quota_counts_what_runs_and_making_it_again_refunds_nothing(lab):
    dear_ladder(lab)
    run = lab.external(costUSD=8)
    lab.quota(costUSD={"perDay": 5})

    assert "$0.00 is left" in lab.submit("next", costUSD=1).wait(reason="Queued")["message"]
    spend(run, 3)
    lab.cluster.delete("runs", lab.namespace, "next")
    run.exit(0)
    run.ended(phase="Succeeded")
    lab.cluster.delete("quotas", lab.namespace, "quota")
    lab.quota(costUSD={"perDay": 7})

    assert "$1.00 is left" in lab.submit("last", costUSD=2).wait(reason="Queued")["message"]


@slow
def test_a_quota_with_no_daily_limit_leaves_each_ladder_its_own(lab):
    dear_ladder(lab, quota={"costUSDPerDay": 10})
    lab.ladder(name=f"{lab.ladder_name}-other", worker=["big"], spec={"quota": {"costUSDPerDay": 5}})
    lab.external("first", costUSD=10)
    waiting = lab.submit("second", costUSD=1)
    waiting.wait(reason="Queued")
    lab.external("elsewhere", costUSD=5, ladder=f"{lab.ladder_name}-other")

    lab.quota(maxRunning=9)

    status = lab.quota_status(lambda status: status["running"] == 2)
    booked = {each["ladder"]: each["today"]["bookedUSD"] for each in status["ladderQuotas"]}
    assert (booked[lab.ladder_name], booked[f"{lab.ladder_name}-other"]) == (10, 5)
    assert waiting.wait(reason="Queued")


@slow
def test_the_order_and_an_earlier_release_s_record_survive_a_restart(tmp_path, sim):
    with Cluster(tmp_path, gateways=1) as cluster, Lab(cluster, sim) as lab:
        dear_ladder(lab, quota={"costUSDPerDay": 10})
        old = json.loads((ROOT / "tests/stored/v1alpha1/records.json").read_text())["quota"]
        old |= {"ladder": lab.ladder_name, "namespace": lab.namespace, "day": int(time.time() // 86400)}
        subject = f"{lab.ladder_name}/{lab.namespace}"
        record = manifest(
            "ConfigMap", f"boundedrun-quota-{hashlib.sha256(subject.encode()).hexdigest()[:24]}"
        )
        record["metadata"] |= {
            "labels": {"boundedrun.dev/record": "quota"},
            "annotations": {"boundedrun.dev/subject": subject},
        }
        cluster.apply(
            record | {"data": {"record": json.dumps(old | {"spent": 3 * 10**12})}}, namespace=SYSTEM
        )
        cluster.kill(cluster.operator)

        # $3 was spent, and the run that had booked $2.50 is gone, so it is taken to have spent it all.
        leaving = lab.submit("leaving", costUSD=5)
        assert "$4.50 is left" in leaving.wait(reason="Queued")["message"]
        large, *small = [lab.submit(name, costUSD=5 if name == "z" else 1) for name in "zcba"]
        for run in (large, *small):
            run.wait(reason="Queued")
        # A finalizer keeps the first in being, and its status still says that it is queued.
        cluster.patch("runs", lab.namespace, leaving.name, {"metadata": {"finalizers": ["example.com/keep"]}})
        cluster.kubectl("delete", "boundedrun", leaving.name, "--wait=false", "-n", lab.namespace)
        cluster.kill(cluster.operator)
        eventually(lambda: cluster.metrics().total("boundedrun_quota_queued", namespace=lab.namespace) == 4)
        assert [run.status["reason"] for run in small] == ["Queued"] * 3

        dear_ladder(lab, quota={"costUSDPerDay": 11.5})

        assert large.started() and small[0].started()
        assert "$0.00 is left" in small[1].wait(lambda status: "left" in status["message"])["message"]
        assert small[2].status["reason"] == "Queued"
        cluster.patch("runs", lab.namespace, leaving.name, {"metadata": {"finalizers": None}})


@slow
def test_a_run_that_waits_for_a_node_outlasts_its_start_timeout(lab):
    pod = {"nodeSelector": {"gpu": lab.namespace}}
    run = lab.run(["true"], roles=[], tokens=0, pod=pod)
    assert "Unschedulable" in run.wait(phase="Pending", reason="Queued")["message"]

    run.patch(startTimeout="0.001s")
    assert run.wait()["reason"] == "Queued"

    run.patch(queueTimeout="0.001s")
    assert "did not get its turn" in run.ended(phase="Exhausted", reason="StartFailed")["message"]


@pytest.mark.parametrize(
    "spec", [{"costUSD": {"perDay": -1}}, {"maxRunning": -1}, {"maxRun": {"wallTime": "8"}}], ids=str
)
def test_a_limit_that_makes_no_sense_is_refused(lab, spec):
    with pytest.raises(ApiError, match=next(iter(spec))):
        lab.cluster.apply(manifest("BudgetQuota", "quota", VERSION, spec=spec), namespace=lab.namespace)
