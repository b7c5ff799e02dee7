"""Reads a batch's items from its spec and its ConfigMaps."""

import asyncio

import orjson

from boundedrun.api.batch import BatchItem, BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.api.reasons import BatchReason
from boundedrun.core import tasks
from boundedrun.core.batch import item_list
from boundedrun.core.batch.lifecycle import Obstacle
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import CONFIG_MAPS, METADATA_ONLY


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
        found = {name: raw for name, raw in maps.items() if raw}
        if missing := next((name for name in maps if name not in found), None):
            return Obstacle(BatchReason.ITEMS_UNREADABLE, f'no ConfigMap "{missing}"', may_pass=True)
        try:
            # A megabyte of YAML takes a second to read, so this is kept off the event loop.
            items = await asyncio.to_thread(item_list.read, batch.spec, inline, found)
        except tasks.InvalidTasks as error:
            return Obstacle(BatchReason.ITEMS_INVALID, str(error))
        return items or Obstacle(BatchReason.ITEMS_UNREADABLE, "there are no items yet", may_pass=True)

    async def _version(self, namespace: str, name: str) -> str | None:
        with ignoring(404):
            answer = await self._kube.send("GET", CONFIG_MAPS.path(namespace, name), accept=METADATA_ONLY)
            return str(orjson.loads(answer)["metadata"]["resourceVersion"])
        return None
