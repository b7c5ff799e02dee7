"""The life of a batch, as pure functions from the batch and its items' runs to its next status."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.quota import BudgetQuota
from boundedrun.api.reasons import Activity, Admission, BatchReason, Exhaustion
from boundedrun.api.run import Phase
from boundedrun.api.start import Limit
from boundedrun.core import conditions
from boundedrun.core.accounts import owners, run_account, sub_account
from boundedrun.core.accounts.booking import Booked, Request
from boundedrun.core.batch import handoff, totals, turns
from boundedrun.core.batch.members import Member
from boundedrun.core.batch.roster import Roster
from boundedrun.core.budget import exhaustion
from boundedrun.core.budget.amount import Amount
from boundedrun.core.start.facts import Clock


class Obstacle(NamedTuple):
    """Something that keeps items from getting a turn, while those that have one go on."""

    reason: str
    message: str
    may_pass: bool = False
    """Whether it is worth waiting `run.startTimeout` for."""


@dataclass(frozen=True)
class Facts:
    clock: Clock
    roster: Roster
    obstacle: Obstacle | None = None
    """What is wrong with the list of items, or with making their runs."""
    quotas: Sequence[BudgetQuota] = ()


def request(batch: BoundedBatch, facts: Facts) -> Request:
    """What the batch asks of its namespace's quota."""
    roster = facts.roster
    left = len(roster.active) + (0 if _obstacle(batch, facts) else roster.waiting)
    wants = left > 0 and not batch.spec.suspend and not _limit(batch, facts)
    holder, slots = owners.holder(batch), min(batch.spec.parallelism, left)
    return sub_account.request(holder, batch.status.account, totals.declared(batch), slots, wants)


def advance(batch: BoundedBatch, facts: Facts, asked: Request, answer: Booked) -> None:
    """Edits `batch.status`. The operator then starts and stops items to match it."""
    status, roster, clock = batch.status, facts.roster, facts.clock
    sub_account.admit(status.account, asked, answer)
    admitted = status.account.limit
    if answer.refusal and admitted and turns.shortfall(batch, roster, Amount.of(admitted)):
        # What the quota did admit is used up, so the batch gives up its booking and waits for the rest.
        sub_account.admit(status.account, asked._replace(wants=False), answer)
    totals.restate(batch, roster, clock.now)
    limit = _limit(batch, facts) or _wait(batch, facts, answer)
    if limit and status.exhaustion and status.exhaustion.reason == limit.reason:
        limit.at = status.exhaustion.at
    status.exhaustion, status.resumes = limit, batch.spec.resumes
    if limit and not _obstacle(batch, facts):
        status.waiting_since = None
    status.phase, status.reason, status.message = _phase(batch, facts, answer)
    status.observed_generation = batch.metadata.generation
    _follow_clock(batch, roster, clock)
    has_stopped = status.phase in ("Exhausted", "Suspended")
    status.handoff = handoff.build(batch, roster, clock.now) if has_stopped else None
    _set_conditions(batch, _obstacle(batch, facts), answer, clock.now)


def to_start(batch: BoundedBatch, facts: Facts) -> list[turns.Turn]:
    may_start = batch.status.phase == "Running" and not batch.spec.suspend and not _obstacle(batch, facts)
    return turns.to_give(batch, facts.roster) if may_start else []


def to_stop(batch: BoundedBatch, roster: Roster) -> list[Member]:
    """They are stopped at a checkpoint, and get another turn when the batch can give them one."""
    must_stop = batch.spec.suspend or batch.status.exhaustion or turns.is_overdrawn(batch)
    return [member for member in roster.active.values() if not member.is_suspended] if must_stop else []


def _obstacle(batch: BoundedBatch, facts: Facts) -> Obstacle | None:
    if facts.obstacle or not facts.roster.waiting:
        return facts.obstacle
    return _too_large(batch, facts.quotas) or _failing_alike(batch, facts.roster)


def _too_large(batch: BoundedBatch, quotas: Sequence[BudgetQuota]) -> Obstacle | None:
    """An item that was given such a ceiling could never start, and would keep its slot from the others."""
    each = batch.spec.run.budget
    excess = run_account.above_largest(quotas, units.to_pico(each.cost_usd), each.wall_time)
    return Obstacle(BatchReason.ITEMS_TOO_LARGE, f"run.{excess}") if excess else None


def _failing_alike(batch: BoundedBatch, roster: Roster) -> Obstacle | None:
    if not (enough := batch.spec.stop_after_failures) or roster.successes:
        return None
    for likeness, times in roster.likenesses.most_common(1):
        failed = ((member.run, member.failure) for member in roster.exhausted.values() if member.failure)
        if times >= enough:
            run, failure = next(each for each in failed if each[1].likeness == likeness)
            what = f"{units.count(times, 'item')} failed alike and none succeeded, so no more are started"
            return Obstacle(BatchReason.FAILING_ALIKE, f"{what}. {run}: {failure.reason}: {failure.message}")
    return None


