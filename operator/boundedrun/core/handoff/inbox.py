"""Which inbox items have reached the agent: through the run API, or in its model's conversation."""

from boundedrun.api.run import BoundedRun, Start
from boundedrun.core.run import checkpoints


def note_read(run: BoundedRun, start: Start, ids: list[str]) -> None:
    """The agent has had these items from the run API, so they are not put to its model as well."""
    read = {*start.delivered, *ids}
    start.delivered = [item.id for item in checkpoints.open_items(run) if item.id in read]


def heard(run: BoundedRun, start: Start) -> list[str]:
    """The items in a request that a model has answered in this start."""
    return [notice.item for notice in run.status.notices if notice.item and notice.heard_in == start.number]


def undelivered(run: BoundedRun, start: Start) -> list[str]:
    given = {*start.delivered, *heard(run, start)}
    return [item.id for item in checkpoints.open_items(run) if item.id not in given]
