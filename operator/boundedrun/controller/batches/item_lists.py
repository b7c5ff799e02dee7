"""Reads a batch's items from its spec and its ConfigMaps."""

import asyncio
import base64
import json
from collections.abc import Iterator
from itertools import chain

import orjson

from boundedrun.api.batch import BatchItem, BoundedBatch, ItemSource
from boundedrun.api.fields import Json
from boundedrun.api.reasons import BatchReason
from boundedrun.core import tasks
from boundedrun.core.batch import item_list
from boundedrun.core.batch.lifecycle import Obstacle
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import CONFIG_MAPS, JSON

_METADATA_ONLY = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class ItemList:
    """ConfigMaps are polled, since a watch would need the right to list those of every namespace."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._generation: int | None = None
        self._versions: dict[str, str | None] = {}
        """Of the ConfigMaps that can change. None for one that is missing."""

    @property
    def can_change(self) -> bool:
        return bool(self._versions)

    def is_for(self, batch: BoundedBatch) -> bool:
        return self._generation == batch.metadata.generation

    async def has_changed(self, namespace: str) -> bool:
        for name, version in self._versions.items():
            if await self._version(namespace, name) != version:
                return True
        return False

    async def read(self, batch: BoundedBatch, inline: list[Json]) -> list[BatchItem] | Obstacle:
        namespace, sources = batch.metadata.namespace, batch.spec.items_from
        maps = {source.name: await self._kube.get(CONFIG_MAPS, namespace, source.name) for source in sources}
        self._generation = batch.metadata.generation
        self._versions = {
            name: raw["metadata"]["resourceVersion"] if raw else None
            for name, raw in maps.items()
            if not (raw and raw.get("immutable"))
        }
        if missing := next((name for name, raw in maps.items() if raw is None), None):
            return Obstacle(BatchReason.ITEMS_UNREADABLE, f'no ConfigMap "{missing}"', may_pass=True)

        def parse() -> list[BatchItem]:
            listed = ("spec.items", [BatchItem.model_validate(item) for item in inline])
            files = (file for source in sources for file in _files(source, maps[source.name] or {}))
            return item_list.joined(batch.spec.run.goal, chain([listed], files))

        try:
            items = await asyncio.to_thread(parse)  # A megabyte of YAML takes a second.
        except tasks.InvalidTasks as error:
            return Obstacle(BatchReason.ITEMS_INVALID, str(error))
        return items or Obstacle(BatchReason.ITEMS_UNREADABLE, "there are no items yet", may_pass=True)

    async def _version(self, namespace: str, name: str) -> str | None:
        with ignoring(404):
            answer = await self._kube.send("GET", CONFIG_MAPS.path(namespace, name), accept=_METADATA_ONLY)
            return str(orjson.loads(answer)["metadata"]["resourceVersion"])
        return None


def _files(source: ItemSource, raw: Json) -> Iterator[tuple[str, list[BatchItem]]]:
    """kubectl stores a file that is not UTF-8, such as Excel's "Unicode text", as binary data."""
    texts, blobs = raw.get("data", {}), raw.get("binaryData", {})
    for key in [source.key] if source.key else sorted([*texts, *blobs]):
        file = f"{source.name}/{key}"
        if key not in texts and key not in blobs:
            raise tasks.InvalidTasks(f'ConfigMap "{source.name}" has no key "{key}"')
        data = base64.b64decode(blobs[key]) if key in blobs else texts[key].encode()
        try:
            yield file, tasks.parse(file, data.decode(json.detect_encoding(data))).items
        except UnicodeDecodeError:
            raise tasks.InvalidTasks(f"{file}: this is not UTF-8 text. Save the file as UTF-8") from None