def _limit(batch: BoundedBatch, facts: Facts) -> Limit | None:
    """Why the batch is exhausted, as far as that is known without asking the quota."""
    status, roster, now = batch.status, facts.roster, facts.clock.now
    if status.exhaustion and status.exhaustion.reason == Exhaustion.QUOTA and batch.is_current:
        return status.exhaustion
    *spent, time = totals.ceilings(batch, now)
    if not roster.active and (obstacle := _obstacle(batch, facts)):
        return None if obstacle.may_pass else Limit(reason=obstacle.reason, message=obstacle.message, at=now)
    if not (roster.active or roster.waiting):
        return _after_the_last_item(roster, now)
    if time.spent >= time.limit:
        return time.reached(now)
    if need := turns.shortfall(batch, roster, totals.declared(batch)):
        pairs = zip(spent, need, strict=True)
        ceiling, part = max(pairs, key=lambda pair: pair[0].spent + pair[1] > pair[0].limit)
        left = ceiling.show(max(ceiling.limit - ceiling.spent, 0))
        message = (
            f"budget.{ceiling.field} of {ceiling.show(ceiling.limit)} has {left} left, and the next item "
            f"needs {ceiling.show(part)}; {units.count(roster.counts().queued, 'item')} to go"
        )
        return ceiling.reached(now).model_copy(update={"message": message, "needed": need.stored()})
    return None


def _after_the_last_item(roster: Roster, now: float) -> Limit | None:
    counts = roster.counts()
    if not (counts.exhausted or counts.deleted):
        return None
    parts = [f"{times:,} {reason}" for reason, times in sorted((+roster.reasons).items())]
    parts += [f"{counts.deleted:,} deleted"] if counts.deleted else []
    message = f"{counts.succeeded:,} of {units.count(counts.total, 'item')} succeeded; {', '.join(parts)}"
    return Limit(reason=BatchReason.ITEMS_EXHAUSTED, message=message, at=now)


def _wait(batch: BoundedBatch, facts: Facts, answer: Booked) -> Limit | None:
    """Times a wait for the list of items or for the quota, and gives the limit that ends it."""
    status, clock, refusal = batch.status, facts.clock, answer.refusal
    if facts.obstacle and not facts.roster.active:
        reason, message, _ = facts.obstacle
        patience = batch.spec.run.start_timeout
    elif refusal and status.account.limit is None:
        reason, message = refusal.exhausts_as, refusal.message
        patience = 0 if answer.is_final else batch.spec.run.queue_timeout
    else:
        status.waiting_since = None
        return None
    status.waiting_since = status.waiting_since or clock.now
    is_over = clock.passed(status.waiting_since + patience)
    return Limit(reason=reason, message=message, at=clock.now) if is_over else None


def _phase(batch: BoundedBatch, facts: Facts, answer: Booked) -> tuple[Phase, str, str]:
    status, roster, obstacle = batch.status, facts.roster, _obstacle(batch, facts)
    if status.exhaustion:
        return "Exhausted", status.exhaustion.reason, status.exhaustion.message
    if not (obstacle or roster.active or roster.waiting):
        if stopped := status.counts.suspended:
            return "Suspended", BatchReason.ITEMS_SUSPENDED, f"{units.count(stopped, 'item')} stopped by hand"
        return "Succeeded", Activity.COMPLETED, f"{units.count(status.counts.total, 'item')} succeeded"
    if batch.spec.suspend:
        if roster.active:
            return "Running", Activity.STOPPING, "waiting for the running items to reach a checkpoint"
        return "Suspended", Activity.SUSPENDED, "spec.suspend is set"
    if obstacle:
        return "Running" if roster.active else "Pending", obstacle.reason, obstacle.message
    if status.account.limit is None:
        return "Pending", Activity.QUEUED, answer.refusal.message if answer.refusal else ""
    waits = (f"; {each.run} waits: {each.held_up_by}" for each in roster.active.values() if each.held_up_by)
    pace = f"up to {units.count(status.account.slots, 'item')} at once"
    return "Running", Activity.RUNNING, pace + next(waits, "")


def _follow_clock(batch: BoundedBatch, roster: Roster, clock: Clock) -> None:
    status, runs = batch.status, batch.status.phase == "Running"
    if runs != (status.running_since is not None):
        totals.set_clock(batch, runs=runs, now=clock.now)
    ceilings = totals.ceilings(batch, clock.now) if runs and roster.waiting else []
    status.near_limit = exhaustion.nearly_gone(ceilings, status.near_limit, clock.now)
    if runs:
        began = clock.now - totals.wall_seconds(batch, clock.now)
        for share in (exhaustion.NEAR, 1):
            clock.wake_at(began + batch.spec.budget.wall_time * share + 0.01)


def _set_conditions(batch: BoundedBatch, obstacle: Obstacle | None, answer: Booked, now: float) -> None:
    status, generation, refusal = batch.status, batch.metadata.generation, answer.refusal
    if refusal or status.reason != Exhaustion.QUOTA:
        why, text = (refusal.reason, refusal.message) if refusal else (Admission.ADMITTED, "")
        conditions.set_condition(status.conditions, "Admitted", not refusal, why, text, generation, now)
    why, text, _ = obstacle or Obstacle(status.reason, "")
    conditions.set_condition(status.conditions, "Blocked", obstacle is not None, why, text, generation, now)
    conditions.set_for_phase(status.conditions, status.phase, status.reason, status.message, generation, now)
