"""The stored ledger: what is settled, and what is granted to replicas."""

from boundedrun.api.ledger import Grant, Ledger
from boundedrun.core.budget import account
from boundedrun.core.budget.amount import NOTHING, UNLIMITED, Amount, total


def spent(ledger: Ledger, *, without: str = "") -> Amount:
    """The least that has been spent: replicas may not have flushed it all, nor children have ended."""
    own = own_spend(ledger, without=without)
    return own.plus(account.spent(ledger.children)) if ledger.children else own


def own_spend(ledger: Ledger, *, without: str = "") -> Amount:
    """The same, for the run's own calls alone."""
    used = [Amount.of(grant.used) for grant in ledger.grants if grant.id != without]
    return total([Amount.of(ledger.settled), *used])


def has_children_under_way(ledger: Ledger) -> bool:
    return bool(ledger.children and ledger.children.bookings)


def committed(ledger: Ledger, *, without: str = "") -> Amount:
    """The most that can have been spent."""
    worst = [_worst(grant) for grant in ledger.grants if grant.id != without]
    children = account.committed(ledger.children) if ledger.children else NOTHING
    return total([Amount.of(ledger.settled), *worst, children])


def find(ledger: Ledger, grant_id: str) -> Grant | None:
    return next((grant for grant in ledger.grants if grant.id == grant_id), None)


def close(ledger: Ledger, grant: Grant, charge: Amount) -> None:
    ledger.grants.remove(grant)
    ledger.settled = Amount.of(ledger.settled).plus(charge).stored()


def forfeit(ledger: Ledger, grant: Grant) -> None:
    """Charges a dead replica's grant whole: any of it may have been spent since the last flush."""
    used = Amount.of(grant.used)
    charge = charged_in_full(_worst(grant), used.calls, Amount.of(ledger.budget))
    mark_unconfirmed(ledger, charge.minus(used))
    close(ledger, grant, charge)


def charged_in_full(worst: Amount, known_calls: int, budget: Amount) -> Amount:
    """With no ceiling on calls there is nothing to protect, so only the calls that are known of count."""
    return worst._replace(calls=known_calls) if budget.calls == UNLIMITED else worst


def mark_unconfirmed(ledger: Ledger, amount: Amount) -> None:
    if amount != NOTHING:
        ledger.unconfirmed = Amount.of(ledger.unconfirmed).plus(amount).stored()


def _worst(grant: Grant) -> Amount:
    return Amount.of(grant.limit).at_least(Amount.of(grant.used))
