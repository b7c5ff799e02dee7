"""The lines of all accounts. Only the first in a line is ever woken."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from boundedrun.api.account import Parent
from boundedrun.api.fields import Json, parse_time
from boundedrun.controller.accounts.holders import KINDS
from boundedrun.core.accounts.booking import Holder
from boundedrun.core.accounts.line import Line, Place
from boundedrun.kube.client import Kube


class Key(NamedTuple):
    namespace: str
    parent: str = ""
    """The UID of a batch or a parent run. Empty for a quota."""
    ladder: str = ""
    """Set where each ladder's own quota is all that applies, since those do not compete."""


class Lines:
    """They are kept in memory, and rebuilt from their holders' status after a restart."""

    def __init__(self, kube: Kube, key_for: Callable[[Holder], Key]) -> None:
        self._kube, self._key_for = kube, key_for
        self._lines: dict[Key, Line] = {}
        self._waiting: dict[str, tuple[Key, Holder]] = {}
        self._restored: set[str] = set()
        self._restoring = asyncio.Lock()
        self._began_at = time.time()

    def occupied(self) -> list[Key]:
        return list(self._lines)

    def first(self, key: Key) -> Holder | None:
        place = self._lines[key].first if key in self._lines else None
        return self._waiting[place.uid][1] if place else None

    def waiting_for_quota(self, namespace: str) -> int:
        return sum(
            len(line) for key, line in self._lines.items() if key.namespace == namespace and not key.parent
        )

    def is_next(self, holder: Holder, now: float) -> bool:
        line = self._lines.get(self._key_for(holder))
        return line is None or line.is_next(Place(holder.created_at, now, holder.name, holder.uid))

    def join(self, holder: Holder, since: float) -> Key:
        key = self._key_for(holder)
        self._lines.setdefault(key, Line()).join(Place(holder.created_at, since, holder.name, holder.uid))
        self._waiting[holder.uid] = key, holder
        return key

    def key_of(self, uid: str) -> Key | None:
        return self._waiting[uid][0] if uid in self._waiting else None

    def leave(self, uid: str) -> Key | None:
        if (key := self.key_of(uid)) is None:
            return None
        del self._waiting[uid]
        self._lines[key].leave(uid)
        if not self._lines[key]:
            del self._lines[key]
        return key

    async def restore(self, namespace: str) -> None:
        """Passes come in no order after a restart, so the first must not go ahead of those that waited."""
        if namespace in self._restored:
            return
        async with self._restoring:
            for kind, (resource, _) in KINDS.items() if namespace not in self._restored else ():
                async for page in self._kube.pages(resource, namespace):
                    for holder, since in self._waiting_in(kind, page["items"]):
                        self.join(holder, since)
            self._restored.add(namespace)

    def _waiting_in(self, kind: str, objects: list[Json]) -> Iterator[tuple[Holder, float]]:
        """Those made while no operator ran take their places too. Each leaves if its pass finds it should."""
        for raw in objects:
            meta, status, spec = raw["metadata"], raw["status"], raw["spec"].get("run", raw["spec"])
            created_at = parse_time(meta["creationTimestamp"])
            is_unseen = status["observedGeneration"] < 0 and created_at + 1 < self._began_at
            if (status.get("phase"), status.get("reason")) == ("Pending", "Queued") or is_unseen:
                parent = Parent.model_validate(spec["parent"]) if "parent" in spec else None
                names = kind, meta["namespace"], meta["name"], meta["uid"]
                since = status.get("queuedSince") or status.get("waitingSince")
                yield (
                    Holder(*names, created_at, spec["ladder"], parent),
                    parse_time(since) if since else self._began_at,
                )
