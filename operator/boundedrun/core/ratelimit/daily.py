"""A provider's limits by the UTC day. A replica books a slice ahead, so that its calls need no write."""

from boundedrun.api import units
from boundedrun.api.account import Amounts
from boundedrun.api.fields import Model
from boundedrun.api.ladder import Limits
from boundedrun.core.budget.amount import NOTHING, Amount, total

DAY_SECONDS = 86400
_NO_LIMIT = 2**62
_SLICE_PERCENT = 1


class DailyUse(Model):
    """What each replica may have used today. A replica that dies keeps its slice until the day ends."""

    day: int = 0
    booked: dict[str, Amounts] = {}


def limit_of(declared: list[Limits]) -> Amount | None:
    """The strictest of the limits that ladders give one provider. None if they give none."""
    tokens = [each.tokens_per_day for each in declared if each.tokens_per_day]
    pico = [units.to_pico(each.cost_usd_per_day) for each in declared if each.cost_usd_per_day is not None]
    calls = [each.requests_per_day for each in declared if each.requests_per_day]
    parts = (tokens, pico, calls)
    return Amount(*(min(part, default=_NO_LIMIT) for part in parts)) if any(parts) else None


def room_for(record: DailyUse, replica: str, limit: Amount, day: int) -> Amount:
    others = [Amount.of(amount) for name, amount in record.booked.items() if name != replica]
    return limit.minus(total(others)) if record.day >= day else limit


def book(record: DailyUse, replica: str, needed: Amount, limit: Amount, day: int) -> Amount | None:
    """Books `needed` in all and a slice more, if `needed` fits. It writes totals, so it may be repeated."""
    room = room_for(record, replica, limit, day)
    if not needed.within(room):
        return None
    # A replica that has needed little gets little more, so that its death locks little away.
    booked = needed.plus(limit.percent(_SLICE_PERCENT).at_most(needed)).at_most(room)
    set_booking(record, replica, booked, day)
    return booked


def set_booking(record: DailyUse, replica: str, amount: Amount, day: int) -> None:
    if day > record.day:
        record.day, record.booked = day, {}
    if amount != NOTHING or replica in record.booked:
        record.booked[replica] = amount.stored()
