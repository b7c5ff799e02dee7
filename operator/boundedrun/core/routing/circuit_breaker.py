"""A rung that fails rests; when the rest is over, one call tests it."""

from dataclasses import dataclass, replace

from boundedrun.api.ladder_status import RungStatus
from boundedrun.core.backoff import Backoff

REST = Backoff(first=2, longest=60)
LONGEST_RETRY_AFTER = 900
MAY_FOLLOW_THE_REQUEST = frozenset({"ServerError", "Timeout", "ConnectionLost", "StreamCut", "BadAnswer"})
"""Failures that one odd request can cause at a rung that is well. Any other is the rung's own."""
_UNHURRIED = Backoff(first=0.5, longest=240)


@dataclass(frozen=True, slots=True)
class Health:
    """What was last learnt of a rung. Where two processes disagree, the newer finding wins."""

    at: float
    reason: str = "Answering"
    message: str = ""
    failures: int = 0
    resting_until: float = 0

    @property
    def up(self) -> bool:
        return not self.failures

    @staticmethod
    def of(rung: RungStatus) -> "Health | None":
        if rung.probed_at is None:
            return None
        return Health(rung.probed_at, rung.reason, rung.message, rung.failures, rung.resting_until or 0)

    def write_to(self, rung: RungStatus) -> None:
        if rung.probed_at is None or rung.probed_at <= self.at:
            rung.up, rung.failures = self.up, self.failures
            rung.reason, rung.message = self.reason, self.message
            rung.probed_at, rung.resting_until = self.at, self.resting_until or None

    def under_test(self, now: float) -> "Health":
        """Extends the rest, so that nobody else calls the rung while one caller tests it."""
        return replace(self, at=now, resting_until=now + REST.after(self.failures + 1, 1))


def after_failure(
    before: Health | None, reason: str, message: str, retry_after: float | None, now: float, chance: float
) -> Health:
    failures = (before.failures if before else 0) + 1
    rest = REST.after(failures, chance)
    if retry_after is not None:
        asked = min(max(retry_after, 0.1), LONGEST_RETRY_AFTER)
        # A provider that keeps asking for a second's patience still gets longer and longer rests.
        rest = asked if failures == 1 else max(asked, rest)
    return Health(now, reason, message, failures, now + rest)


def probe_due_at(health: Health | None, checked_at: float, interval: float, awaited: bool) -> float:
    """Real calls get the first chance to test a rung after its rest. Probes hurry only for waiting runs."""
    if health is None:
        return 0
    if health.up:
        return max(health.at, checked_at) + interval
    return max(health.resting_until, checked_at) + _UNHURRIED.after(1 if awaited else health.failures, 0)
