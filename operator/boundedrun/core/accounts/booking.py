"""The one way in which a run or a batch draws on a quota, a batch or a parent run.

An account and its holder are two objects, so no write changes both. This order keeps a booking at or above
what its holder can spend, wherever a crash falls:

    to spend more:  raise the booking, then store the higher budget in the holder
    to spend less:  store the lower budget in the holder, then lower or close the booking

Each step is decided afresh from what is stored, so the pass after a crash finishes the job.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import Literal, NamedTuple

from boundedrun.api import units
from boundedrun.api.account import MAX_BOOKINGS, Account, Booking, Parent
from boundedrun.api.reasons import Admission, Exhaustion
from boundedrun.core.budget import account as sums
from boundedrun.core.budget.amount import NOTHING, UNLIMITED, Amount
from boundedrun.core.routing.gate import NotAdmitted

Measure = Literal["tokens", "costUSD", "calls"]
MEASURES: tuple[Measure, ...] = ("tokens", "costUSD", "calls")
"""The fields of `spec.budget` that are booked, in the order of `Amount`."""
SHOW: dict[Measure, Callable[[int], str]] = {
    "tokens": units.show_tokens,
    "costUSD": units.show_usd,
    "calls": lambda calls: "any number" if calls == UNLIMITED else str(calls),
}


class Holder(NamedTuple):
    """A run or a batch, as its account knows it."""

    kind: str
    namespace: str
    name: str
    uid: str
    created_at: float
    ladder: str
    parent: Parent | None = None
    """Without one, its account is its namespace's quota."""
    version: int = 0
    """The resource version of the copy that the request was made from."""


class Request(NamedTuple):
    """Budgets are totals over the holder's whole life, as in `spec.budget`."""

    holder: Holder
    budget: Amount
    spent: Amount
    """The least that it has spent."""
    in_force: Amount
    """The most that it can come to have spent under its stored status."""
    wants: bool
    """Whether it wants to run. If not, its booking can only fall."""
    is_open: bool
    """Whether its stored status lets it spend now."""
    slots: int = 1
    """How many runs it would like to have under way. It is content with one."""
    slots_in_force: int = 1


class Cap(NamedTuple):
    """One limit of an account."""

    measure: Measure
    name: str
    free: int
    """What all the account's open bookings may come to now."""
    most: int
    """What one booking may come to, however long it waits."""


class Terms(NamedTuple):
    """An account's limits at one moment."""

    name: str
    caps: Sequence[Cap] = ()
    slots: int = MAX_BOOKINGS
    is_open: bool = True


class Booked(NamedTuple):
    """An account's answer."""

    budget: Amount | None = None
    """The budget that the holder may store as admitted. None if it has no account, and so no limit."""
    slots: int = 0
    """0 if it has no booking."""
    refusal: NotAdmitted | None = None
    is_final: bool = False
    """Whether waiting cannot help."""
    room: int | None = None
    """For a holder that was refused, or did not ask: the highest `budget.costUSD` that would fit now."""
    longest: float = inf
    """The highest `budget.wallTime` that is allowed."""
    is_orphan: bool = False
    """Whether its batch or parent is gone, so that it must stop."""

    @property
    def is_queued(self) -> bool:
        """Whether the holder waits in its account's line. An extension of a booking waits beside the line."""
        return self.refusal is not None and not self.is_final and not self.slots


NO_ACCOUNT = Booked()


class Decision(NamedTuple):
    booking: Booking | None
    """What the account must store before the holder is given `answer`."""
    answer: Booked


def refusal(message: str) -> NotAdmitted:
    return NotAdmitted(Admission.QUOTA_EXCEEDED, message, Exhaustion.QUOTA)


def decide(account: Account, terms: Terms, request: Request, *, is_next: bool) -> Decision:
    """Books a holder's whole budget if it fits. `is_next` says that nobody waits ahead of it."""
    held, refused, is_final = _held(account, request), None, False
    others = _without(account, request.holder.uid)
    if request.wants:
        free_slots = min(terms.slots - sums.slots_taken(others), request.slots)
        slots = max(held.slots, free_slots if is_next else 0) if held else free_slots
        wanted = _booking(request, held, _bookable(request.budget), slots)
        refused = _never_fits(terms, request, held)
        is_final = refused is not None
        refused = refused or _does_not_fit_yet(others, terms, request, held, wanted, is_next)
        held = held if refused else wanted
    covered = _covered(held, terms, request.budget)
    answer = Booked(covered, held.slots if held else 0, refused, is_final)
    if refused or not request.wants:
        answer = answer._replace(room=_room(others, terms, request, held))
    if held is None:
        return Decision(None, answer)
    grows = not _bookable(covered).within(request.in_force) or held.slots > request.slots_in_force
    if grows or (request.wants and not request.is_open):
        # This makes a write even if the amounts stay, so that a release still in flight cannot land.
        held = held.model_copy(update={"version": max(request.holder.version, held.version)})
    return Decision(held, answer)


