"""`extend` gives a run the budget that it says it gave, or fails and leaves the run as it was."""

import json
import re
from pathlib import Path

import pytest

from support.lab import IDLE, Run

AGENT = ("python", Path(__file__).with_name("agent.py"))


def budget(cli, name="run"):
    return json.loads(cli("status", name, "-o", "json").stdout)["spec"]["budget"]


@pytest.fixture
def start(cli, lab):
    """Makes a run with `boundedrun run`, and gives the lab's view of it."""

    def run(*flags):
        cli("run", "run", "-d", "--image", "a", "--ladder", lab.ladder_name, *flags, "--", *IDLE)
        return Run(lab, "run")

    return run


def test_an_extension_past_the_quota_fails_and_changes_nothing(cli, refused, lab, start):
    lab.ladder(worker=["big"], spec={"quota": {"costUSDPerDay": 10}})
    run = start("--cost", 1).started()
    before = run.get()

    error = refused("extend", "run", "--cost", 50, "--attempts", 1)

    assert "was not extended" in error and "daily quota of $10.00" in error
    assert run.wait()["ledger"]["budget"]["picoUSD"] == 10**12
    assert run.get()["spec"] == before["spec"]
    assert run.get()["metadata"]["annotations"] == before["metadata"]["annotations"]
    assert "quota" not in cli("status", "run").stdout.lower()
    assert "costUSD $1.00 → $6.00" in cli("extend", "run", "--cost", 5).stdout
    assert run.status["ledger"]["budget"]["picoUSD"] == 6 * 10**12


def test_a_refused_extension_does_not_start_an_exhausted_run(refused, lab):
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=500)
    lab.ladder(worker=["big"], spec={"quota": {"costUSDPerDay": 10}})
    run = lab.run([*map(str, AGENT), "9"], costUSD=0.02)
    run.ended(reason="CostExhausted")

    assert "daily quota" in refused("extend", "run", "--cost", 50)

    status = run.wait()
    assert (status["reason"], status["start"]["number"]) == ("CostExhausted", 1)


def test_a_stopped_run_is_not_extended_past_the_quota_either(cli, refused, lab):
    lab.ladder(worker=["big"], spec={"quota": {"costUSDPerDay": 10}})
    lab.run(["true"], costUSD=1, suspend=True).wait(phase="Suspended")

    for verb in ("extend", "resume"):
        assert "quota" in refused(verb, "run", "--cost", 50)
        assert budget(cli)["costUSD"] == 1
        cli("wait", "run", code=4)


def test_bars_show_the_admitted_budget(cli, lab):
    lab.ladder(worker=["big"], spec={"quota": {"costUSDPerDay": 10}})
    run = lab.idle(costUSD=1)
    run.patch(budget={"costUSD": 51})
    run.wait()

    shown = cli("status", "run").stdout

    assert re.search(r"cost .* of \$1\.00", shown)
    assert re.search(r"Quota +budget.costUSD of \$51.00 does not fit", shown)


def test_derived_ceilings_follow_the_cost_until_a_person_sets_them(cli, lab, start):
    lab.ladder(worker=["big"])
    run = start("--cost", 0.5)

    assert "tokens 500M → 20500M" in cli("extend", "run", "--cost", 20).stdout
    assert budget(cli) == {"costUSD": 20.5, "tokens": "20500M", "wallTime": "4h6m", "attempts": 3}

    run.patch(budget={"tokens": "3M"})
    cli("extend", "run", "--cost", 4.5)
    assert budget(cli) == {"costUSD": 25, "tokens": "3M", "wallTime": "5h", "attempts": 3}

    cli("extend", "run", "--time", "1d")
    cli("extend", "run", "--cost", 200)
    assert budget(cli) == {"costUSD": 225, "tokens": "3M", "wallTime": "29h", "attempts": 3}


def test_a_given_ceiling_stays_even_if_it_equals_the_derived_one(cli, lab, start):
    lab.ladder(worker=["big"])
    start("--cost", 1, "--tokens", "1000M", "--time", "30m")
    cli("extend", "run", "--cost", 20)
    assert budget(cli) == {"costUSD": 21, "tokens": "1000M", "wallTime": "30m", "attempts": 3}


def test_the_dollars_run_out_first_when_nearly_all_input_is_cached(lab, start):
    prices = {"input_usd_per_million": 0.3, "cached_usd_per_million": 0.03, "output_usd_per_million": 0}
    lab.sim.model("big", cached_tokens=4850, **prices)
    rung = lab.rung("big")
    rung["price"]["cacheReadUSDPerMillion"] = 0.03
    lab.ladder(worker=[rung])
    run = start("--cost", 0.02, "--pause", 0).started()

    for number in range(500):
        if not run.chat(f"{number:04}" * 5000).is_success:
            break

    assert run.wait(phase="Exhausted")["reason"] == "CostExhausted"
    assert lab.sim.bill().total_tokens > 200_000
