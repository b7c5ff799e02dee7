"""What a person needs to take over a batch, and the Events that tell them of it."""

from collections.abc import Iterator
from itertools import islice

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.reasons import Activity
from boundedrun.api.run import Handoff
from boundedrun.core.batch import remedy, totals
from boundedrun.core.batch.roster import Roster
from boundedrun.core.handoff import briefing, markdown
from boundedrun.core.run.due_events import RECENT_SECONDS, Event, of_budgets, warning

_NAMED = 10
_EVENT_REASONS: dict[str, str] = {Activity.RUNNING: "Started", Activity.QUEUED: "Queued"}


def build(batch: BoundedBatch, roster: Roster, now: float) -> Handoff:
    """It names only a few items, so that its size does not depend on their number."""
    status, meta, counts = batch.status, batch.metadata, batch.status.counts
    waiting = [*islice(roster.revivable, _NAMED), *(item.name for item in islice(roster.new_items(), _NAMED))]
    remaining = {
        f"waiting, beginning with {', '.join(waiting[:3])}" if waiting else "waiting": counts.queued,
        "running": counts.running,
        **{f"exhausted ({reason})": times for reason, times in status.item_reasons.items()},
        "stopped by hand": counts.suspended,
        "deleted before the end": counts.deleted,
    }
    failed = ((member.run, member.failure) for member in islice(roster.exhausted.values(), _NAMED))
    found, target = remedy.find(batch), f"boundedbatch {meta.name} -n {meta.namespace}"
    first = f"# First: {found.first}\n" if found and found.first else ""
    return Handoff(
        goal=batch.spec.run.goal,
        done=[f"{counts.succeeded:,} of {units.count(counts.total, 'item')}"],
        remaining=[f"{units.count(times, 'item')} {state}" for state, times in remaining.items() if times],
        blocker=f"{status.reason}: {status.message}",
        evidence=[f"{run}: {failure.reason}: {failure.message}" for run, failure in failed if failure],
        spent=", ".join(f"{ceiling.field} {ceiling}" for ceiling in totals.ceilings(batch, now)),
        source=f"the items' runs, which `boundedrun results {meta.name}` lists",
        next=first + briefing.kubectl_command(target, remedy.spec_patch(batch, found) if found else {}),
    )


def as_markdown(batch: BoundedBatch, handoff: Handoff) -> str:
    return markdown.document(
        f"# Handoff: {batch.metadata.namespace}/{batch.metadata.name} ({batch.status.phase})",
        markdown.section("Goal", markdown.quoted(handoff.goal)),
        markdown.section("Done", [*map(markdown.inert, handoff.done)]),
        markdown.section("Remaining", [*map(markdown.inert, handoff.remaining)]),
        f"Done and remaining: {handoff.source}.",
        markdown.section("Blocker" if batch.status.handoff else "State", markdown.inert(handoff.blocker)),
        markdown.section("Evidence", [*map(markdown.inert, handoff.evidence)]),
        markdown.section("Spent", handoff.spent),
        markdown.section("Next", markdown.fenced(handoff.next, "sh")),
    )


def due_events(batch: BoundedBatch, now: float) -> list[Event]:
    return [event for event in _events(batch) if now - event.at < RECENT_SECONDS]


def _events(batch: BoundedBatch) -> Iterator[Event]:
    status = batch.status
    if limit := status.exhaustion:
        resume = f". To resume: {status.handoff.next}" if status.handoff else ""
        yield Event(limit.at, True, limit.reason, limit.message[:600] + resume)
    if limit := status.near_limit:
        yield warning(limit)
    yield from of_budgets(status.budget_changes)
    holding = {each.type: each for each in status.conditions if each.status == "True"}
    if (blocked := holding.get("Blocked")) and not status.exhaustion:
        yield Event(blocked.last_transition_time, True, blocked.reason, blocked.message)
    if success := holding.get("Succeeded"):
        yield Event(success.last_transition_time, False, "Succeeded", status.message)
    if (working := holding.get("Reconciling")) and (reason := _EVENT_REASONS.get(status.reason)):
        yield Event(working.last_transition_time, False, reason, status.message)
