"""For each reason, the command after "To go on" really goes on, or the line above it says what to change."""

import shlex
import sys
from pathlib import Path

import pytest

from support.lab import sh

AGENT = f"{sys.executable} {Path(__file__).with_name('agent.py')}"
ON_THE_SECOND_START = 'test "$BOUNDEDRUN_ATTEMPT" = 2'
slow = pytest.mark.slow


@pytest.fixture
def go_on(cli):
    """Does what `wait` advises, and checks that the run then succeeds. `mend` is the change to make first."""

    def follow_advice(run, reason, first=None, mend=None):
        run.wait(lambda s: "outcome" in s.get("start", {"outcome": ""}), phase="Exhausted", reason=reason)
        *before, last = cli("wait", run.name, code=3).stderr.splitlines()
        advised = [line for line in before if line.startswith("First ")]
        assert [first in line for line in advised] == ([True] if first else [])
        if mend:
            mend()
        cli(*shlex.split(last.removeprefix("To go on:  boundedrun ")))
        cli("wait", run.name, "--timeout", "1m")
        return last

    return follow_advice


@pytest.mark.parametrize(
    ("reason", "script", "fields"),
    [
        ("CostExhausted", f"{AGENT} 1", {"costUSD": 0.00001}),
        pytest.param("TokensExhausted", f"{AGENT} 1", {"tokens": 5}, marks=slow),
        pytest.param("CallsExhausted", f"{AGENT} 2", {"calls": 1}, marks=slow),
        pytest.param(
            "WallTimeExhausted", f"{ON_THE_SECOND_START} || exec sleep 99", {"wallTime": "3s"}, marks=slow
        ),
        pytest.param("AttemptsExhausted", ON_THE_SECOND_START, {"attempts": 1}, marks=slow),
        ("UnknownRole", f"BOUNDEDRUN_ROLE='my model' {AGENT} 1", {}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_the_command_alone_goes_on(lab, go_on, reason, script, fields):
    lab.ladder(worker=["big"])
    go_on(lab.run(sh(script), **fields), reason)


@pytest.mark.parametrize("reason", ["BudgetHeld", "LedgerUnavailable", "GatewayBusy"])
def test_a_passing_trouble_needs_only_a_resume(lab, go_on, reason):
    run = lab.run(["true"], roles=[], suspend=True)
    run.wait(phase="Suspended")
    limit = {"reason": reason, "message": "it lasted too long", "at": "2026-01-01T00:00:00Z"}
    lab.cluster.patch("runs", lab.namespace, "run", {"status": {"exhaustion": limit}}, subresource="status")
    run.patch(suspend=False)
    assert go_on(run, reason) == "To go on:  boundedrun resume run"


def test_one_command_lifts_both_a_stop_and_a_ceiling(lab, go_on):
    lab.ladder(worker=["big"])
    run = lab.run(sh(f"{AGENT} 1"), calls=0)
    run.wait(phase="Exhausted")
    run.patch(suspend=True)
    assert "resume run --calls" in go_on(run, "CallsExhausted")


@slow
def test_a_ladder_with_no_live_rung_is_mended_first(lab, go_on):
    lab.ladder(worker=[{"provider": "sim", "model": "retired", "price": lab.rung("big")["price"]}])
    run = lab.run(sh(f"{AGENT} 1"), startTimeout="0.1s")

    def mend():
        lab.ladder(worker=["big"])
        run.patch(startTimeout="1m")

    go_on(run, "LadderExhausted", "rung", mend)


@slow
def test_a_grader_gets_a_model_of_its_own_first(lab, go_on):
    rivals = {"independentRoles": [["builder", "grader"]]}
    lab.ladder(builder=["big"], grader=["big"], spec=rivals)
    run = lab.run(sh(f"{AGENT} 1"), roles=["builder", "grader"], startTimeout="0.1s")

    def mend():
        lab.ladder(builder=["big"], grader=["small"], spec=rivals)
        run.patch(startTimeout="1m")

    go_on(run, "NoIndependentGrader", "model", mend)


@slow
def test_room_is_made_in_the_quota_first(lab, go_on):
    lab.ladder(worker=["big"], spec={"quota": {"costUSDPerDay": 1}})
    run = lab.run(sh(f"{AGENT} 1"), costUSD=5, startTimeout="0.1s")
    go_on(run, "QuotaExhausted", "quota", lambda: run.patch(budget={"costUSD": 1}, startTimeout="1m"))


@slow
def test_a_pod_that_cannot_start_is_mended_first(lab, go_on):
    run = lab.run(["true"], roles=[], container={"name": "Not_A_Name"})
    template = lab.manifest(["true"])["spec"]["template"]
    go_on(run, "StartFailed", "spec.template", lambda: run.patch(template=template))


@slow
def test_an_agent_that_repeats_itself_is_changed_first(lab, go_on):
    lab.ladder(worker=["big"])
    run = lab.idle(maxRepeats=2, gracePeriod="0s")
    assert not all(run.chat("again").is_success for _ in range(5))
    template = lab.manifest(sh(f"{AGENT} 1"))["spec"]["template"]
    go_on(run, "NoProgress", "repeating", lambda: run.patch(template=template))


@slow
def test_an_upstream_is_listed_first(lab, go_on):
    api = {"name": "api", "type": "http", "baseURL": lab.sim.url}
    lab.ladder(providers=[lab.provider(), api], worker=["big"])
    run = lab.idle()
    assert run.request("GET", "/upstream/api/").status_code == 404
    template = lab.manifest(["true"])["spec"]["template"]
    run.exit(0)
    go_on(run, "UnknownUpstream", "spec.upstreams", lambda: run.patch(upstreams=["api"], template=template))


def test_a_ceiling_at_its_maximum_gets_no_command(cli, refused, lab):
    run = lab.run(["true"], roles=[], suspend=True, attempts=1000)
    run.wait(phase="Suspended")
    spent = {"status": {"spent": {"attempts": 1000}}}
    lab.cluster.patch("runs", lab.namespace, "run", spent, subresource="status")
    run.patch(suspend=False)

    for said in (cli("wait", "run", code=3).stderr, refused("resume", "run")):
        assert "maximum" in said and "new run" in said and "To go on" not in said


def test_an_alias_must_name_one_of_the_runs_roles(refused, lab):
    lab.run(["true"], suspend=True)
    assert "no role 'wroker'. It has: worker" in refused("resume", "run", "--alias", "a=wroker", code=2)
