"""How often a gateway writes a run's spend to its status, when there is nothing else to tell.

The budget does not depend on these writes, since a grant is stored before it is spent. They only keep status
fresh, and the API server can take a limited number of them from the whole fleet.
"""

from contextlib import suppress

from boundedrun.api.fields import parse_time, show_time
from boundedrun.api.run import WATCHED_UNTIL, BoundedRun
from boundedrun.core.budget import ledger
from boundedrun.core.budget.amount import Amount
from boundedrun.core.budget.exhaustion import NEAR

QUICKEST_SECONDS = 2
SLOWEST_SECONDS = 60
"""A grant has room for two minutes of spending, so it outlasts this."""

_FLEET_WRITES_A_SECOND = 16
_FAR = 0.5
_WATCH_SECONDS = 600


def seconds_between(run: BoundedRun, spending_runs: int, now: float) -> float:
    """It grows with the fleet, and shrinks as the run goes from half of any ceiling to the 80% warning."""
    seconds = min(spending_runs / _FLEET_WRITES_A_SECOND, SLOWEST_SECONDS)
    if seconds <= QUICKEST_SECONDS or _watched_until(run) > now:
        return QUICKEST_SECONDS
    stored = run.status.ledger
    used = max(
        spent / max(limit, 1)
        for spent, limit in zip(ledger.spent(stored), Amount.of(stored.budget), strict=True)
    )
    return max(seconds * min((NEAR - used) / (NEAR - _FAR), 1), QUICKEST_SECONDS)


def to_watch(run: BoundedRun, now: float) -> dict[str, str]:
    """The annotations that someone who is watching the run should set, so that it stays live for them."""
    left = _watched_until(run) - now
    is_needed = left > 0 or any(grant.unhurried for grant in run.status.ledger.grants)
    is_due = is_needed and left < _WATCH_SECONDS / 2
    return {WATCHED_UNTIL: show_time(now + _WATCH_SECONDS, "seconds")} if is_due else {}


def _watched_until(run: BoundedRun) -> float:
    if text := run.metadata.annotations.get(WATCHED_UNTIL):
        with suppress(ValueError):
            return parse_time(text)
    return 0
