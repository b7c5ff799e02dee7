"""The guarantees hold under every kind of fault, and the judge would notice if they did not."""

import copy

import pytest

from boundedrun.dev.simulator import Bill
from faults import group_judge, judge, storm, totals, trial
from faults.provider import Charge

KINDS = {(target, verb) for target, verbs in storm.KINDS.items() for verb in verbs}
NO_CALLS = {"tokens": 10**9, "costUSD": 1000, "calls": 0}


def _start_over(seen):
    seen.order.manner, seen.order.extends = "forgetful", True
    seen.diary.extend(seen.noted("began"))


BEGAN = {"event": "began", "start": 99, "at": 0}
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
GROUP_TAMPERINGS = {
    group_judge.billed_past_a_total: lambda seen: seen.group.raises.append((float("inf"), 0)),
    group_judge.total_undercharged: lambda seen: seen.top["status"]["account"].update(spent=0),
    group_judge.ran_twice: lambda seen: seen.diaries["short-0-i0"].append(BEGAN | {"pod": "other-99-abcde"}),
    group_judge.too_many_at_once: lambda seen: [diary.append(BEGAN) for diary in seen.diaries.values()],
    group_judge.group_stuck: lambda seen: seen.top["status"]["account"]["bookings"].update(leaked={}),
    group_judge.group_ended_wrongly: lambda seen: seen.top["status"].update(
        phase="Exhausted", reason="Other"
    ),
    group_judge.group_alerted_wrongly: lambda seen: seen.alerts.append("short-0-i0"),
}


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.timeout(900)
def test_every_guarantee_holds_under_every_kind_of_fault(tmp_path):
    held = trial.hold(tmp_path, seed=1, runs=18, faults=len(KINDS), gap=1.2, longest_pause=3)
    evidence, landed = held.evidence, held.landed

    assert {check: found for check, found in held.violations().items() if found} == {}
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

    short, _, family, _ = held.groups
    assert short.group.raises and len(family.diaries) == 4
    for check in group_judge.CHECKS:
        GROUP_TAMPERINGS[check](tampered := copy.deepcopy(short))
        assert any(check(tampered)), f"{check.__name__} did not notice"
