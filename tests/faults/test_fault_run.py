"""The guarantees hold under every kind of fault, and the judge would notice if they did not."""

import copy

import pytest

from boundedrun.dev.simulator import Bill
from faults import judge, storm, totals, trial
from faults.provider import Charge

KINDS = {(target, verb) for target, verbs in storm.KINDS.items() for verb in verbs}
NO_CALLS = {"tokens": 10**9, "costUSD": 1000, "calls": 0}


def _start_over(seen):
    seen.order.manner, seen.order.extends = "forgetful", True
    seen.diary.extend(seen.noted("began"))


TAMPERINGS = {
    judge.billed_past_budget: lambda seen: seen.order.raises.append((float("inf"), NO_CALLS)),
    judge.undercharged: lambda seen: seen.charges.append(Charge(0, "big", Bill(calls=10**6))),
    judge.checkpoint_lost: lambda seen: seen.run["status"]["checkpoint"]["done"].pop(),
    judge.two_live_pods: lambda seen: seen.diary.extend(seen.noted("began")),
    judge.started_over: _start_over,
    judge.stuck: lambda seen: seen.run["status"].update(phase="Running"),
    judge.silently_ended: lambda seen: seen.events.clear(),
    judge.false_success: lambda seen: seen.diary.clear(),
    judge.false_stop: lambda seen: seen.run["status"].update(phase="Exhausted", reason="CostExhausted"),
    judge.harmed_in_calm: lambda seen: seen.diary.append({"event": "retried", "status": 503}),
    judge.wrongly_refused: lambda seen: seen.diary.append({"event": "refused", "status": 412}),
}


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_every_guarantee_holds_under_every_kind_of_fault(tmp_path):
    evidence, landed = trial.hold(tmp_path, seed=1, runs=18, faults=len(KINDS), gap=1.2, longest_pause=3)

    assert {check: found for check, found in judge.violations(evidence).items() if found} == {}
    assert {(hit.blow.target, hit.blow.verb) for hit in landed} == KINDS
    assert {seen.run["status"]["phase"] for seen in evidence} == {"Succeeded", "Exhausted"}
    assert any(seen.noted("swallowed") for seen in evidence)
    assert any(seen.run["status"]["start"]["pauses"] for seen in evidence)

    sound = next(seen for seen in evidence if seen.order.in_calm and seen.order.manner == "plain")
    for check in judge.CHECKS:
        TAMPERINGS[check](tampered := copy.deepcopy(sound))
        assert any(check(tampered)), f"{check.__name__} did not notice"
    sound.run["status"]["ledger"]["settled"]["tokens"] *= 2
    assert any(totals.overcharged([sound]))
