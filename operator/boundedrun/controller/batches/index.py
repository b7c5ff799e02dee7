"""The batches and their items' runs, as the watches report them.

These are watched outside kopf, which cannot say when its first listing is whole. A batch that had seen only
some of its runs would take the others for deleted.
"""

import logging
from collections.abc import Iterator
from functools import partial

from pydantic import ValidationError

from boundedrun.api.batch import BATCH_UID, ITEM, BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.controller.batches.reconciler import BatchReconciler
from boundedrun.controller.expiry import Expiry
from boundedrun.controller.notifications.outbox import Outbox
from boundedrun.controller.workqueue import Item, WorkQueue
from boundedrun.core.batch import members
from boundedrun.core.batch.roster import Roster
from boundedrun.kube.client import Kube
from boundedrun.kube.informer import Informer
from boundedrun.kube.resources import BATCHES, RUNS

log = logging.getLogger(__name__)


class BatchIndex:
    def __init__(
        self, kube: Kube, queue: WorkQueue, books: Bookkeeper, outbox: Outbox, expiry: Expiry
    ) -> None:
        self._queue, self._books = queue, books
        self._new = partial(BatchReconciler, kube, books, outbox, expiry)
        self._reconcilers: dict[str, BatchReconciler] = {}
        self._rosters: dict[tuple[str, str], Roster] = {}
        self.informers = [
            Informer(kube, BATCHES, self._see_batch, slim=_identity),
            Informer(kube, RUNS, self._see_run, selector=f"{BATCH_UID},{ITEM}", slim=_identity),
        ]

    def __iter__(self) -> Iterator[BoundedBatch]:
        return (reconciler.batch for reconciler in self._reconcilers.values())

    def _see_batch(self, raw: Json, gone: bool) -> None:
        meta, uid = raw["metadata"], raw["metadata"]["uid"]
        name, is_whole = f"BoundedBatch {meta['namespace']}/{meta['name']}", "spec" in raw
        try:
            if is_whole:
                roster = self._rosters.setdefault((meta["namespace"], uid), Roster())
                reconciler = self._reconcilers[uid] = self._reconcilers.get(uid) or self._new(roster, raw)
                reconciler.document.offer(raw)
                self._books.see(reconciler.document)
                self._queue.add(uid, Item(name, reconciler.reconcile))
            if not gone:
                return
        except ValidationError:
            log.exception("%s cannot be read, and is left alone", name)
        self._reconcilers.pop(uid, None)
        self._queue.remove(uid)
        self._books.forget(uid, is_deleted=gone and is_whole)
        self._drop_if_unused(meta["namespace"], uid)

    def _see_run(self, raw: Json, gone: bool) -> None:
        meta = raw["metadata"]
        uid = meta["labels"].get(BATCH_UID, "")
        roster = self._rosters.setdefault((meta["namespace"], uid), Roster())
        try:
            if "spec" in raw and members.place_of(raw) == (uid, meta["labels"][ITEM]):
                roster.see(members.read(raw))
        except ValidationError:
            log.exception("BoundedRun %s/%s cannot be read", meta["namespace"], meta["name"])
        if gone:
            roster.see_deleted(meta["uid"])
        self._drop_if_unused(meta["namespace"], uid)
        self._queue.wake(uid)

    def _drop_if_unused(self, namespace: str, uid: str) -> None:
        roster = self._rosters.get((namespace, uid))
        if roster and not roster.members and uid not in self._reconcilers:
            del self._rosters[namespace, uid]


def _identity(raw: Json) -> Json:
    """Enough to report an object as gone, if a new listing misses it."""
    meta = raw["metadata"]
    labels = {BATCH_UID: meta.get("labels", {}).get(BATCH_UID)}
    return {"metadata": {key: meta[key] for key in ("namespace", "name", "uid")} | {"labels": labels}}
