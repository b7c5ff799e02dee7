"""What one run has met at rungs that may be well for everyone else.

A server error, a reset or a stall can follow from the request as well as from the rung. So it first holds
back only that request, or that run. The rung rests for all only if a probe fails too, or later another run.
"""

from collections.abc import Mapping
from typing import NamedTuple

from boundedrun.api.start import MAX_AVOIDED, AvoidedRung, Start
from boundedrun.core.backoff import Backoff
from boundedrun.core.routing.circuit_breaker import REST

_AVOID = Backoff(first=60, longest=900)
_FAILURES_OF_THE_RUN = 3
"""After this many unlike requests in a row fail at a rung, all the run's wait, or they could hammer it."""
_MOST_REQUESTS = 256


class Setback(NamedTuple):
    reason: str
    message: str
    at: float
    in_a_row: int = 1
    lost_answer: bool = False
    """The call was charged its whole hold, so another try there could cost as much again."""
    has_recurred: bool = False
    """The same failed there before, and the rung answered others in between."""

    @property
    def retry_at(self) -> float:
        return self.at + REST.after(self.in_a_row, 0)

    @property
    def avoid_until(self) -> float:
        """Until then the rung is used only if no other can serve."""
        return self.at + _AVOID.after(self.in_a_row, 0) if self.lost_answer else 0


class Setbacks:
    """Keyed by a rung's revision. Lost answers are also kept in status, for the other replicas."""

    def __init__(self) -> None:
        self._of_request: dict[int, dict[str, Setback]] = {}
        self._of_run: dict[str, Setback] = {}
        self._losses: dict[str, Setback] = {}
        self._served_at: dict[str, float] = {}
        """For each rung that has failed, when the last call that it answered was sent."""

    def facing(self, request: int | None) -> Mapping[str, Setback]:
        """The setbacks that hold back the request with this digest. None stands for the whole run."""
        if not self._served_at:
            return {}
        of_run = {
            revision: setback
            for revision, setback in self._of_run.items()
            if request is None or setback.in_a_row >= _FAILURES_OF_THE_RUN
        }
        own = {} if request is None else self._of_request.get(request, {})
        found: dict[str, Setback] = {}
        for each in (of_run, own):
            found |= {key: new for key, new in each.items() if new.retry_at > found.get(key, _NONE).retry_at}
        return found | self._losses

    def has_failed_at(self, revision: str) -> bool:
        return revision in self._served_at

    def failed(
        self, revision: str, request: int | None, sent_at: float, new: Setback, answered_at: float
    ) -> Setback:
        """`answered_at` is when the rung last answered anyone."""
        self._served_at.setdefault(revision, 0)
        if new.lost_answer:
            return _add(self._losses, revision, sent_at, new, answered_at)
        if request is None:
            return _add(self._of_run, revision, sent_at, new, answered_at)
        self._of_request[request] = own = self._of_request.pop(request, {})
        if revision not in own:  # the retries of one request have their own backoff, and say nothing new
            _add(self._of_run, revision, sent_at, new, answered_at)
        if len(self._of_request) > _MOST_REQUESTS:
            del self._of_request[next(iter(self._of_request))]
        return _add(own, revision, sent_at, new, answered_at)

    def answered(self, revision: str, request: int | None, sent_at: float) -> bool:
        """Says whether this ends the avoidance of the rung."""
        if revision not in self._served_at:
            return False
        self._served_at[revision] = max(self._served_at[revision], sent_at)
        self._of_run.pop(revision, None)
        if request in self._of_request:
            self._of_request[request].pop(revision, None)
        is_over = revision in self._losses and self._losses[revision].at < sent_at
        if is_over:
            del self._losses[revision]
        return is_over

    def see(self, start: Start) -> None:
        """Takes in the answers that other replicas lost."""
        for each in start.avoided:
            known = self._losses.get(each.revision, _NONE)
            if each.at > max(known.at + _TIME_STEP, self._served_at.setdefault(each.revision, 0)):
                self._losses[each.revision] = Setback(each.reason, _LOST, each.at, each.losses, True)


_NONE = Setback("", "", -REST.longest)
_LOST = "an answer was lost there"
_TIME_STEP = 0.001
"""Status keeps times to the millisecond."""


def store_loss(start: Start, revision: str, loss: Setback | None) -> None:
    """None ends the avoidance."""
    start.avoided = [each for each in start.avoided if each.revision != revision]
    if loss:
        entry = AvoidedRung(revision=revision, reason=loss.reason, at=loss.at, losses=loss.in_a_row)
        start.avoided = [*start.avoided, entry][-MAX_AVOIDED:]


def _add(
    setbacks: dict[str, Setback], revision: str, sent_at: float, new: Setback, answered_at: float
) -> Setback:
    """Calls that were already in flight at the last failure are part of it, and do not lengthen the wait."""
    if old := setbacks.get(revision):
        new = new._replace(in_a_row=old.in_a_row + (sent_at > old.at), has_recurred=answered_at > old.at)
    setbacks[revision] = new
    return new
