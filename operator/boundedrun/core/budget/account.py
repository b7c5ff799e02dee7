"""The sums of an account: what is spent, and what is booked."""

from boundedrun.api.account import Account, Booking
from boundedrun.core.budget.amount import Amount, total

_MOST_STORED = Amount(*[2**62] * 3)
"""An account with no limit on money must still fit the API server's 64-bit integers."""


def budget_of(booking: Booking) -> Amount:
    """The most that the holder may have spent in all. It is never less than what it spent earlier."""
    return Amount(booking.tokens, booking.budget, booking.calls).at_least(spent_before(booking))


def spent_before(booking: Booking) -> Amount:
    return Amount(booking.tokens_before, booking.spent_before, booking.calls_before)


def amount_of(booking: Booking) -> Amount:
    """What the booking takes from its account."""
    return budget_of(booking).minus(spent_before(booking))


def spent(account: Account) -> Amount:
    return Amount(account.spent_tokens, account.spent, account.spent_calls)


def booked(account: Account) -> Amount:
    return total([amount_of(booking) for booking in account.bookings.values()])


def committed(account: Account) -> Amount:
    """The most that can have been spent."""
    return spent(account).plus(booked(account))


def slots_taken(account: Account) -> int:
    return sum(booking.slots for booking in account.bookings.values())


def close(account: Account, uid: str, holder_spent: Amount | None) -> Amount:
    """Turns a booking into spend, and returns that spend. A holder whose spend is unknown has used all.

    Both changes are stored in one write, so closing a booking again charges nothing.
    """
    booking = account.bookings.pop(uid, None)
    if booking is None:
        return Amount()
    used = amount_of(booking) if holder_spent is None else holder_spent.beyond(spent_before(booking))
    account.spent_tokens, account.spent, account.spent_calls = spent(account).plus(used).at_most(_MOST_STORED)
    return used
