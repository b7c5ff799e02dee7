"""A run as the holder of a booking."""

from collections.abc import Sequence
from math import inf

from boundedrun.api import units
from boundedrun.api.quota import BudgetQuota
from boundedrun.api.run import BoundedRun
from boundedrun.core.accounts import booking, owners
from boundedrun.core.accounts.booking import Booked, Request
from boundedrun.core.budget import ledger, spend
from boundedrun.core.budget.amount import Amount
from boundedrun.core.routing.gate import NotAdmitted


def request(run: BoundedRun, wants: bool) -> Request:
    """The gateways may spend the stored budget, and their grants until they give them back."""
    stored, budget = run.status.ledger, spend.declared(run)
    if not run.spec.needs_ladder and run.spec.parent is None:
        budget = budget._replace(
            pico=0
        )  # Roles that are added later must book their money like an extension.
    in_force = Amount.of(stored.budget).at_least(ledger.committed(stored))
    return Request(owners.holder(run), budget, ledger.spent(stored), in_force, wants, owners.is_open(run))


def too_large(run: BoundedRun, quotas: Sequence[BudgetQuota]) -> NotAdmitted | None:
    """A `maxRun` that is lowered takes nothing from a start that is under way."""
    stored = run.status.ledger
    kept = (stored.budget.pico_usd, stored.wall_seconds) if run.status.open_start else (0, 0)
    excess = above_largest(quotas, request(run, wants=True).budget.pico, run.spec.budget.wall_time, kept)
    return booking.refusal(excess) if excess else None


def above_largest(
    quotas: Sequence[BudgetQuota], cost: int, wall: float, kept: tuple[int, float] = (0, 0)
) -> str | None:
    """Which ceiling passes a `maxRun`. `kept` is the money and time that are allowed whatever it says."""
    for quota in quotas:
        if (most := quota.spec.max_run) is None:
            continue
        of_quota = f'that BudgetQuota "{quota.metadata.name}" allows one run'
        most_cost = inf if most.cost_usd is None else units.to_pico(most.cost_usd)
        if cost > max(most_cost, kept[0]):
            shown = units.show_usd(cost), units.show_usd(int(most_cost))
            return f"budget.costUSD of {shown[0]} is more than the {shown[1]} {of_quota}"
        if most.wall_time and wall > max(most.wall_time, kept[1]):
            shown = units.show_duration(wall), units.show_duration(most.wall_time)
            return f"budget.wallTime of {shown[0]} is more than the {shown[1]} {of_quota}"
    return None


def within_largest(answer: Booked, quotas: Sequence[BudgetQuota]) -> Booked:
    """Adds to an account's answer what the namespace's `maxRun` says."""
    sizes = [quota.spec.max_run for quota in quotas if quota.spec.max_run]
    rooms = [units.to_pico(most.cost_usd) for most in sizes if most.cost_usd is not None]
    return answer._replace(
        room=min(rooms if answer.room is None else [*rooms, answer.room], default=None),
        longest=min((most.wall_time or inf for most in sizes), default=inf),
    )