def may_close(account: Account, holder: Holder) -> bool:
    """Whether the holder has a booking, and has not drawn on it since this copy of it was read."""
    booking = account.bookings.get(holder.uid)
    return booking is not None and holder.version >= booking.version


def _held(account: Account, request: Request) -> Booking | None:
    """The holder's booking, less what a lowered budget no longer needs."""
    held = account.bookings.get(request.holder.uid)
    if held is None:
        # A quota that is newer than the run cannot take back what was admitted, but must count it.
        is_unbooked = request.is_open and len(account.bookings) < MAX_BOOKINGS
        return (
            _booking(request, None, _bookable(request.in_force), request.slots_in_force)
            if is_unbooked
            else None
        )
    if request.holder.version < held.version:
        return held
    needed = _bookable(request.budget).at_least(_bookable(request.in_force)).at_most(sums.budget_of(held))
    return held.model_copy(
        update=_budget_fields(needed)
        | {"slots": min(held.slots, max(request.slots, request.slots_in_force, 1))}
    )


def _booking(request: Request, held: Booking | None, budget: Amount, slots: int) -> Booking:
    if held:
        return held.model_copy(
            update=_budget_fields(budget.at_least(sums.budget_of(held))) | {"slots": slots}
        )
    holder, spent = request.holder, request.spent
    return Booking(
        name=holder.name,
        kind=holder.kind,
        ladder=holder.ladder,
        tokens=budget.tokens,
        budget=budget.pico,
        calls=budget.calls,
        tokens_before=spent.tokens,
        spent_before=spent.pico,
        calls_before=spent.calls,
        slots=slots,
    )


def _budget_fields(budget: Amount) -> dict[str, int]:
    return {"tokens": budget.tokens, "budget": budget.pico, "calls": budget.calls}


def _bookable(budget: Amount) -> Amount:
    """A holder with no ceiling on calls books none, and fits only an account that has no such ceiling."""
    return budget._replace(calls=0) if budget.calls >= UNLIMITED else budget


def _without(account: Account, uid: str) -> Account:
    return Account.model_construct(
        bookings={key: each for key, each in account.bookings.items() if key != uid}
    )


def _raised_caps(terms: Terms, request: Request, held: Booking | None) -> list[tuple[int, Cap]]:
    """The caps that the holder asks more of than it has, each with its place in an `Amount`."""
    has = sums.budget_of(held) if held else request.spent
    places = ((MEASURES.index(cap.measure), cap) for cap in terms.caps)
    return [(at, cap) for at, cap in places if request.budget[at] > has[at]]


def _asked(request: Request, cap: Cap) -> str:
    amount = request.budget[MEASURES.index(cap.measure)]
    return f"budget.{cap.measure} of {SHOW[cap.measure](amount)} does not fit {cap.name}"


def _never_fits(terms: Terms, request: Request, held: Booking | None) -> NotAdmitted | None:
    for at, cap in _raised_caps(terms, request, held):
        if request.budget[at] - request.spent[at] > cap.most:
            return refusal(f"{_asked(request, cap)}, and waiting cannot change that")
    return None


def _does_not_fit_yet(
    others: Account, terms: Terms, request: Request, held: Booking | None, wanted: Booking, is_next: bool
) -> NotAdmitted | None:
    raised = _raised_caps(terms, request, held)
    if held and not raised:
        return None
    if not terms.is_open:
        return refusal(f"{terms.name} is not running")
    if not held and not is_next:
        return refusal(f"waiting behind older runs for {terms.name}")
    taken, amount = sums.booked(others), sums.amount_of(wanted)
    for at, cap in raised:
        if taken[at] + amount[at] > cap.free:
            left = cap.free - taken[at] - (sums.amount_of(held)[at] if held else 0)
            return refusal(f"{_asked(request, cap)}: {SHOW[cap.measure](max(left, 0))} is left")
    if wanted.slots < 1:
        return refusal(f"waiting for a slot: {terms.name} allows {units.count(terms.slots, 'run')} at once")
    return None


def _covered(held: Booking | None, terms: Terms, budget: Amount) -> Amount:
    """Money always needs a booking. Tokens and calls need one only where the account limits them."""
    limited = {"costUSD", *(cap.measure for cap in terms.caps)}
    parts = zip(MEASURES, budget, sums.budget_of(held) if held else NOTHING, strict=True)
    return Amount(*(min(asked, has) if measure in limited else asked for measure, asked, has in parts))


def _room(others: Account, terms: Terms, request: Request, held: Booking | None) -> int | None:
    free = min((cap.free for cap in terms.caps if cap.measure == "costUSD"), default=None)
    if free is None:
        return None
    before, has = (held.spent_before, sums.budget_of(held).pico) if held else (request.spent.pico,) * 2
    return max(before + free - sums.booked(others).pico, has)
