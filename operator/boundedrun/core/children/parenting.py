"""When a run's children may book from it, and when they must stop."""

from boundedrun.api.account import MAX_BOOKINGS, SubAccount
from boundedrun.api.children import Children
from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Stage
from boundedrun.core.start import outcomes


def keep_account(run: BoundedRun) -> None:
    """The account is open only during a start, because only then is the run sure to have its own booking."""
    if run.spec.children is None:
        return
    status = run.status
    children = status.children = status.children or Children()
    account = status.ledger.children = status.ledger.children or SubAccount()
    children.stopped = _must_stop(run)
    is_open = status.open_start is not None and not children.stopped
    account.limit, account.slots = (status.ledger.budget, MAX_BOOKINGS) if is_open else (None, 0)


def _must_stop(run: BoundedRun) -> bool:
    """A parent that fails or runs out of money leaves its children be: their work is already paid for."""
    status, start = run.status, run.status.start
    if run.spec.suspend or (status.exhaustion and status.exhaustion.reason == Exhaustion.WALL_TIME):
        return True
    if start is None or start.outcome:
        return start is not None and start.outcome == "Completed"
    return start.stage >= Stage.EXITED and outcomes.should_verify(run, start)
