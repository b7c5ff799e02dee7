"""How a start ends, what that costs the run, and when the next may begin."""

from dataclasses import replace

import pytest

from boundedrun.api.fields import show_time
from boundedrun.api.ledger import Grant
from boundedrun.api.start import Limit
from boundedrun.controller.jobs import pod_status
from boundedrun.core.start import outcomes
from boundedrun.core.start.facts import PodStatus
from rules.passes import LOST, T0, exited, new_run, running, step


def test_backoff_doubles():
    run, at, waits = new_run(budget={"attempts": 5}), 0, []
    for _ in range(4):
        step(run, at)
        alarm = step(run, at, pod=exited(at, at, 1))
        waits.append(alarm - at)
        at = alarm

    assert waits == [2, 4, 8, 16]


def test_evictions_cost_no_attempt_but_have_a_cap_of_their_own():
    run, at = new_run(), 0
    for _ in range(outcomes.MAX_EVICTIONS):
        step(run, at)
        step(run, at, pod=LOST)
        at += 400

    assert (run.status.reason, run.status.spent.attempts) == ("StartFailed", 0)
    run.spec.resumes = 1
    step(run, at)
    assert run.status.phase == "Running" and run.status.evictions == 0


def end_unserved(run, at, reason, code=0, **facts):
    step(run, at)
    run.status.start.no_rung = Limit(reason=reason, message="the cause", at=T0 + at)
    step(run, at, pod=running(at))
    while_running = run.status.reason
    step(run, at, pod=exited(at, at, code), **facts)
    if run.spec.verify:
        step(run, at, pod=exited(at, at, 1))
    return while_running


CHECKED_OR_NOT = pytest.mark.parametrize("spec", [{}, {"verify": {"command": ["false"]}}])


@CHECKED_OR_NOT
@pytest.mark.parametrize(
    "reason", ["LadderExhausted", "NoIndependentGrader", "BudgetHeld", "LedgerUnavailable", "GatewayBusy"]
)
def test_three_outages_in_a_row_exhaust_the_run_under_their_own_reason(reason, spec):
    run = new_run(budget={"attempts": 1}, **spec)

    assert [end_unserved(run, at, reason) for at in (0, 10, 20)] == ["WaitingForRung"] * 3

    assert (run.status.reason, run.status.spent.attempts) == (reason, 0)


@CHECKED_OR_NOT
@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("reason", ["RequestFailed", "RequestsRefused"])
def test_a_request_that_fails_by_its_own_fault_costs_an_attempt(reason, code, spec):
    run = new_run(budget={"attempts": 1}, **spec)

    assert end_unserved(run, 0, reason, code) == "Running"

    assert run.status.reason == "AttemptsExhausted" and f"{reason}: the cause" in run.status.message


@CHECKED_OR_NOT
@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("reason", ["UnknownRole", "UnknownUpstream"])
def test_what_only_an_edit_can_mend_exhausts_the_run_at_once(reason, code, spec):
    run = new_run(budget={"attempts": 1}, **spec)

    assert end_unserved(run, 0, reason, code) == "Running"

    assert (run.status.reason, run.status.message, run.status.spent.attempts) == (reason, "the cause", 0)
    run.spec.resumes = 1
    step(run, 1)
    assert run.status.start.number == 2


def test_the_next_start_waits_for_the_old_pod_but_not_for_ever():
    run = new_run(budget={"wallTime": "1h"})
    step(run, 0)
    on_a_lost_node = PodStatus(exists=True, live=True, started_at=T0, lost=True, should_be_gone_at=T0 + 40)

    step(run, 99, pod=on_a_lost_node)
    assert run.status.start.outcome is None
    step(run, 100, pod=on_a_lost_node)

    assert run.status.start.outcome == "Evicted" and run.status.start.token_hash is None


def test_the_wait_for_the_old_pod_covers_its_own_termination_grace():
    run, slow = new_run(budget={"wallTime": "1h"}, gracePeriod="0s"), replace(running(0), grace=300)
    step(run, 0)
    run.spec.suspend = True
    step(run, 1, pod=slow)

    step(run, 300, pod=slow)

    assert run.status.start.cancelled_at == T0 + 1 and run.status.start.outcome is None


def test_an_operator_that_was_away_before_making_the_job_does_not_blame_the_pod():
    run = new_run()
    step(run, 0)

    step(run, 900)
    assert run.status.phase == "Running"
    step(run, 901, pod=PodStatus(detail="exceeded quota"))

    assert run.status.reason == "StartFailed" and "exceeded quota" in run.status.message


def test_a_limit_hit_by_a_call_that_outlived_the_agent_exhausts_the_run():
    run = new_run()
    step(run, 0)
    run.status.ledger.grants = [Grant(id="g", replica="a")]
    step(run, 1, pod=exited(0, 1, 0))
    run.status.ledger.grants = []
    run.status.start.hit = Limit(reason="TokensExhausted", message="", at=T0 + 2, ceiling=1000)

    step(run, 2, pod=exited(0, 1, 0))

    assert (run.status.phase, run.status.start.number) == ("Exhausted", 1)


def after_exit_zero(status, **spec):
    """A run whose agent exited 0, in a pod with this status."""
    when = show_time(T0)
    ended = {"terminated": {"exitCode": 0, "startedAt": when, "finishedAt": when}}
    status = status | {"containerStatuses": [{"name": "agent", "state": ended}]}
    metadata = {"name": "pod", "labels": {}, "creationTimestamp": when}
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "agent"}]}, "status": status}
    job = {"metadata": metadata, "spec": {}}
    run = new_run(**spec)
    step(run, 0)
    step(run, 1, pod=pod_status.read(pod_status.slim_job(job), [pod_status.slim_pod(pod)]))
    return run


@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
def test_exit_zero_on_a_node_that_shuts_down_is_no_success(phase):
    disrupted = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}

    assert after_exit_zero({"phase": phase, "conditions": [disrupted]}).status.start.outcome == "Evicted"


@CHECKED_OR_NOT
@pytest.mark.parametrize(
    ("reason", "message", "attempts"),
    [
        ("Evicted", "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ", 1),
        ("Evicted", 'Container agent exceeded its local ephemeral storage limit "1Gi". ', 1),
        ("Evicted", 'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". ', 1),
        ("DeadlineExceeded", "Pod was active on the node longer than the specified deadline", 1),
        ("Evicted", "The node was low on resource: ephemeral-storage. ", 0),
    ],
)
def test_a_pod_that_is_ended_at_a_limit_of_its_own_costs_an_attempt(reason, message, attempts, spec):
    status = after_exit_zero({"phase": "Failed", "reason": reason, "message": message}, **spec).status

    assert (status.reason, status.spent.attempts) == ("BackingOff", attempts) and message in status.message


def test_a_job_that_is_seen_to_be_gone_before_its_pods_end_is_seen_is_no_eviction():
    run = new_run()
    step(run, 0)
    step(run, 1, pod=running(0))

    step(run, 9, pod=replace(running(0), exists=False, lost=True, detail="the Job was deleted"))
    step(run, 9, pod=exited(0, 5, 0))

    assert run.status.phase == "Succeeded"
