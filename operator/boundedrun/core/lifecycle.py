"""The life of a run, as one pure function from the run and the cluster's facts to its next status."""

from boundedrun.api import units
from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit
from boundedrun.core.budget import exhaustion, ledger, spend
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.core.children import parenting
from boundedrun.core.handoff import briefing, inbox
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.core.run import phases, size
from boundedrun.core.start import external, pause, stages
from boundedrun.core.start.facts import Clock, Facts

_SUMMARY_SECONDS = 150


def advance(run: BoundedRun, facts: Facts) -> None:
    """Edits `run.status`. The operator then makes the cluster match it."""
    status, now = run.status, facts.clock.now
    for grant in [grant for grant in status.ledger.grants if grant.id in facts.dead_grants]:
        ledger.forfeit(status.ledger, grant)
    if status.phase != "Succeeded":
        _move(run, facts)
    parenting.keep_account(run)

    status.observed_generation = run.metadata.generation
    phases.describe(run, facts)
    has_stopped = status.phase in ("Exhausted", "Suspended")
    status.quota_room = facts.quota.room if has_stopped else None
    status.handoff = briefing.build(run, now) if has_stopped else None
    _refresh_wall_time(run, facts)


def wants_to_run(run: BoundedRun, now: float) -> bool:
    """Whether the run is running, or would be if the gate were open."""
    return not run.status.exhaustion and asks_for_budget(run, now)


def asks_for_budget(run: BoundedRun, now: float) -> bool:
    """Whether the run wants to run, or is exhausted and has a spec that would resume it."""
    if run.status.phase == "Succeeded" or exhaustion.standing(run, now):
        return False
    return bool(run.status.open_start) or not run.spec.suspend


def may_release(run: BoundedRun, clock: Clock) -> bool:
    """Whether the run's booking can be closed."""
    return not (run.status.open_start or wants_to_run(run, clock.now) or _may_still_spend(run, clock))


def _may_still_spend(run: BoundedRun, clock: Clock) -> bool:
    """Whether a stopped run can still spend, through a grant, a child or a summary that is due."""
    status = run.status
    if status.ledger.grants or ledger.has_children_under_way(status.ledger):
        return True
    if not (run.spec.summarizes and status.exhaustion) or (status.summary and status.summary.written_by):
        return False
    stopped_at = status.start and status.start.stop_asked_at  # A pause puts the summary off until then.
    return not clock.passed(max(status.exhaustion.at, stopped_at or 0) + _SUMMARY_SECONDS)


def _move(run: BoundedRun, facts: Facts) -> None:
    status, now = run.status, facts.clock.now
    inbox.forget_removed(run)
    status.safeguards.independence = facts.independence
    status.over_quota = facts.quota.refusal.message if facts.quota.refusal else None
    if start := status.open_start:
        if facts.quota.is_orphan and facts.quota.refusal and start.exited_at is None:
            start.hit = start.hit or _refused(facts.quota.refusal, now)
        stages.follow(run, start, external.observe(run, start, facts) if run.spec.is_external else facts)
        if start.outcome == "Completed":
            inbox.hold_back_success(run, start, now)
    if status.start and status.start.outcome == "Completed":
        status.exhaustion = status.near_limit = status.over_quota = status.start.token_hash = None
        return
    exhaustion.resume_if_raised(run, now, is_queued=facts.quota.is_queued and not status.open_start)
    _admit_budget(run, facts)
    pause.lift_if_extended(run, now)
    status.near_limit = exhaustion.near_limit(run, now)
    if not status.open_start and not status.exhaustion:
        _try_to_start(run, facts)


def _admit_budget(run: BoundedRun, facts: Facts) -> None:
    stored, budget = run.status.ledger, spend.declared(run)
    if facts.quota.budget is not None:
        # An extension that is refused takes nothing away from a start that is under way.
        kept = Amount.of(stored.budget) if run.status.open_start or run.status.exhaustion else NOTHING
        budget = budget.at_most(facts.quota.budget.at_least(kept))
    seconds = run.spec.budget.wall_time
    stored.budget = budget.stored()
    stored.wall_seconds = seconds if seconds <= facts.quota.longest else min(seconds, stored.wall_seconds)
    stored.kept_back = spend.kept_for_summary(budget).stored() if run.spec.summarizes else None


def _try_to_start(run: BoundedRun, facts: Facts) -> None:
    status, clock = run.status, facts.clock
    # A run whose extension was refused still holds its earlier booking, and starts again under that.
    quota_refusal = None if facts.quota.slots else facts.quota.refusal
    if status.start and not status.token_secret:
        status.start.token_hash = None
    if used_up := exhaustion.used_up(run, spend.ceilings(run, clock.now)):
        limit = used_up[0].reached(clock.now)
        if limit.reason == Exhaustion.ATTEMPTS and status.history:
            limit.message += f"; the last start: {status.history[-1].message}"
        exhaustion.exhaust(run, limit, clock.now)
    elif run.spec.suspend or (status.next_start_at and not clock.passed(status.next_start_at)):
        status.waiting_since = status.queued_since = None
    elif refusal := facts.ladder_refusal:
        status.next_start_at = status.queued_since = None
        status.waiting_since = status.waiting_since or clock.now
        if clock.passed(status.waiting_since + run.spec.start_timeout):
            exhaustion.exhaust(run, _refused(refusal, clock.now), clock.now)
    elif quota_refusal:
        _wait_in_line(run, quota_refusal, facts)
    elif too_large := size.too_large_to_start(run, clock.now):
        exhaustion.exhaust(run, too_large, clock.now)
    else:
        stages.begin(run, facts)


def _wait_in_line(run: BoundedRun, refusal: NotAdmitted, facts: Facts) -> None:
    status, now, timeout = run.status, facts.clock.now, run.spec.queue_timeout
    status.next_start_at = status.waiting_since = None
    status.queued_since = status.queued_since or now
    if facts.quota.is_final:
        exhaustion.exhaust(run, _refused(refusal, now), now)
    elif facts.clock.passed(status.queued_since + timeout):
        message = f"its turn did not come within {units.show_duration(timeout)}: {refusal.message}"
        exhaustion.exhaust(run, _refused(refusal._replace(message=message), now), now)


def _refused(refusal: NotAdmitted, now: float) -> Limit:
    return Limit(reason=refusal.exhausts_as, message=refusal.message, at=now)


def _refresh_wall_time(run: BoundedRun, facts: Facts) -> None:
    """Updates the wall time in status about ten times a run, and sets an alarm for the 80% warning."""
    start, clock = run.status.start, facts.clock
    if start is None or start.started_at is None or start.clock_stopped_at is not None:
        return
    step = max(run.spec.budget.wall_time / 10, 30)
    behind = spend.wall_seconds(run, clock.now) - run.status.spent.wall_seconds
    if clock.passed(clock.now + step - behind):
        spend.restate(run, clock.now)
    clock.wake_at(clock.now + exhaustion.near_wall_limit_in(run, clock.now))
