"""Accounts: what a quota, a batch or a parent run has set aside for those that spend from it."""

from typing import Annotated, Literal

from pydantic import Field

from boundedrun.api.fields import Line, Model, ObjectName, Word

MAX_BOOKINGS = 2000
"""An account is stored in one object, which this many bookings fill to about half."""


class Amounts(Model):
    """Exact amounts."""

    tokens: int = 0
    """A number of tokens."""
    pico_usd: int = 0
    """Money, in 10^-12 dollars."""
    calls: int = 0
    """A number of calls."""


class Parent(Model):
    """A batch or a run, in the same namespace."""

    kind: Literal["BoundedBatch", "BoundedRun"]
    """Its kind."""
    name: ObjectName
    """Its name."""
    uid: Annotated[str, Field(min_length=1, max_length=64)]
    """Its UID. An object made again under the same name is another one."""


class Booking(Model):
    """What one run or batch may spend. Money is in 10^-12 dollars."""

    name: Line
    """The holder's name."""
    kind: Word = "BoundedRun"
    """The holder's kind."""
    ladder: Line = ""
    """The ladder that it spends through."""
    budget: int = 0
    """The money that it may have spent in all."""
    spent_before: int = 0
    """The money that it had spent when it booked, which earlier bookings paid for."""
    tokens: int = 0
    """The tokens that it may have used in all."""
    tokens_before: int = 0
    """The tokens that it had used when it booked."""
    calls: int = 0
    """The calls that it may have made in all. 0 if it has no ceiling on calls."""
    calls_before: int = 0
    """The calls that it had made when it booked."""
    slots: int = 1
    """How many runs it may have under way."""
    version: int = 0
    """The holder's resource version when it last drew on this booking. No older copy can lower it."""


class Account(Model):
    """Open bookings, and the total of those that are closed."""

    spent: int = 0
    """The money spent under closed bookings, in 10^-12 dollars."""
    spent_tokens: int = 0
    """The tokens used under closed bookings."""
    spent_calls: int = 0
    """The calls made under closed bookings."""
    bookings: Annotated[dict[str, Booking], Field(max_length=MAX_BOOKINGS)] = {}
    """The open bookings, by their holders' UIDs."""


class SubAccount(Account):
    """An account that has booked its own budget from the one above it."""

    limit: Amounts | None = None
    """The budget that the account above has admitted. While it is absent, nothing new is booked."""
    slots: int = 0
    """How many runs may be under way at once."""
