"""A batch's spend against its ceilings."""

from boundedrun.api import units
from boundedrun.api.batch import BatchColumns, BoundedBatch
from boundedrun.api.reasons import Exhaustion
from boundedrun.core.batch.roster import Roster
from boundedrun.core.budget import account
from boundedrun.core.budget.amount import UNLIMITED, Amount, total
from boundedrun.core.budget.spend import Ceiling, show_time


def declared(batch: BoundedBatch) -> Amount:
    budget = batch.spec.budget
    calls = UNLIMITED if budget.calls is None else budget.calls
    return Amount(budget.tokens, units.to_pico(budget.cost_usd), calls)


def wall_seconds(batch: BoundedBatch, now: float) -> float:
    since = batch.status.running_since
    return batch.status.spent.wall_seconds + (0 if since is None else max(now - since, 0))


def ceilings(batch: BoundedBatch, now: float) -> list[Ceiling]:
    """The first three are in the order of `Amount`."""
    spent, limit = batch.status.spent, declared(batch)
    wall, wall_limit = round(wall_seconds(batch, now) * 1000), round(batch.spec.budget.wall_time * 1000)
    return [
        Ceiling("tokens", Exhaustion.TOKENS, spent.tokens, limit.tokens, units.show_tokens),
        Ceiling("costUSD", Exhaustion.COST, units.to_pico(spent.cost_usd), limit.pico, units.show_usd),
        Ceiling("calls", Exhaustion.CALLS, spent.calls, limit.calls, str),
        Ceiling("wallTime", Exhaustion.WALL_TIME, wall, wall_limit, show_time),
    ]


def limits(batch: BoundedBatch) -> dict[str, int]:
    return {ceiling.field: ceiling.limit for ceiling in ceilings(batch, 0)}


def set_clock(batch: BoundedBatch, *, runs: bool, now: float) -> None:
    status, now = batch.status, round(now, 3)  # Times are stored in milliseconds.
    status.spent.wall_seconds = round(wall_seconds(batch, now), 3)
    status.running_since = now if runs else None


def restate(batch: BoundedBatch, roster: Roster, now: float) -> None:
    """Brings the counts, the spend and the record of turns into line with the items' runs."""
    status = batch.status
    if roster.is_loaded:
        booked = status.account.bookings
        status.counts, status.turns = roster.counts(booked), roster.turns(booked)
        status.item_reasons = dict(+roster.reasons)
    spent = total([account.spent(status.account), *_spent_under_bookings(batch, roster)])
    status.spent.tokens, status.spent.cost_usd = spent.tokens, units.to_usd(spent.pico)
    status.spent.calls = spent.calls
    status.spent.unconfirmed_usd = max(units.to_usd(roster.unconfirmed_pico), status.spent.unconfirmed_usd)
    tokens, cost, _, wall = ceilings(batch, now)
    items = f"{status.counts.succeeded}/{status.counts.total}"
    status.columns = BatchColumns(items=items, tokens=str(tokens), cost=str(cost), time=str(wall))


def _spent_under_bookings(batch: BoundedBatch, roster: Roster) -> list[Amount]:
    held = ((roster.by_uid.get(uid), booking) for uid, booking in batch.status.account.bookings.items())
    return [member.spent.beyond(account.spent_before(booking)) for member, booking in held if member]
