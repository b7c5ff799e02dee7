"""Reads and edits batches, and finds their items."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from boundedrun.api.batch import BATCH_UID, BatchItem, BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.client.watch import ObjectWatch
from boundedrun.cli.errors import Failure
from boundedrun.core.batch import item_list
from boundedrun.kube.resources import BATCHES, CONFIG_MAPS


def fetch(cluster: Cluster, name: str) -> Json:
    try:
        return cluster.get(cluster.batches(name))
    except NotFound:
        hint = cluster.similar(cluster.batches(), name) or " See `boundedrun list -A`."
        raise Failure(f"No batch named {name!r} in the namespace {cluster.namespace}.{hint}") from None


def parse(raw: Json) -> BoundedBatch:
    """It leaves out `spec.items`, which `items` reads."""
    return runs.parse_as(BoundedBatch, raw | {"spec": raw["spec"] | {"items": []}}, "batch")


def get(cluster: Cluster, name: str) -> BoundedBatch:
    return parse(fetch(cluster, name))


def edit(
    cluster: Cluster, name: str, change: Callable[[BoundedBatch], Json]
) -> tuple[BoundedBatch, BoundedBatch]:
    """Returns the batch before and after."""
    return runs.edit_object(cluster, cluster.batches(name), partial(fetch, cluster, name), parse, change)


def items(cluster: Cluster, raw: Json) -> list[BatchItem]:
    """Raises InvalidTasks for a list that the operator cannot read either."""
    batch = parse(raw)
    names = dict.fromkeys(source.name for source in batch.spec.items_from)
    maps = {name: cluster.get(path(CONFIG_MAPS, cluster.namespace, name)) for name in names}
    return item_list.read(batch.spec, raw["spec"].get("items", []), maps)


def item_runs(cluster: Cluster, batch: BoundedBatch) -> Iterator[Json]:
    for page in cluster.pages(cluster.runs(), labelSelector=f"{BATCH_UID}={batch.metadata.uid}"):
        yield from page["items"]


class BatchWatch(ObjectWatch):
    def __init__(self, cluster: Cluster, name: str) -> None:
        raw = fetch(cluster, name)
        self.batch = parse(raw)
        self.released: deque[str] = deque()
        """The names of the runs that have given back their bookings since the watch began."""
        super().__init__(cluster, BATCHES, raw)

    def _take(self, raw: Json) -> None:
        before, batch = self.batch.status.account.bookings, parse(raw)
        self.released.extend(before[uid].name for uid in before if uid not in batch.status.account.bookings)
        self.batch = batch
