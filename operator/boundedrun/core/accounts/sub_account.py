"""A batch or a parent run as an account: it books from the account above, and its members book from it."""

from boundedrun.api.account import SubAccount
from boundedrun.core.accounts.booking import MEASURES, SHOW, Booked, Cap, Holder, Request, Terms
from boundedrun.core.budget import account as sums
from boundedrun.core.budget.amount import UNLIMITED, Amount


def terms(name: str, account: SubAccount, budget: Amount, own: Amount, lost: Amount) -> Terms:
    """`own` is what the owner's own calls may have cost, and `lost` is what no member can ever have."""
    limit = Amount.of(account.limit) if account.limit else budget
    free, most = limit.minus(own).minus(sums.spent(account)), budget.minus(lost)
    caps = [
        Cap(measure, f"the {SHOW[measure](budget[at])} of {name}", free[at], most[at])
        for at, measure in enumerate(MEASURES)
        if measure != "calls" or limit.calls != UNLIMITED
    ]
    return Terms(name, caps, account.slots, is_open=account.limit is not None)


def request(holder: Holder, account: SubAccount, budget: Amount, slots: int, wants: bool) -> Request:
    """What a batch asks of the account above it."""
    return Request(
        holder,
        budget,
        spent=sums.spent(account),
        in_force=Amount.of(account.limit).at_least(sums.committed(account)),
        wants=wants,
        is_open=not is_settled(account),
        slots=max(slots, 1),
        slots_in_force=max(account.slots, sums.slots_taken(account)),
    )


def admit(account: SubAccount, asked: Request, answer: Booked) -> None:
    """Stores what the account above has granted, or closes this one if it wants or has nothing."""
    if asked.wants and answer.budget is None:
        account.limit, account.slots = asked.budget.stored(), asked.slots
    elif asked.wants and answer.budget is not None and answer.slots:
        account.limit, account.slots = answer.budget.stored(), min(answer.slots, asked.slots)
    else:
        account.limit, account.slots = None, 0


def is_settled(account: SubAccount) -> bool:
    """Whether nothing more can be spent, so that its own booking can be closed."""
    return account.limit is None and not account.bookings
