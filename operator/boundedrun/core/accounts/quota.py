"""A namespace's quota as an account. Its record outlives runs, so deleting one refunds nothing."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.account import MAX_BOOKINGS, Account, Booking
from boundedrun.api.fields import LOCAL_COPY
from boundedrun.api.ladder import QuotaSpec
from boundedrun.api.quota import BudgetQuota
from boundedrun.core.accounts.booking import Cap, Terms
from boundedrun.core.budget import account as sums
from boundedrun.core.budget.amount import Amount

DAY_SECONDS = 86400
_MOST_STORED = 2**62


class Quota(Account):
    """Its `spent` is that of `day`. A booking counts whole in each day that it lasts."""

    namespace: str = ""
    day: int = 0
    """Days since 1970."""
    spent_in_month: int = 0
    """In the month of `day`."""
    spent_by_ladder: dict[str, int] = {}
    """On `day`."""
    ladder: str = ""
    """Set in a record of version 0.1.0, which kept one for each ladder and namespace."""
    absorbed: list[str] = []
    """The ladders whose records of that kind have been added to this one."""


class Allowance(NamedTuple):
    """One limit on a namespace's money, in 10^-12 dollars."""

    kind: str
    name: str
    """The kind and name of the object that sets it."""
    period: str
    limit: int
    ladder: str | None = None
    """The only ladder whose runs it counts."""

    def __str__(self) -> str:
        adjective = "daily" if self.period == "day" else "monthly"
        return f'the {adjective} quota of {units.show_usd(self.limit)} on {self.kind} "{self.name}"'


def allowances(quotas: Sequence[BudgetQuota], defaults: dict[str, QuotaSpec]) -> list[Allowance]:
    """The limits of a namespace's BudgetQuotas. If none is daily, the ladders' `defaults` apply too."""
    own = [each for quota in quotas for each in allowances_of(quota)]
    if any(each.period == "day" for each in own):
        return own
    return own + [
        Allowance("FleetLadder", ladder, "day", units.to_pico(default.cost_usd_per_day), ladder)
        for ladder, default in defaults.items()
    ]


def terms(record: Quota, quotas: Sequence[BudgetQuota], limits: Sequence[Allowance], now: float) -> Terms:
    caps = []
    for each in limits:
        uncounted = sums.booked(record).pico - sum(
            sums.amount_of(b).pico for _, b in bookings_on(record, each.ladder)
        )
        free = each.limit - spent(record, each.period, each.ladder, now) + uncounted
        caps.append(Cap("costUSD", str(each), free, each.limit))
    by_slots = sorted(
        (MAX_BOOKINGS if (n := q.spec.max_running) is None else n, q.metadata.name) for q in quotas
    )
    if by_slots:
        return Terms(f'BudgetQuota "{by_slots[0][1]}"', caps, by_slots[0][0])
    return Terms("the namespace's quota", caps)


def spent(record: Quota, period: str, ladder: str | None, now: float) -> int:
    """What closed bookings have spent in this day or month. A clock that steps back refunds nothing."""
    if period == "month":
        return record.spent_in_month if _month(record.day * DAY_SECONDS) >= _month(now) else 0
    if record.day < now // DAY_SECONDS:
        return 0
    return record.spent if ladder is None else record.spent_by_ladder.get(_declared(ladder), 0)


def bookings_on(record: Quota, ladder: str | None) -> Iterator[tuple[str, Booking]]:
    for uid, booking in record.bookings.items():
        if ladder is None or _declared(ladder) == _declared(booking.ladder):
            yield uid, booking


def ends_at(period: str, now: float) -> float:
    if period == "day":
        return (now // DAY_SECONDS + 1) * DAY_SECONDS
    year, month = divmod(_month(now) + 1, 12)
    return datetime(year, month + 1, 1, tzinfo=UTC).timestamp()


def close(record: Quota, uid: str, holder_spent: Amount | None, now: float) -> None:
    """Charges a booking's spend to the day on which it is closed."""
    if booking := record.bookings.get(uid):
        _turn_to(record, now)
        _add(record, booking.ladder, sums.close(record, uid, holder_spent).pico)


def absorb(record: Quota, old: Quota, now: float) -> None:
    """Adds one ladder's record of version 0.1.0 to its namespace's, once."""
    if old.ladder in record.absorbed:
        return
    _turn_to(record, now)
    record.namespace, record.absorbed = old.namespace, [*record.absorbed, old.ladder]
    today = spent(old, "day", None, now)
    record.spent += today
    _add(record, old.ladder, today)
    for uid, booking in old.bookings.items():
        record.bookings.setdefault(uid, booking.model_copy(update={"ladder": old.ladder}))


def allowances_of(quota: BudgetQuota) -> Iterator[Allowance]:
    if cost := quota.spec.cost_usd:
        for period, usd in (("day", cost.per_day), ("month", cost.per_month)):
            if usd is not None:
                yield Allowance("BudgetQuota", quota.metadata.name, period, units.to_pico(usd))


def _turn_to(record: Quota, now: float) -> None:
    if record.day < now // DAY_SECONDS:
        record.spent_in_month, record.day = spent(record, "month", None, now), int(now // DAY_SECONDS)
        record.spent, record.spent_tokens, record.spent_calls, record.spent_by_ladder = 0, 0, 0, {}


def _add(record: Quota, ladder: str, pico: int) -> None:
    ladder = _declared(ladder)
    record.spent_in_month = min(record.spent_in_month + pico, _MOST_STORED)
    record.spent_by_ladder[ladder] = min(record.spent_by_ladder.get(ladder, 0) + pico, _MOST_STORED)


def _declared(ladder: str) -> str:
    """`--local` stores each version of a ladder file under its own name. They share one quota."""
    return ladder.partition(LOCAL_COPY)[0]


def _month(instant: float) -> int:
    date = datetime.fromtimestamp(instant, UTC)
    return date.year * 12 + date.month - 1
