"""The rules take every transition in the table, no other, and each only for the cause that it names."""

import random

import pytest

from boundedrun.api.start import Limit, Stage
from boundedrun.core.budget import exhaustion
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.core.run.phases import TRANSITIONS
from boundedrun.core.start import outcomes
from boundedrun.core.start.facts import PodStatus
from rules.passes import LOST, T0, exited, new_run, running, step


def passed_verify(run, _):
    return run.status.start.exit_code == 0 and run.status.verify.passed


CAUSES = {
    ("Pending", "Running"): lambda run, was: not was["refused"] or was["open"],
    ("Pending", "Suspended"): lambda run, _: run.spec.suspend,
    ("Pending", "Exhausted"): lambda run, _: run.status.exhaustion,
    ("Running", "Pending"): lambda run, _: run.status.start.outcome or run.status.start.hit,
    ("Running", "Suspended"): lambda run, _: run.spec.suspend and run.status.start.outcome,
    ("Running", "Exhausted"): lambda run, _: run.status.exhaustion,
    ("Running", "Succeeded"): passed_verify,
    ("Suspended", "Pending"): lambda run, _: not run.spec.suspend,
    ("Suspended", "Exhausted"): lambda run, _: run.spec.budget.tokens == 0 or not run.spec.suspend,
    ("Exhausted", "Pending"): lambda run, was: was["raised"],
    ("Exhausted", "Running"): lambda run, was: was["raised"] and was["paused"],
    ("Exhausted", "Succeeded"): passed_verify,
}


def walk(seed):
    """Yields each change of phase in a random life, with the run and what happened just before."""
    chance = random.Random(seed)
    run, at, pod = new_run(startTimeout="30s", gracePeriod="5s", verify={"command": ["true"]}), 0, PodStatus()
    tokens, job = 1000, None
    for _ in range(50):
        at, event, start = at + chance.choice([0, 1, 3, 20]), chance.random(), run.status.open_start
        job, last_job = start and (start.number, start.verify_created_at), job
        if job != last_job or not start:
            pod = running(at) if start else PodStatus()
        elif pod.live and event < 0.35:
            pod = chance.choice([exited(pod.started_at - T0, at, code) for code in (0, 0, 1)] + [LOST])
        elif event < 0.5 and start.stage < Stage.EXITED and not start.hit:
            start.hit = Limit(reason="TokensExhausted", message="", at=T0, ceiling=run.spec.budget.tokens)
        if event > 0.88:
            run.spec.suspend = not run.spec.suspend
        elif event > 0.85:
            run.spec.budget.tokens = 0
        elif event > 0.72:
            run.spec.budget.tokens = tokens = tokens + 1
            run.spec.resumes += 1
        refusal = NotAdmitted("NoLiveRung", "", "LadderExhausted") if chance.random() < 0.4 else None
        phase, limit = run.status.phase, run.status.exhaustion
        by_budget = limit and limit.ceiling is not None
        raised = (
            run.spec.budget.tokens > limit.ceiling if by_budget else run.spec.resumes > run.status.resumes
        )

        paused_start = start and start.paused_until and start.number

        step(run, at, pod=pod, ladder_refusal=refusal)

        if run.status.phase != phase:
            goes_on = (
                paused_start and run.status.phase == "Running" and run.status.start.number == paused_start
            )
            yield phase, run, {"refused": refusal, "open": start, "raised": raised, "paused": goes_on}


def check(table):
    taken = set()
    for seed in range(120):
        for before, run, was in walk(seed):
            path = [(before, after := run.status.phase)]
            is_direct = was["paused"] or (path[0] in table and after != "Running")
            if before in ("Suspended", "Exhausted") and not is_direct:
                path = [(before, "Pending"), ("Pending", after)]
            for edge in path:
                assert edge in table, f"{edge} is not in the table"
                assert CAUSES[edge](run, was), f"{edge} was taken without its cause, in walk {seed}"
            taken.update(path)
    assert taken == set(table), "the table has a transition that is never taken"


def test_the_rules_obey_the_table():
    check(TRANSITIONS)


@pytest.mark.parametrize("missing", TRANSITIONS, ids="-".join)
def test_a_table_that_lacks_a_transition_is_caught(missing):
    with pytest.raises(AssertionError, match=r"is not in the table|without its cause"):
        check(TRANSITIONS.keys() - {missing})


def test_a_table_with_a_false_transition_is_caught():
    with pytest.raises(AssertionError, match="never taken"):
        check([*TRANSITIONS, ("Succeeded", "Running")])


def test_a_rule_that_resumes_a_run_unasked_is_caught(monkeypatch):
    monkeypatch.setattr(exhaustion, "standing", lambda run, now: None)
    with pytest.raises(AssertionError, match="without its cause"):
        check(TRANSITIONS)


def test_a_rule_that_ignores_a_failed_exit_check_is_caught(monkeypatch):
    monkeypatch.setattr(outcomes, "after_failed_verify", lambda start, why: outcomes.Ending("Completed", why))
    with pytest.raises(AssertionError, match="without its cause"):
        check(TRANSITIONS)
