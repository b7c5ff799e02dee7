"""`batch --add`: more items for a batch that exists."""

from collections.abc import Sequence

from boundedrun.api import units
from boundedrun.api.batch import BatchItem, BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.cli.batches import storage
from boundedrun.cli.client import batches
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.errors import Failure
from boundedrun.cli.steering import batch_edits
from boundedrun.cli.steering.batch_edits import Edit
from boundedrun.core.batch import item_list
from boundedrun.core.run.size import stored_bytes
from boundedrun.core.tasks import InvalidTasks


def add(cluster: Cluster, name: str, given: Sequence[BatchItem]) -> Edit:
    """Items that the batch has are left out, so a file that has grown can be given again whole."""
    raw = batches.fetch(cluster, name)
    batch = batches.parse(raw)
    new = _new_items(cluster, raw, given)
    known = f", and {len(given) - len(new):,} it had already" if len(new) < len(given) else ""
    message = f"{name} has {units.count(len(new), 'new item')}{known}"
    if not new:
        return Edit(batch, batch, message)
    batch_edits.restore_local_ladder(cluster, batch)
    listed = [*raw["spec"].get("items", []), *storage.inline(new)]
    fits = not batch.spec.items_from and stored_bytes(listed) <= storage.INLINE_BYTES
    maps = [] if fits else storage.config_maps(name, new)

    def change(current: BoundedBatch) -> Json:
        if current.metadata.generation != batch.metadata.generation:
            raise Failure(f"{name} was edited meanwhile, so nothing was added. Try again.")
        more = [*raw["spec"].get("itemsFrom", []), *storage.sources(maps)]
        return {"spec": {"items": listed} if fits else {"itemsFrom": more}}

    with storage.stored(cluster, maps) as give:
        before, after = batches.edit(cluster, name, change)
        give(name, after.metadata.uid)
    return Edit(before, batch_edits.seen_by_the_operator(cluster, after), message)


def _new_items(cluster: Cluster, raw: Json, given: Sequence[BatchItem]) -> list[BatchItem]:
    name = raw["metadata"]["name"]
    try:
        has = {item.name: item for item in batches.items(cluster, raw)}
        new = [item for item in given if has.get(item.name) != item]
        item_list.joined(
            raw["spec"]["run"].get("goal", ""), [(name, [*has.values()]), ("the new items", new)]
        )
    except InvalidTasks as error:
        raise Failure(f"Nothing was added: {error}.") from error
    return new
