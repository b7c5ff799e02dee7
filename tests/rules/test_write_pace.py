"""Spend is written less often in a large fleet, and the operator skips the passes that it does not need."""

import copy

import pytest

from boundedrun.api.run import WATCHED_UNTIL, BoundedRun
from boundedrun.core.budget import write_pace
from boundedrun.core.run import spend_only

NOW = 1_800_000_000


def stored(tokens=0, unhurried=None, annotations=None):
    budget = {"tokens": 1000, "costUSD": 1, "wallTime": "1h", "attempts": 1}
    grant = {"id": "g", "replica": "r", "used": {"tokens": tokens}, "unhurried": unhurried}
    ledger = {
        "budget": {"tokens": 1000, "picoUSD": 10**12, "calls": 10},
        "wallSeconds": 3600,
        "grants": [grant],
    }
    start = {"number": 1, "job": "", "createdAt": NOW, "startedAt": NOW, "lastCalls": [{"role": "worker"}]}
    return {
        "metadata": {"name": "run", "resourceVersion": str(tokens), "annotations": annotations or {}},
        "spec": {"budget": budget},
        "status": {"phase": "Running", "ledger": ledger, "start": start, "provenance": {}},
    }


def run(**fields):
    return BoundedRun.model_validate(stored(**fields))


@pytest.mark.parametrize(
    ("fleet", "tokens", "seconds"),
    [
        (1, 0, 2),
        (32, 0, 2),
        (160, 0, 10),
        (10_000, 500, 60),
        (10_000, 650, 30),
        (10_000, 800, 2),
        (10_000, 2000, 2),
    ],
)
def test_the_pace_follows_the_fleet_and_the_nearest_limit(fleet, tokens, seconds):
    assert write_pace.seconds_between(run(tokens=tokens), fleet, NOW) == pytest.approx(seconds)


def test_a_watcher_keeps_a_run_live_without_a_gap_and_leaves_a_small_fleet_alone():
    assert write_pace.to_watch(run(), NOW) == {}

    watched = run(annotations=write_pace.to_watch(run(unhurried=True), NOW))

    assert [write_pace.seconds_between(watched, 10_000, NOW + later) for later in (0, 599, 601)] == [2, 2, 60]
    assert [bool(write_pace.to_watch(watched, NOW + later)) for later in (0, 400, 601)] == [
        False,
        True,
        False,
    ]
    assert write_pace.seconds_between(run(annotations={WATCHED_UNTIL: "soon"}), 10_000, NOW) == 60


@pytest.mark.parametrize(
    "change",
    [
        lambda raw: raw["metadata"].update(generation=2),
        lambda raw: raw["metadata"]["annotations"].update(any="thing"),
        lambda raw: raw["status"]["ledger"]["grants"].clear(),
        lambda raw: raw["status"]["ledger"].update(unconfirmed={"tokens": 1}),
        lambda raw: raw["status"]["start"].update(hit={"reason": "NoProgress"}),
        lambda raw: raw["status"]["start"]["lastCalls"][0].update(unserved={}),
        lambda raw: raw["status"]["provenance"].update(rungChanges=[{}]),
        lambda raw: raw["status"].update(checkpoint={"sequence": 1}),
    ],
)
def test_anything_but_spend_calls_for_a_pass(change):
    before, spent = stored(tokens=1), stored(tokens=2)
    spent["status"]["start"]["lastCalls"][0]["servedAt"] = NOW
    change(changed := copy.deepcopy(spent))

    assert spend_only.fingerprint(before) == spend_only.fingerprint(spent) != spend_only.fingerprint(changed)


def test_a_call_that_begins_or_ceases_to_wait_for_budget_calls_for_a_pass():
    waiting = stored()
    waiting["status"]["ledger"]["grants"][0]["waiting"] = "a call waits for others to end"

    assert spend_only.fingerprint(waiting) != spend_only.fingerprint(stored())


def test_spend_near_a_limit_calls_for_a_pass():
    assert [spend_only.is_far_from_its_limits(run(tokens=n), NOW) for n in (799, 800)] == [True, False]
