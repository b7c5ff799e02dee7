"""One replica's side of a run's ledger: its grant, and the holds of its calls in flight.

Two invariants keep the bill inside the budget:

    used + held <= limit            checked here for each call, with no I/O
    limit <= the stored limit       so it falls before a write, and rises only after one
"""

from collections.abc import Iterable
from typing import NamedTuple

from boundedrun.api.ledger import Grant, Ledger
from boundedrun.api.reasons import Exhaustion
from boundedrun.core.budget import account
from boundedrun.core.budget import ledger as rules
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.core.budget.grant_size import GrantSize

SMALLEST_CAP = 16
"""The lowest output cap that providers accept."""

USEFUL_CAP = 1024

CROWDED_PART = 4
"""Once holds take a quarter of a limit, they are kept small, to leave room for calls that are yet to come."""

REASONS = (Exhaustion.TOKENS, Exhaustion.COST, Exhaustion.CALLS)


class Ask(NamedTuple):
    """The worst that one dispatch can cost: `fixed`, plus `each` for every token of its output cap."""

    fixed: Amount
    each: Amount = NOTHING
    cap: int = 0
    may_use_kept_back: bool = False
    uncapped_output: int = 0
    """The tokens of `fixed` that are output, such as reasoning that no cap bounds."""
    fee: int = 0
    """The picodollars of `fixed` that pay for no tokens."""
    basis: str = ""
    """How the input was bounded, in the words of a refusal."""
    least_cap: int = SMALLEST_CAP
    """The call is not worth making if the budget would lower its cap below this."""

    def under(self, cap: int) -> Amount:
        tokens, pico, calls = self.fixed
        return Amount(tokens + self.each.tokens * cap, pico + self.each.pico * cap, calls)


class Short(NamedTuple):
    """The budget cannot pay, whatever the calls in flight turn out to cost."""

    reason: Exhaustion
    ceiling: int
    needed: Amount
    """The least that the call could be held for."""
    left: int
    ask: Ask

    @property
    def needed_of_ceiling(self) -> int:
        return self.needed[REASONS.index(self.reason)]


class Hold(NamedTuple):
    amount: Amount
    cap: int
    capped_by: Short | None
    """Set if the budget lowered the cap."""
    grant_id: str
    may_use_kept_back: bool


