"""Each item's outcome, cost and result."""

from typing import TypedDict

from boundedrun.api.batch import ITEM
from boundedrun.api.fields import Json
from boundedrun.cli.client import batches
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.views.output import note
from boundedrun.core.tasks import InvalidTasks


class Result(TypedDict):
    item: str
    outcome: str
    """The phase of its run. `Queued` if it has had none, and `Deleted` if that is gone."""
    reason: str
    costUSD: float
    tokens: int
    seconds: float
    result: str | None
    goal: str
    run: str | None
    message: str


def of_batch(cluster: Cluster, name: str) -> list[Result]:
    """In the order of the list. Runs whose items have been taken out of it come last."""
    raw = batches.fetch(cluster, name)
    batch = batches.parse(raw)
    found = {result["item"]: result for result in map(of_run, batches.item_runs(cluster, batch))}
    try:
        items = batches.items(cluster, raw)
    except (ApiFailure, InvalidTasks) as error:
        note(f"Only the items that have runs are shown, since the list cannot be read: {error}")
        items = []
    listed = []
    for at, item in enumerate(items):
        has_had_a_run = batch.is_current and at < batch.status.turns.prefix
        listed.append(
            found.pop(item.name) if item.name in found else _without_a_run(item.name, has_had_a_run)
        )
        listed[-1]["goal"] = item.goal
    return [*listed, *found.values()]


def of_run(raw: Json) -> Result:
    status = raw["status"]
    spent = status.get("spent", {})
    return Result(
        item=raw["metadata"].get("labels", {}).get(ITEM, raw["metadata"]["name"]),
        outcome=status.get("phase", "Pending"),
        reason=status.get("reason", ""),
        costUSD=float(spent.get("costUSD", 0)),
        tokens=spent.get("tokens", 0),
        seconds=float(spent.get("wallSeconds", 0)),
        result=status.get("result"),
        goal=raw["spec"].get("goal", ""),
        run=raw["metadata"]["name"],
        message=status.get("message", ""),
    )


def _without_a_run(item: str, has_had_one: bool) -> Result:
    phase = "Deleted" if has_had_one else "Queued"
    return of_run({"metadata": {"name": item}, "spec": {}, "status": {"phase": phase}}) | {"run": None}
