"""How much a grant holds beyond the calls in flight.

A larger grant saves writes to status, but all of it is charged if its replica dies. So it follows what the
run really spends, and not what its budget would allow.
"""

from collections import deque

from boundedrun.core.budget.amount import NOTHING, Amount

SPENDING_SECONDS = 120
SPEND_PERCENT = 50
BUDGET_PERCENT = 5
HEAD_START_HOLDS = 24
HEAD_START_PERCENT = 1
_PEAK_SECONDS = 4


class GrantSize:
    def __init__(self) -> None:
        self._spent_at: deque[tuple[float, Amount]] = deque()
        self._last_hold = self._peak = self._earlier_peak = NOTHING
        self._peak_since = 0.0

    def see_hold(self, hold: Amount, held: Amount) -> None:
        self._last_hold = hold
        if not held.within(self._peak):
            self._peak = self._peak.at_least(held)

    def spare(
        self, spent: Amount, held: Amount, budget: Amount, now: float, *, unhurried: bool = False
    ) -> Amount:
        """Room for the run's next spending, and for as many holds as it has just had."""
        most = budget.percent(BUDGET_PERCENT)
        spending = self._recent_spending(spent, now).at_most(spent.percent(SPEND_PERCENT))
        if unhurried:
            spending = spending.at_least(self._head_start(spent, held, budget))
        # Part of a hold lets no call through, so it would only add to what a crash can lose.
        holds = self._recent_peak(now).beyond(held)
        if not holds._replace(calls=0).within(most):
            holds = NOTHING
        return spending.plus(holds).at_most(most)

    def _head_start(self, spent: Amount, held: Amount, budget: Amount) -> Amount:
        """A young run has little spend to go by, and would write after most calls.

        A large fleet that starts at once cannot afford that, so there it gets some calls on trust.
        """
        if spent.calls * SPEND_PERCENT >= HEAD_START_HOLDS * 100:
            return NOTHING
        hold = held if self._last_hold == NOTHING else self._last_hold
        return hold.percent(HEAD_START_HOLDS * 100).at_most(budget.percent(HEAD_START_PERCENT))

    def _recent_spending(self, spent: Amount, now: float) -> Amount:
        """It changes only when the run spends, so that an idle run causes no writes."""
        samples = self._spent_at
        if not samples or samples[-1][1] != spent:
            samples.append((now, spent))
            while len(samples) > 2 and samples[1][0] <= now - SPENDING_SECONDS:
                samples.popleft()
        return spent.beyond(samples[0][1])

    def _recent_peak(self, now: float) -> Amount:
        if now - self._peak_since >= _PEAK_SECONDS:
            self._earlier_peak, self._peak, self._peak_since = self._peak, NOTHING, now
        return self._last_hold.at_least(self._peak).at_least(self._earlier_peak)
