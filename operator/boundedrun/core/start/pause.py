"""A start that has hit a limit, and would lose its work by ending, waits for an extension instead.

Whether it waits follows from the run's status and the time. So the operator and every gateway agree on it
without a write of their own, and a pause ends on time even while the operator is away.
"""

from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Stage, Start
from boundedrun.core.budget import spend
from boundedrun.core.start.facts import Facts

REASONS = (Exhaustion.TOKENS, Exhaustion.COST, Exhaustion.CALLS, Exhaustion.NO_PROGRESS)
CALL_DROPPED = "PausedCallDropped"


def is_possible(run: BoundedRun, start: Start) -> bool:
    """Whether hitting a limit would pause this start. One that saves checkpoints loses nothing by ending."""
    is_ending = run.spec.suspend or start.stage > Stage.RUNNING or start.evicted_at or start.stop_heard_at
    return run.spec.pause > 0 and not run.status.has_checkpoint_of(start) and not is_ending


def ends_at(run: BoundedRun, now: float) -> float | None:
    """When the run's pause will end, unless it is extended first. None if it is not paused."""
    start = run.status.start
    if start is None or start.hit is None or start.hit.reason not in REASONS or not is_possible(run, start):
        return None
    end = start.hit.at + run.spec.pause
    return end if now < end else None


def is_paused(run: BoundedRun, now: float) -> bool:
    return ends_at(run, now) is not None


def should_freeze(run: BoundedRun, now: float) -> bool:
    """Whether the agent is using up its retries, and has no answer on its way that is paid for.

    A frozen process's timers run on, and fire when it is thawed. So an agent that is content to wait is left
    running: it reads the keep-alives, and would fail if it did not.
    """
    start = run.status.start
    return bool(start and start.gave_up_at and not run.status.ledger.grants and is_paused(run, now))


def follow(run: BoundedRun, start: Start, facts: Facts) -> bool:
    """Begins, keeps or ends the pause of a start whose agent has not exited. Says whether it is paused."""
    end = ends_at(run, facts.clock.now)
    has_begun = start.started_at or start.last_calls or (start.hit and start.hit.needed)
    if end and has_begun and not facts.pod.lost and facts.pod.exit_code is None:
        start.paused_until = end
        facts.clock.wake_at(end)
        return True
    if start.paused_until:
        _end(start, facts.clock.now)
    return False


def lift_if_extended(run: BoundedRun, now: float) -> None:
    """Lets a paused start go on, once the ledger holds a budget that is above the ceiling that it hit."""
    status, start = run.status, run.status.open_start
    if start is None or start.hit is None or not start.paused_until or status.exhaustion:
        return
    admitted = spend.admitted(run, start.hit.reason)
    if admitted is not None and admitted <= (start.hit.ceiling or 0):
        status.exhaustion = start.hit
        return
    _end(start, now)
    start.hit = start.clock_stopped_at = start.gave_up_at = None
    start.pauses += 1


def _end(start: Start, now: float) -> None:
    """Takes the pause off the start's clock, which moves all of its deadlines by as much."""
    stopped_at = max(start.clock_stopped_at or now, start.started_at or now)
    start.paused_seconds += max(now - stopped_at, 0)
    start.paused_until, start.clock_stopped_at = None, now
