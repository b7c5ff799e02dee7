"""One list of items, from all the places that a batch has them in."""

from collections.abc import Iterable

from boundedrun.api.batch import MAX_GOAL, MAX_ITEMS, BatchItem
from boundedrun.core.batch import item_runs
from boundedrun.core.tasks import InvalidTasks


def joined(common_goal: str, parts: Iterable[tuple[str, list[BatchItem]]]) -> list[BatchItem]:
    """Each part is the name of a place, and its items."""
    items: list[BatchItem] = []
    places: dict[str, str] = {}
    for place, found in parts:
        for item in found:
            if item.name in places:
                raise InvalidTasks(f"{place}: the name {item.name!r} is taken, in {places[item.name]}")
            if len(item_runs.goal(common_goal, item)) > MAX_GOAL:
                too_long = f"with the batch's own, the goal of {item.name} has over {MAX_GOAL:,} characters"
                raise InvalidTasks(f"{place}: {too_long}")
            places[item.name] = place
        items += found
        if len(items) > MAX_ITEMS:
            raise InvalidTasks(f"{place}: a batch takes at most {MAX_ITEMS:,} items in all")
    return items
