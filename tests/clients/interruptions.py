"""The tests of an interrupted agent. A test module imports them, and gives them a `site`.

HOLD_SECONDS sets how long the agents are held. The default only just outlasts the plain script's timeout.
RESTARTS=1 adds a hold during which the operator and the gateways are replaced.
"""

import os
import threading

import pytest

from clients import trials
from clients.subjects import SUBJECTS, WITH_SESSIONS

HOLD_SECONDS = int(os.environ.get("HOLD_SECONDS", "12"))


@pytest.fixture(scope="module")
def holds(request, site):
    def trial(name):
        return trials.hold(site, name, HOLD_SECONDS)

    with trials.side_by_side(request, test_it_is_held_and_finishes_for_the_same_bill, trial) as futures:
        yield futures


@pytest.fixture(scope="module")
def evictions(request, site):
    def trial(name):
        return trials.evict_and_outlast_a_pause(site, name)

    with trials.side_by_side(request, test_a_later_start_continues_its_session, trial) as futures:
        yield futures


@pytest.fixture(scope="module")
def restarts(request, site):
    test = test_it_is_held_through_restarts
    all_paused = threading.Barrier(len(trials.selected(request, test)), site.restart, trials.PATIENCE_SECONDS)

    with trials.side_by_side(
        request, test, lambda name: trials.hold(site, name, 5, all_paused.wait)
    ) as futures:
        yield futures


@pytest.mark.timeout(HOLD_SECONDS + 3 * trials.PATIENCE_SECONDS)
@pytest.mark.parametrize("name", SUBJECTS)
def test_it_is_held_and_finishes_for_the_same_bill(name, holds):
    held = holds[name].result()

    print(f"{name}: {held}")
    assert held.ratio <= 1.02


@pytest.mark.timeout(3 * trials.PATIENCE_SECONDS)
@pytest.mark.parametrize("name", WITH_SESSIONS)
def test_a_later_start_continues_its_session(name, evictions):
    # Step 1 is asked for twice because the evicted pod never got its answer.
    assert evictions[name].result() == [0, 1, *range(1, SUBJECTS[name].turns)]


@pytest.mark.skipif(not os.environ.get("RESTARTS"), reason="set RESTARTS=1")
@pytest.mark.timeout(3 * trials.PATIENCE_SECONDS)
@pytest.mark.parametrize("name", [*WITH_SESSIONS, "mini-swe-agent"])
def test_it_is_held_through_restarts(name, restarts):
    assert restarts[name].result().ratio <= 1.02