class LocalLedger:
    def __init__(self, replica: str, prefix: str) -> None:
        """`prefix` begins the ids of this local ledger's grants, and no other's."""
        self._replica, self._prefix, self._grants = replica, prefix, 0
        self.budget = self.kept_back = self._spent_elsewhere = self._committed_elsewhere = NOTHING
        self.lent = NOTHING
        """What the run's children have booked."""
        self.others_wait = False
        self._size = GrantSize()
        self._begin_grant(used=NOTHING)

    def _begin_grant(self, used: Amount) -> None:
        self._grants += 1
        self.grant_id = f"{self._prefix}-{self._grants}"
        self.used, self.held, self.limit = used, NOTHING, NOTHING
        self.is_stored = False
        self._written_calls = 0
        self._unconfirmed_limit: Amount | None = None

    def see(self, ledger: Ledger) -> None:
        """Takes in the stored ledger, which must be newer than the one before it."""
        mine = rules.find(ledger, self.grant_id)
        self._marked_waiting = bool(mine and mine.waiting)
        if mine:
            self.is_stored = True
        elif self.is_stored:  # we closed it, or the operator took us for dead and charged all of it
            self._begin_grant(used=self.used.beyond(self._forfeited(self.limit, self._written_calls)))
        self.budget, self.kept_back = Amount.of(ledger.budget), Amount.of(ledger.kept_back)
        self._spent_elsewhere = rules.spent(ledger, without=self.grant_id)
        self._committed_elsewhere = rules.committed(ledger, without=self.grant_id)
        self.lent = account.booked(ledger.children) if ledger.children else NOTHING
        self.others_wait = any(grant.waiting for grant in ledger.grants if grant.id != self.grant_id)
        self._spendable = self.budget.minus(self.kept_back).minus(self._spent_elsewhere)
        self._grantable = self.budget.minus(self.kept_back).minus(self._committed_elsewhere)

    @property
    def left(self) -> Amount:
        """The budget less what is spent. Holds are not subtracted, since most of each comes back."""
        return self._spendable.minus(self.used)

    @property
    def is_open(self) -> bool:
        """Whether a grant of ours is stored, may be stored, or has spend that is still to be written."""
        return self.is_stored or self._unconfirmed_limit is not None or self.used != NOTHING

    @property
    def has_unheld(self) -> bool:
        return self.limit != self.used.plus(self.held)

    def plan(self, ask: Ask) -> Hold | Short:
        """The hold for this dispatch, with its cap lowered to what is left."""
        left = self.left.plus(self.kept_back) if ask.may_use_kept_back else self.left
        if self.lent != NOTHING:  # A child may take hours, so a lower cap that is still useful beats waiting.
            useful = ask._replace(least_cap=max(ask.least_cap, USEFUL_CAP))
            if isinstance(plan := self._plan_within(useful, left.minus(self.lent)), Hold):
                return plan
        return self._plan_within(ask, left)

    def _plan_within(self, ask: Ask, left: Amount) -> Hold | Short:
        cap, capped_by = ask.cap, None
        for index, (fixed, each, room) in enumerate(zip(ask.fixed, ask.each, left, strict=True)):
            if fixed + each * cap <= room:
                continue
            least = ask.under(min(ask.cap, ask.least_cap))
            capped_by = Short(REASONS[index], self.budget[index], least, max(room, 0), ask)
            if least[index] > room:
                return capped_by
            cap = (room - fixed) // each
        return Hold(ask.under(cap), cap, capped_by, self.grant_id, ask.may_use_kept_back)

    def is_crowded_by(self, worst: Amount) -> bool:
        """Whether this hold and the others would take much of the tokens or money that are not yet spent."""
        held, used, room = self.held, self.used, self._grantable
        fills_tokens = (held.tokens + worst.tokens) * CROWDED_PART > room.tokens - used.tokens
        return fills_tokens or (held.pico + worst.pico) * CROWDED_PART > room.pico - used.pico

    def take(self, hold: Hold) -> bool:
        """Takes the whole hold from the grant, or nothing."""
        held = self.held.plus(hold.amount)
        in_use = self.used.plus(held)
        # The second test enforces a lowered budget before the smaller grant has been written.
        if in_use.within(self.limit) and in_use.within(self._room_for(hold)):
            self.held = held
            self._size.see_hold(hold.amount, held)
            return True
        return False

    def settle(self, hold: Hold, charge: Amount) -> None:
        if hold.grant_id == self.grant_id:
            self.held, self.used = self.held.minus(hold.amount), self.used.plus(charge)
        else:  # its grant was charged in full, which included this hold
            self.used = self.used.plus(charge.beyond(self._forfeited(hold.amount, 0)))

    def _forfeited(self, worst: Amount, known_calls: int) -> Amount:
        return rules.charged_in_full(worst, known_calls, self.budget)

    def needs_write_for(self, hold: Hold) -> bool:
        """A write would get this hold granted, free our unused grant, or tell the others that we wait."""
        fits = self.used.plus(self.held).plus(hold.amount).within(self._room_for(hold))
        return fits or self.has_unheld or not self._marked_waiting

    def _room_for(self, hold: Hold) -> Amount:
        return self._grantable.plus(self.kept_back) if hold.may_use_kept_back else self._grantable

    def propose(
        self, ledger: Ledger, wanted: Iterable[Hold], now: float, *, spare: bool, unhurried: bool = False
    ) -> Grant:
        """Writes the grant into a draft of the ledger last seen, with room for as many of `wanted` as fit."""
        limit, waiting = self.used.plus(self.held), None
        for hold in wanted:
            if not limit.plus(hold.amount).within(self._room_for(hold)):
                holders = "calls in flight" if self.lent == NOTHING else "children and calls in flight"
                waiting = f"{holders} hold the rest of the budget"
                break
            limit = limit.plus(hold.amount)
        if spare and not waiting and not self.others_wait:
            spent = self._spent_elsewhere.plus(self.used)
            extra = self._size.spare(spent, limit.minus(self.used), self.budget, now, unhurried=unhurried)
            limit = limit.plus(extra.at_most(self._grantable.beyond(limit)))

        grant = rules.find(ledger, self.grant_id)
        if grant is None:
            grant = Grant(id=self.grant_id, replica=self._replica)
            ledger.grants.append(grant)
        grant.unhurried = unhurried or None
        new = (limit.stored(), self.used.stored(), waiting)
        # A write that got no reply could still land. Another write moves the version, so that it cannot.
        if new != (grant.limit, grant.used, grant.waiting) or self._unconfirmed_limit is not None:
            grant.limit, grant.used, grant.waiting = new
            grant.writes += 1
        self.limit, self._unconfirmed_limit = self.limit.at_most(limit), limit
        self._written_calls = self.used.calls
        return grant

    def propose_close(self, ledger: Ledger) -> None:
        """Returns the grant. Only for a local ledger with no call in flight."""
        if grant := rules.find(ledger, self.grant_id):
            rules.close(ledger, grant, self.used)
            self.limit = self._unconfirmed_limit = self.used

    def confirm(self) -> None:
        """Call this once the last proposal is known to be stored. Only then may its limit be spent."""
        if self._unconfirmed_limit is not None:
            self.limit, self._unconfirmed_limit = self._unconfirmed_limit, None
