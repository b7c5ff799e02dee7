"""Whose fault the end of a start was, and what that costs the run."""

from typing import NamedTuple

from boundedrun.api.reasons import Exhaustion, Unserved
from boundedrun.api.run import MAX_HISTORY, BoundedRun
from boundedrun.api.start import Limit, Outcome, PastStart, Start
from boundedrun.core.backoff import Backoff
from boundedrun.core.budget import exhaustion, spend
from boundedrun.core.start.facts import Facts

RETRY = Backoff(first=2, longest=300)
MAX_EVICTIONS = 10
MAX_OUTAGES = 3

_AGENTS_FAULT = (Unserved.REQUEST_FAILED, Unserved.REQUESTS_REFUSED)
"""The agent's own request was the cause. It will likely send the same again, so each try costs an attempt."""
_NEEDS_AN_EDIT = (Unserved.UNKNOWN_ROLE, Unserved.UNKNOWN_UPSTREAM)
"""The agent asked for something that the spec does not give it, so another start would be wasted."""


class Ending(NamedTuple):
    outcome: Outcome
    message: str


def outage(start: Start) -> Limit | None:
    """Why the last call went unserved, if the cause may pass by itself."""
    unserved = start.no_rung
    return unserved if unserved and unserved.reason not in (*_AGENTS_FAULT, *_NEEDS_AN_EDIT) else None


def should_verify(run: BoundedRun, start: Start) -> bool:
    """An agent that exits 0 because it was told to stop does not claim to be done."""
    claims_success = start.exit_code == 0 and not start.killed and (start.hit or not _told_to_stop(start))
    return bool(run.spec.verify and claims_success)


def without_verify(start: Start) -> Ending:
    if start.hit:
        outcome: Outcome = "NeverStarted" if start.hit.reason == Exhaustion.START_FAILED else "Stopped"
        return Ending(outcome, _named(start.hit))
    if _told_to_stop(start) and not start.evicted_at:
        return Ending("Stopped", "suspended")
    if start.killed:
        return Ending("Failed", start.message)
    if start.exit_code is None:
        return Ending("Evicted", start.message)
    if start.no_rung is None:
        return Ending("Failed" if start.exit_code else "Completed", start.message)
    if start.no_rung.reason in _AGENTS_FAULT:
        return Ending("Failed", f"{start.message}, after {_named(start.no_rung)}")
    return Ending("NoRung", start.no_rung.message)


def after_failed_verify(start: Start, why: str) -> Ending:
    if start.no_rung and start.no_rung.reason in _AGENTS_FAULT and not start.hit:
        return Ending("VerifyFailed", f"verify failed: {why}, after {_named(start.no_rung)}")
    if start.hit or start.no_rung:  # The agent was cut short, so the failure costs it no attempt.
        return Ending("Stopped" if start.hit else "NoRung", f"cut short, and verify failed: {why}")
    return Ending("VerifyFailed", f"verify failed: {why}")


def record(run: BoundedRun, start: Start, ending: Ending, facts: Facts) -> None:
    """Ends the start, and either sets the time of the next or exhausts the run."""
    status, now, (outcome, message) = run.status, facts.clock.now, ending
    is_unproven = outcome == "VerifyFailed" or (outcome == "Completed" and run.spec.verify is None)
    if start.wrap_up and is_unproven:  # The agent ended because we asked it to.
        outcome, message = "Stopped", f"{start.wrap_up.message}; {message}"
        exhaustion.exhaust(run, start.wrap_up.model_copy(update={"at": now, "message": message}), now)
    start.outcome, start.message = outcome, message
    start.episodes, start.recent_rounds = [], []
    past = PastStart(
        number=start.number,
        job=start.job,
        ended_at=now,
        wall_seconds=round(spend.start_seconds(start, now), 3),
        outcome=outcome,
        message=message,
    )
    status.history = [*status.history, past][-MAX_HISTORY:]
    status.spent.attempts += outcome in ("Failed", "VerifyFailed")
    status.evictions += outcome == "Evicted"
    status.outages = status.outages + 1 if outcome == "NoRung" else 0

    setbacks = {"Evicted": status.evictions, "NoRung": status.outages}.get(outcome, status.spent.attempts)
    if outcome in ("Failed", "VerifyFailed", "Evicted", "NoRung"):
        status.next_start_at = now + RETRY.after(setbacks, facts.chance)
    if outcome == "Evicted" and setbacks >= MAX_EVICTIONS:
        text = f"{setbacks} pods were lost to the cluster; the last: {message}"
        exhaustion.exhaust(run, Limit(reason=Exhaustion.START_FAILED, message=text, at=now), now)
    if outcome == "NoRung" and start.no_rung and (setbacks >= MAX_OUTAGES or not outage(start)):
        exhaustion.exhaust(run, start.no_rung.model_copy(update={"at": now}), now)


def _told_to_stop(start: Start) -> bool:
    return bool(start.stop_heard_at or start.cancelled_at)


def _named(limit: Limit) -> str:
    return f"{limit.reason}: {limit.message}"
