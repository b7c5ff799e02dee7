"""When a start pauses, and what that does to its clock."""

from dataclasses import replace

import pytest

from boundedrun.api.ledger import Amounts, Grant
from boundedrun.api.run import Checkpoint
from boundedrun.api.start import Limit
from boundedrun.core import conditions
from boundedrun.core.budget import pressure
from boundedrun.core.budget.amount import UNLIMITED, Amount
from boundedrun.core.budget.local_ledger import Ask
from boundedrun.core.run import due_events
from boundedrun.core.start import pause
from rules.passes import T0, exited, new_run, running, step

POD = running(0)


def exhausted(reason="TokensExhausted", seen_at=10, checkpoint=None, **spec):
    """Its 100 s of wall time began at 0, and it hit a limit at 10."""
    run = new_run(**spec)
    step(run, 0)
    step(run, 0, pod=POD)
    run.status.checkpoint = checkpoint
    run.status.ledger.settled = Amounts(tokens=900, pico_usd=35 * 10**10, calls=7)
    ceiling = {"TokensExhausted": 1000, "WallTimeExhausted": 100_000}.get(reason)
    run.status.start.hit = Limit(reason=reason, message="it ran out", at=T0 + 10, ceiling=ceiling)
    step(run, seen_at, pod=POD)
    return run


def is_paused(run):
    return conditions.find(run.status.conditions, "Paused").status == "True"


@pytest.mark.parametrize(
    ("fields", "pauses"),
    [
        ({}, True),
        ({"reason": "NoProgress"}, True),
        ({"checkpoint": Checkpoint(unfinished_episodes=["one"])}, True),
        ({"checkpoint": Checkpoint(sequence=1, start=1)}, False),
        ({"pause": "0s"}, False),
        ({"reason": "WallTimeExhausted"}, False),
        ({"reason": "LadderExhausted"}, False),
    ],
)
def test_which_starts_pause(fields, pauses):
    run = exhausted(**fields)

    assert run.status.phase == "Exhausted" and is_paused(run) == pauses
    assert (run.status.start.stop_asked_at is None) == pauses


@pytest.mark.parametrize("seen_at", [10, 500], ids=["at once", "by an operator that was away"])
def test_wall_time_rests_and_the_deadline_moves_by_the_pause(seen_at):
    run = exhausted(seen_at=seen_at)
    run.spec.budget.tokens = 2000
    step(run, 3000, pod=POD)
    assert (run.status.phase, run.status.start.number, run.status.spent.wall_seconds) == ("Running", 1, 10)

    step(run, 3089, pod=POD)
    assert run.status.phase == "Running"
    step(run, 3090, pod=POD)
    assert (run.status.reason, run.status.spent.wall_seconds) == ("WallTimeExhausted", 100)


def test_a_pause_ends_on_time_and_the_agent_still_gets_its_grace():
    run = exhausted()
    assert step(run, 11, pod=POD) == 3610 and not pause.is_paused(run, T0 + 3610)

    assert step(run, 3610, pod=POD) == 3640
    assert not is_paused(run) and run.status.start.cancelled_at is None
    step(run, 3612, pod=exited(0, 3612, 0))
    assert (run.status.start.outcome, run.status.history[0].wall_seconds) == ("Stopped", 10)


def test_a_stop_ends_the_pause_for_good():
    run = exhausted()
    run.spec.suspend = True
    step(run, 20, pod=POD)
    run.spec.suspend, run.spec.budget.tokens = False, 2000
    step(run, 21, pod=POD)

    assert not is_paused(run) and run.status.reason == "Resuming"


def test_an_agent_that_exits_0_in_its_pause_has_not_succeeded_even_if_it_is_extended_meanwhile():
    run = exhausted()
    run.spec.budget.tokens = 2000
    step(run, 60, pod=exited(0, 50, 0))

    assert run.status.history[0].outcome == "Stopped" and run.status.start.number == 2


def test_raising_another_ceiling_leaves_it_paused():
    run = exhausted()
    run.spec.budget.cost_usd = 50
    step(run, 20, pod=POD)

    assert is_paused(run) and run.status.start.pauses == 0


def test_a_pod_that_has_not_begun_is_not_kept():
    run = new_run()
    step(run, 0)
    run.status.ledger.settled = Amounts(tokens=2000)
    step(run, 1, pod=replace(POD, started_at=None))

    assert not is_paused(run) and run.status.start.cancelled_at


def test_only_an_agent_that_has_given_up_and_awaits_no_answer_is_frozen():
    run = exhausted()
    assert not pause.should_freeze(run, T0 + 60)
    run.status.start.gave_up_at = T0 + 50
    assert pause.should_freeze(run, T0 + 60) and not pause.should_freeze(run, T0 + 3610)
    run.status.ledger.grants = [Grant(id="one", replica="gateway")]
    assert not pause.should_freeze(run, T0 + 60)


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({}, "After that, it would start from zero"),
        ({"pause": "0s"}, "starts it from zero, and it may pay again for work that took $0.35"),
        ({"pause": "0s", "checkpoint": Checkpoint(sequence=1, start=1)}, None),
        ({"agent": "claude-code"}, None),
    ],
)
def test_the_handoff_and_the_event_say_if_a_resume_would_start_from_zero(fields, warning):
    run = exhausted(**fields)
    [event] = [event for event in due_events.for_run(run, T0 + 10) if event.reason == "TokensExhausted"]

    for text in (run.status.handoff.outlook or "", event.message):
        assert warning in text if warning else "from zero" not in text


def test_the_room_kept_for_an_answer_follows_the_agents_own_answers():
    ask, roomy = Ask(Amount(100, 100, 1), Amount(1, 10), 32_000), Amount(10**9, 10**12, UNLIMITED)

    assert pressure.likely_enough(ask, roomy, 0) == 1024
    assert pressure.likely_enough(ask, roomy, 4000) == 6000
    assert pressure.likely_enough(ask, roomy._replace(tokens=2000), 0) == 200
