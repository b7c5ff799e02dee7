"""When a run is exhausted, and what resumes it."""

from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit
from boundedrun.core.budget import spend
from boundedrun.core.budget.spend import Ceiling

NEAR = 0.8


def exhaust(run: BoundedRun, limit: Limit, clock_stops_at: float) -> None:
    status, start = run.status, run.status.start
    if status.exhaustion is None:
        status.exhaustion, status.resumes = limit, run.spec.resumes
    status.waiting_since = status.queued_since = status.next_start_at = None
    if start and start.exited_at is None:
        start.hit = start.hit or limit
        start.clock_stopped_at = start.clock_stopped_at or clock_stops_at


def standing(run: BoundedRun, now: float) -> Limit | None:
    """The run's exhaustion, unless the spec has since raised the ceiling that was hit, or `spec.resumes`."""
    status, limit = run.status, run.status.exhaustion
    if limit is None:
        return None
    ceiling = next((each for each in spend.declared_ceilings(run, now) if each.reason == limit.reason), None)
    is_lifted = ceiling.limit > (limit.ceiling or 0) if ceiling else run.spec.resumes > status.resumes
    return None if is_lifted else limit


def resume_if_raised(run: BoundedRun, now: float, *, is_queued: bool) -> None:
    """A budget that is refused resumes nothing, so the alert stays on. One that is queued does resume."""
    status = run.status
    if status.exhaustion and not standing(run, now) and (is_queued or not status.over_quota):
        status.exhaustion, status.evictions, status.outages = None, 0, 0


def passed_limit(run: BoundedRun, now: float) -> Limit | None:
    """The limit that a running agent has exceeded. One that has spent its tokens exactly may still finish."""
    for ceiling in used_up(run, spend.ceilings(run, now)):
        if ceiling.spent > ceiling.limit or ceiling.field in ("wallTime", "attempts"):
            return ceiling.reached(now)
    return None


def used_up(run: BoundedRun, ceilings: list[Ceiling]) -> list[Ceiling]:
    """The ceilings that leave nothing for another start, ignoring those that the run has no way to spend."""
    spec = run.spec
    needed = {"tokens": bool(spec.roles), "costUSD": spec.budget.cost_usd > 0, "calls": spec.needs_ladder}
    return [
        ceiling
        for ceiling in ceilings
        if ceiling.spent > ceiling.limit
        or (ceiling.spent == ceiling.limit and needed.get(ceiling.field, True))
    ]


def near_limit(run: BoundedRun, now: float) -> Limit | None:
    return nearly_gone(spend.ceilings(run, now), run.status.near_limit, now)


def nearly_gone(ceilings: list[Ceiling], earlier: Limit | None, now: float) -> Limit | None:
    """Keeps the first warning for as long as any ceiling is 80% used, so that its Event is posted once."""
    for ceiling in ceilings:
        if ceiling.spent and ceiling.spent >= ceiling.limit * NEAR:
            message = f"budget.{ceiling.field} has passed {NEAR:.0%}: {ceiling}"
            return earlier or Limit(reason="BudgetNearlyGone", message=message, at=now)
    return None


def near_wall_limit_in(run: BoundedRun, now: float) -> float:
    return spend.wall_limit(run) * NEAR - spend.wall_seconds(run, now) + 0.01
