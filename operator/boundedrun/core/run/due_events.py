"""The Events that a run's status calls for.

They are read off the status, not off its changes, so an operator that dies between a write and its Event
posts the Event when it is back.
"""

from collections.abc import Iterator
from typing import NamedTuple

from boundedrun.api.ladder import FleetLadder
from boundedrun.api.reasons import NO_CALLS, Admission
from boundedrun.api.run import BoundedRun, Handoff
from boundedrun.api.spending import BudgetChange
from boundedrun.api.start import Limit
from boundedrun.core import conditions
from boundedrun.core.run import phases

RECENT_SECONDS = 600


class Event(NamedTuple):
    at: float
    """The time and the reason together identify an Event."""
    is_warning: bool
    reason: str
    message: str


def warning(limit: Limit) -> Event:
    return Event(limit.at, True, limit.reason, limit.message)


def of_budgets(changes: list[BudgetChange] | None) -> Iterator[Event]:
    for change in (changes or [])[1:]:  # The first budget is no change.
        yield Event(change.at, False, "BudgetChanged", f"{change.by} changed {change.message}")


def for_run(run: BoundedRun, now: float) -> list[Event]:
    return [event for event in _all(run) if now - event.at < RECENT_SECONDS]


def for_ladder(ladder: FleetLadder, now: float) -> list[Event]:
    ready = conditions.find(ladder.status.conditions, "Ready")
    if ready is None or now - ready.last_transition_time > RECENT_SECONDS:
        return []
    event = Event(ready.last_transition_time, ready.status != "True", ready.reason, ready.message)
    return [] if ready.reason == Admission.PROBING else [event]


def _exhausted(limit: Limit, handoff: Handoff | None) -> str:
    if handoff is None:
        return limit.message[:600]
    outlook = f"{handoff.outlook} " if handoff.outlook else ""
    return f"{limit.message[: 600 - len(outlook)]}. {outlook}To resume: {handoff.next}"


def _all(run: BoundedRun) -> Iterator[Event]:
    status, start = run.status, run.status.start
    if limit := status.exhaustion:
        yield Event(limit.at, True, limit.reason, _exhausted(limit, status.handoff))
    if limit := status.near_limit:
        yield warning(limit)
    admitted = conditions.find(status.conditions, "Admitted")
    if admitted and phases.awaits_admission(run) and admitted.reason != Admission.PROBING:
        yield Event(admitted.last_transition_time, True, admitted.reason, admitted.message)
    if status.queued_since:
        yield Event(status.queued_since, False, "Queued", status.message)
    if start and start.launched:
        made = f"made Job {start.job}" if start.job else f"its token is in Secret {status.token_secret}"
        yield Event(start.created_at, False, "Started", f"start {start.number}: {made}")
    if start and (absent := phases.absent_paths(run)):
        text = f"not in the workspace, so all that is checked is that they stay away: {', '.join(absent)}"
        yield Event(start.created_at, True, "ProtectedPathAbsent", text)
    for past in status.history[-3:]:
        if past.outcome == "Completed":
            yield Event(past.ended_at, False, "Succeeded", status.message)
        else:
            text = f"start {past.number}: {past.message}"
            yield Event(past.ended_at, past.outcome != "Stopped", past.outcome, text)
    if status.no_calls and status.history:
        yield Event(status.history[-1].ended_at, True, "NoCalls", NO_CALLS)
    for change in status.provenance.rung_changes:
        if change.skipped:
            text = f"{change.role} is served by {change.to}; skipped {change.skipped}"
            yield Event(change.at, True, "SteppedDown", text)
        else:
            text = f"{change.role} is served by its top rung, {change.to}"
            yield Event(change.at, False, "RungChanged", text)
    yield from of_budgets(status.budget_changes)
    for item in status.evidence:
        if item.reason:
            yield Event(item.at, True, item.reason, item.text)
