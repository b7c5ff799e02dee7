"""What runs and batches have in common: each holds a booking, and each can be an account for other runs."""

from boundedrun.api.account import SubAccount
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import BoundedRun
from boundedrun.api.units import to_pico
from boundedrun.core.accounts import sub_account
from boundedrun.core.accounts.booking import Holder, Terms
from boundedrun.core.budget import account as sums
from boundedrun.core.budget import ledger
from boundedrun.core.budget.amount import NOTHING, UNLIMITED, Amount

Owner = BoundedRun | BoundedBatch


def holder(owner: Owner) -> Holder:
    meta, is_run = owner.metadata, isinstance(owner, BoundedRun)
    spec = owner.spec if isinstance(owner, BoundedRun) else owner.spec.run
    return Holder(
        kind="BoundedRun" if is_run else "BoundedBatch",
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
        created_at=meta.creation_timestamp,
        ladder=spec.ladder,
        parent=spec.parent if is_run else None,
        version=int(meta.resource_version or 0),
    )


def account_of(owner: Owner) -> SubAccount | None:
    return owner.status.ledger.children if isinstance(owner, BoundedRun) else owner.status.account


def terms(owner: Owner, account: SubAccount) -> Terms:
    """A member may wait for a batch's total to be raised. A parent may be waiting for its child, though."""
    name = f'{holder(owner).kind} "{owner.metadata.name}"'
    if isinstance(owner, BoundedBatch):
        total = owner.spec.budget
        budget = Amount(
            total.tokens, to_pico(total.cost_usd), UNLIMITED if total.calls is None else total.calls
        )
        return sub_account.terms(name, account, budget, own=NOTHING, lost=NOTHING)
    stored = owner.status.ledger
    own = ledger.committed(stored).minus(sums.committed(account)).plus(Amount.of(stored.kept_back))
    lost = ledger.spent(stored).plus(Amount.of(stored.kept_back))
    shared = sub_account.terms(name, account, Amount.of(stored.budget), own, lost)
    # Children take no slot of a quota, and anyone who may make a run can name a parent. So no more runs
    # may be under way here than the agent has asked for, which `spec.children.max` bounds.
    return shared._replace(slots=min(shared.slots, _children_asked(owner)))


def objection(owner: Owner, member: Holder) -> str | None:
    """Why a run that names this parent may never book from it."""
    own = holder(owner)
    if account_of(owner) is None or (isinstance(owner, BoundedRun) and not _children_asked(owner)):
        return f'{own.kind} "{own.name}" has no children'
    if member.ladder != own.ladder:  # Its money was booked against that ladder's quota.
        return f'spec.ladder must be "{own.ladder}", as in {own.kind} "{own.name}"'
    return None


def _children_asked(run: BoundedRun) -> int:
    return run.status.children.asked if run.status.children else 0


def spent(owner: Owner) -> Amount:
    """The least that it has spent, leaving out its members' open bookings."""
    return (
        ledger.spent(owner.status.ledger)
        if isinstance(owner, BoundedRun)
        else sums.spent(owner.status.account)
    )


def committed(owner: Owner) -> Amount:
    """The most that it can have spent, with its members' open bookings."""
    if isinstance(owner, BoundedRun):
        return ledger.committed(owner.status.ledger)
    return sums.committed(owner.status.account)


def is_open(owner: Owner) -> bool:
    """Whether its stored status lets it, or a member, spend."""
    account, start = account_of(owner), isinstance(owner, BoundedRun) and owner.status.open_start
    return bool(start or (account and not sub_account.is_settled(account)))


def is_at_rest(owner: Owner) -> bool:
    return owner.status.phase in ("Suspended", "Exhausted", "Succeeded") and not is_open(owner)


def has_finished(owner: Owner) -> bool:
    """Whether it has succeeded, and nothing is left that could spend for it."""
    account, grants = account_of(owner), isinstance(owner, BoundedRun) and owner.status.ledger.grants
    return (
        owner.status.phase == "Succeeded" and not grants and (not account or sub_account.is_settled(account))
    )
