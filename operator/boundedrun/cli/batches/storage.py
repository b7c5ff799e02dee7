"""Reads tasks files, and stores their items: in the batch if they are few, and otherwise in ConfigMaps."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePath

import orjson

from boundedrun.api import units
from boundedrun.api.batch import BATCH, BatchItem
from boundedrun.api.fields import API_VERSION, Json
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.errors import Failure
from boundedrun.cli.files.text import read_text
from boundedrun.cli.views.output import note
from boundedrun.core import tasks
from boundedrun.core.batch import item_list
from boundedrun.core.run.size import stored_bytes
from boundedrun.kube.resources import CONFIG_MAPS, MERGE

INLINE_BYTES = 32 * 1024
"""The batch is stored again whenever an item starts or ends, so it is kept small."""
_CONFIG_MAP_BYTES = 900 * 1024
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read(files: Sequence[str], common_goal: str) -> list[BatchItem]:
    try:
        return item_list.joined(common_goal, [(file, _items_in(file)) for file in dict.fromkeys(files)])
    except tasks.InvalidTasks as error:
        raise Failure(f"{str(error).rstrip()}.") from error


def _items_in(file: str) -> list[BatchItem]:
    if PurePath(file).suffix.lower() in _WORKBOOKS:
        raise Failure(f"{file} is a workbook. Save the sheet of tasks as CSV (UTF-8).")
    found = tasks.parse(file, read_text(file))
    if not found.items:
        raise Failure(f"{file} holds no tasks.")
    for why in dict.fromkeys(skipped.why for skipped in found.skipped):
        lines = [skipped.line for skipped in found.skipped if skipped.why == why]
        note(f"{file}: left out {units.count(len(lines), 'line')} ({why}), beginning with line {lines[0]}.")
    return found.items


def inline(items: Sequence[BatchItem]) -> list[Json]:
    return [item.model_dump(exclude_defaults=True) for item in items]


def config_maps(batch_name: str, items: Sequence[BatchItem]) -> list[Json]:
    """They are immutable, so the operator reads each once."""
    chunks: list[list[str]] = [[]]
    size = 0
    for item in inline(items):
        line = orjson.dumps(item).decode() + "\n"
        if (needed := stored_bytes(line)) > _CONFIG_MAP_BYTES:
            raise Failure(f"The item {item['name']} takes {needed // 1024:,} KiB, which no run can hold.")
        if size + needed > _CONFIG_MAP_BYTES:
            chunks, size = [*chunks, []], 0
        chunks[-1].append(line)
        size += needed
    stem, labels = (
        f"{batch_name[:200].rstrip('-.')}-items-{secrets.token_hex(3)}",
        {BATCH: batch_name[:63].rstrip("-.")},
    )
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"{stem}-{number}", "labels": labels},
            "immutable": True,
            "data": {"items.jsonl": "".join(lines)},
        }
        for number, lines in enumerate(chunks, 1)
    ]


def sources(maps: Sequence[Json]) -> list[Json]:
    return [{"name": each["metadata"]["name"]} for each in maps]


@contextmanager
def stored(cluster: Cluster, maps: Sequence[Json]) -> Iterator[Callable[[str, str], None]]:
    """Makes the ConfigMaps before the batch names them. Yields a function that gives them to that batch."""
    urls, is_given = list[str](), False

    def give(name: str, uid: str) -> None:
        nonlocal is_given
        is_given, owner = True, {"apiVersion": API_VERSION, "kind": "BoundedBatch", "name": name, "uid": uid}
        for url in urls:
            cluster.write("PATCH", url, {"metadata": {"ownerReferences": [owner]}}, MERGE)

    try:
        for each in maps:
            cluster.write("POST", path(CONFIG_MAPS, cluster.namespace), each)
            urls.append(path(CONFIG_MAPS, cluster.namespace, each["metadata"]["name"]))
        yield give
    except Failure as error:
        may_be_in_use = is_given or getattr(error, "transient", False)
        for url in [] if may_be_in_use else urls:
            with suppress(Failure):
                cluster.write("DELETE", url, {})
        raise
