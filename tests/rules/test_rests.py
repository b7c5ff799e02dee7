"""How long a failed rung rests."""

import pytest

from boundedrun.api.ladder_status import RungStatus
from boundedrun.core.routing.circuit_breaker import Health, after_failure, probe_due_at


def rests(count, retry_after=None, chance=0):
    health, lengths = None, []
    for _ in range(count):
        health = after_failure(health, "RateLimited", "", retry_after, 1000, chance)
        lengths.append(health.resting_until - 1000)
    return lengths


def test_rests_double_up_to_a_cap_with_jitter():
    assert rests(7) == [2, 4, 8, 16, 32, 60, 60]
    assert rests(1, chance=1) == [2.5]
    assert rests(5000)[-1] == 60


@pytest.mark.parametrize(
    ("asked", "lengths"), [(30, [30, 30, 30]), (1, [1, 4, 8]), (0, [0.1, 4, 8]), (10**9, [900] * 3)]
)
def test_retry_after_is_kept_within_bounds_and_cannot_cause_hammering(asked, lengths):
    assert rests(3, asked) == pytest.approx(lengths)


def test_a_test_prolongs_the_rest_for_the_others():
    testing = Health(0, "Overloaded", failures=1, resting_until=2).under_test(3)
    assert testing.resting_until > 3 and testing.failures == 1


def test_older_news_does_not_overwrite_newer():
    entry, down = RungStatus(role="worker", provider="p", model="m"), Health(9, "Timeout", "", 1, 11)
    assert Health.of(entry) is None
    down.write_to(entry)
    Health(8).write_to(entry)
    assert Health.of(entry) == down and not entry.up


def test_a_probe_waits_for_the_rest_and_hurries_only_for_a_waiting_run():
    down = Health(0, "Timeout", failures=8, resting_until=60)
    assert 60 < probe_due_at(down, 0, 300, awaited=True) < 61 < probe_due_at(down, 0, 300, awaited=False)
    assert probe_due_at(Health(10), 20, 300, awaited=True) == 320
