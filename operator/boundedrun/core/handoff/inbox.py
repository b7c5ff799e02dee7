"""Which inbox items have reached the agent: through the run API, or in its model's conversation."""

from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit, Start
from boundedrun.core.budget import exhaustion
from boundedrun.core.run import checkpoints


def note_read(run: BoundedRun, ids: list[str]) -> None:
    """The agent has had these items from the run API, so they are not put to its model as well."""
    read = {*run.status.delivered, *ids}
    run.status.delivered = [item.id for item in checkpoints.open_items(run) if item.id in read]


def forget_removed(run: BoundedRun) -> None:
    """An id that has left the inbox may come back with other text, which nobody has seen."""
    checkpoints.acknowledge(run, [])
    note_read(run, [])
    known = {None, *(item.id for item in run.spec.inbox)}
    run.status.notices = [notice for notice in run.status.notices if notice.item in known]


def heard(run: BoundedRun, start: Start) -> list[str]:
    """The items in a request that a model has answered in this start."""
    return [notice.item for notice in run.status.notices if notice.item and notice.heard_in == start.number]


def undelivered(run: BoundedRun, start: Start) -> list[str]:
    given = {*run.status.delivered, *heard(run, start)}
    return [item.id for item in checkpoints.open_items(run) if item.id not in given]


def hold_back_success(run: BoundedRun, start: Start, now: float) -> None:
    """For a start that has just completed. With an item undelivered, it counts as stopped instead.

    An agent that keeps its work is started again, once for each item. Any other would be paid to begin from
    zero, so its run is exhausted.
    """
    checkpoints.acknowledge(run, heard(run, start))  # A model cannot do that, and this one has finished.
    if not (waiting := undelivered(run, start)):
        return
    *earlier, past = run.status.history
    why = f"{start.message}, but inbox item {waiting[0]} had not reached the agent"
    start.outcome = past.outcome = "Stopped"
    start.message = past.message = why
    keeps_its_work = run.spec.continues_session or run.status.has_checkpoint_of(start)
    if not keeps_its_work or run.spec.is_external or (earlier and earlier[-1].message == why):
        exhaustion.exhaust(run, Limit(reason=Exhaustion.INBOX_UNDELIVERED, message=why, at=now), now)
