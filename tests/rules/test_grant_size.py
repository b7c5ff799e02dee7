"""What a dead replica can cost a run."""

from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.core.budget.grant_size import GrantSize

BUDGET = Amount(1_000_000, 1_000_000, 1_000_000)


def of(amount):
    return Amount(amount, amount, amount)


def spare_after(spending, hold=NOTHING):
    """`spending` gives the run's total spend at each time."""
    size = GrantSize()
    size.see_hold(hold, hold)
    return [size.spare(of(spent), NOTHING, BUDGET, at) for at, spent in spending][-1]


def test_it_is_the_least_of_two_minutes_spending_half_the_spend_and_a_twentieth_of_the_budget():
    assert spare_after([(seconds, 10 * seconds) for seconds in range(1001)]) == of(1200)
    assert spare_after([(0, 0), (1, 1000)]) == of(500)
    assert spare_after([(0, 0), (1, 500_000)]) == of(50_000)


def test_room_is_kept_for_the_next_hold_unless_that_is_a_large_part_of_the_budget():
    assert spare_after([(0, 0), (1, 1000)], hold=of(2000)) == of(2500)
    assert spare_after([(0, 0), (1, 1000)], hold=of(600_000)) == of(500)


def test_in_a_large_fleet_a_young_run_gets_a_head_start_of_at_most_a_hundredth_of_its_budget():
    def spare(calls_made, hold):
        spent = Amount(calls_made, calls_made, calls_made)
        return GrantSize().spare(spent, Amount(hold, hold, 1), BUDGET, 0, unhurried=True)

    assert spare(0, hold=100) == Amount(2400, 2400, 24)
    assert spare(0, hold=5000) == Amount(10_000, 10_000, 24)
    assert spare(48, hold=100) == NOTHING


def test_an_idle_run_keeps_its_grant_so_that_nothing_need_be_written():
    assert spare_after([(0, 0), (1, 1000), (500, 1000)]) == spare_after([(0, 0), (1, 1000)])
