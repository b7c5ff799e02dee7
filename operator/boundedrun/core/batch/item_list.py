"""One list of items, from all the places that a batch has them in."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from boundedrun.api.batch import MAX_GOAL, MAX_ITEMS, BatchItem, BatchSpec, ItemSource
from boundedrun.api.fields import Json
from boundedrun.core import tasks
from boundedrun.core.batch import item_runs
from boundedrun.core.tasks import InvalidTasks


def read(spec: BatchSpec, inline: list[Json], config_maps: Mapping[str, Json]) -> list[BatchItem]:
    """`inline` is `spec.items` as it is stored, and `config_maps` has those of `spec.itemsFrom` by name."""
    listed = ("spec.items", [BatchItem.model_validate(item) for item in inline])
    files = (file for source in spec.items_from for file in _files(source, config_maps[source.name]))
    return joined(spec.run.goal, chain([listed], files))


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


def _files(source: ItemSource, raw: Json) -> Iterator[tuple[str, list[BatchItem]]]:
    """kubectl stores a file that is not UTF-8, such as Excel's "Unicode text", as binary data."""
    texts, blobs = raw.get("data", {}), raw.get("binaryData", {})
    for key in [source.key] if source.key else sorted([*texts, *blobs]):
        file = f"{source.name}/{key}"
        if key not in texts and key not in blobs:
            raise InvalidTasks(f'ConfigMap "{source.name}" has no key "{key}"')
        data = base64.b64decode(blobs[key]) if key in blobs else texts[key].encode()
        try:
            yield file, tasks.parse(file, data.decode(json.detect_encoding(data))).items
        except UnicodeDecodeError:
            raise InvalidTasks(f"{file}: this is not UTF-8 text. Save the file as UTF-8") from None
