"""Which items get a turn now. An item is given one only if its whole ceiling fits what is left."""

from collections.abc import Iterator
from typing import NamedTuple

from boundedrun.api.batch import BatchItem, BoundedBatch
from boundedrun.core.batch import totals
from boundedrun.core.batch.members import Member, amount_of, limits_of
from boundedrun.core.batch.roster import Roster
from boundedrun.core.budget import account
from boundedrun.core.budget.amount import UNLIMITED, Amount, total


class Turn(NamedTuple):
    item: BatchItem
    member: Member | None
    """None if the item has no run yet."""
    need: Amount


def to_give(batch: BoundedBatch, roster: Roster) -> list[Turn]:
    """Items that were cut short go before new ones, since their work is partly paid for."""
    books = batch.status.account
    if books.limit is None:
        return []
    unbooked = [member for member in roster.active.values() if member.uid not in books.bookings]
    about_to_book = [_need(batch, member) for member in unbooked if not member.is_suspended]
    promised = total([account.committed(books), *about_to_book])
    free = _counted(batch, Amount.of(books.limit)).minus(_counted(batch, promised))
    slots, given = books.slots - account.slots_taken(books) - len(unbooked), list[Turn]()
    for turn in _of_paused(batch, roster):
        if turn.need.within(free):
            free, given = free.minus(turn.need), [*given, turn]
    for turn in _waiting(batch, roster):
        if slots <= 0 or (turn.member is None and not turn.need.within(free)):
            break
        if turn.need.within(free):
            slots, free = slots - 1, free.minus(turn.need)
            given.append(turn)
    return given


def shortfall(batch: BoundedBatch, roster: Roster, limit: Amount) -> Amount | None:
    """What the cheapest waiting item needs, if nothing runs and `limit` can pay for none of them."""
    books = batch.status.account
    is_unsettled = any(not (member.is_queued or member.is_held) for member in roster.active.values())
    if books.bookings or is_unsettled:  # Such a run may have ended since we last saw it.
        return None
    left, needs = _counted(batch, limit).minus(_counted(batch, account.spent(books))), []
    for need in _needs(batch, roster):
        if need.within(left):
            return None
        needs.append(need)
    return min(needs, key=lambda need: need.pico, default=None)


def is_overdrawn(batch: BoundedBatch) -> bool:
    """Whether the total was lowered below what the running items may still spend."""
    books = batch.status.account
    committed = _counted(batch, account.committed(books))
    return bool(books.bookings) and not committed.within(totals.declared(batch))


def _needs(batch: BoundedBatch, roster: Roster) -> Iterator[Amount]:
    yield from (_need(batch, member) for member in roster.active.values())
    for turn in _waiting(batch, roster):
        yield turn.need
        if turn.member is None:  # All new items need the same.
            return


def _of_paused(batch: BoundedBatch, roster: Roster) -> Iterator[Turn]:
    """An item that is paused still has its slot and its booking, and needs only the rise."""
    for name, member in roster.active.items():
        if name in roster.revivable and member.uid in batch.status.account.bookings and member.failure:
            rise = _next_budget(batch, member).beyond(amount_of(member.limits))
            yield Turn(roster.items[name], member, _counted(batch, rise))


def _waiting(batch: BoundedBatch, roster: Roster) -> Iterator[Turn]:
    for name, member in roster.revivable.items():
        if not member.is_active and member.uid not in batch.status.account.bookings:
            need = _next_budget(batch, member).beyond(member.spent)
            yield Turn(roster.items[name], member, _counted(batch, need))
    each = _counted(batch, amount_of(limits_of(batch.spec.run.budget)))
    yield from (Turn(item, None, each) for item in roster.new_items())


def _next_budget(batch: BoundedBatch, member: Member) -> Amount:
    return amount_of(member.limits | member.next_limits(limits_of(batch.spec.run.budget)))


def _need(batch: BoundedBatch, member: Member) -> Amount:
    return _counted(batch, amount_of(member.limits).beyond(member.spent))


def _counted(batch: BoundedBatch, amount: Amount) -> Amount:
    return amount._replace(calls=0) if totals.declared(batch).calls == UNLIMITED else amount
