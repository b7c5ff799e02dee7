"""What a namespace has used of its quotas, for their status, the metrics and the command line."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.quota import BudgetQuota, LadderQuota, Period
from boundedrun.core import conditions
from boundedrun.core.accounts import quota
from boundedrun.core.accounts.quota import Allowance, Quota
from boundedrun.core.budget import account as sums

NEARLY_GONE = "NearlyGone"
_NEAR_PERCENT = 80


class Use(NamedTuple):
    """Money, in 10^-12 dollars."""

    spent: int
    booked: int
    """What the runs under way may yet spend."""


class Row(NamedTuple):
    """One line of a quota as people are shown it, in dollars."""

    label: str
    spent: float
    booked: float
    limit: float | None


def use(record: Quota, live: Mapping[str, int], period: str, ladder: str | None, now: float) -> Use:
    """`live` has what the holders of open bookings have spent in all, by UID."""
    spent, booked = quota.spent(record, period, ladder, now), 0
    for uid, booking in quota.bookings_on(record, ladder):
        used = max(live.get(uid, 0) - booking.spent_before, 0)
        spent, booked = spent + used, booked + max(sums.amount_of(booking).pico - used, 0)
    return Use(spent, booked)


def describe(
    subject: BudgetQuota, record: Quota, live: Mapping[str, int], limits: Sequence[Allowance], now: float
) -> None:
    """Edits the status. `limits` are all that bind the namespace."""
    status, generation = subject.status, subject.metadata.generation
    own = {each.period: each for each in quota.allowances_of(subject)}
    defaults = [each for each in limits if each.ladder]

    def period(name: str, allowance: Allowance | None) -> Period:
        spent, booked = use(record, live, name, allowance.ladder if allowance else None, now)
        return Period(
            spent_usd=units.to_usd(spent),
            booked_usd=units.to_usd(booked),
            limit_usd=units.to_usd(allowance.limit) if allowance else None,
            left_usd=units.to_usd(max(allowance.limit - spent - booked, 0)) if allowance else None,
            ends_at=quota.ends_at(name, now),
            summary=units.show_usd(spent) + (f"/{units.show_usd(allowance.limit)}" if allowance else ""),
        )

    status.observed_generation, status.running = generation, sums.slots_taken(record)
    status.today, status.this_month = period("day", own.get("day")), period("month", own.get("month"))
    status.ladder_quotas = [LadderQuota(ladder=each.name, today=period("day", each)) for each in defaults]
    near = [
        f"{_NEAR_PERCENT}% of {each} is spent"
        for each in (*own.values(), *defaults)
        if 0 < each.limit * _NEAR_PERCENT <= use(record, live, each.period, each.ladder, now).spent * 100
    ]
    reason = "QuotaNearlyGone" if near else "RoomLeft"
    conditions.set_condition(status.conditions, "Ready", True, "InForce", "", generation, now)
    conditions.set_condition(
        status.conditions, NEARLY_GONE, bool(near), reason, "; ".join(near), generation, now
    )


def rows(subject: BudgetQuota) -> Iterator[Row]:
    status = subject.status
    by_ladder = [(f"today on {each.ladder}", each.today) for each in status.ladder_quotas]
    for label, period in [("today", status.today), *by_ladder, ("this month", status.this_month)]:
        if period:
            yield Row(label, period.spent_usd, period.booked_usd, period.limit_usd)
