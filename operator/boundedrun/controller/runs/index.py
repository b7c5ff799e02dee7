"""The runs that the operator is working on, as kopf reports them."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from math import inf

from pydantic import ValidationError

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.controller.metrics import Metrics
from boundedrun.controller.runs.children import Families
from boundedrun.controller.runs.grant_index import GrantIndex
from boundedrun.controller.runs.reconciler import RunReconciler
from boundedrun.controller.workqueue import Item, WorkQueue
from boundedrun.core.accounts import owners
from boundedrun.core.run import phases, spend_only

log = logging.getLogger(__name__)


class RunIndex:
    def __init__(
        self,
        queue: WorkQueue,
        metrics: Metrics,
        books: Bookkeeper,
        families: Families,
        new: Callable[[Json], RunReconciler],
    ) -> None:
        self.on_waiting: Callable[[BoundedRun], None] = lambda _: None
        self.on_event: Callable[[Json, str | None], None] = lambda raw, kind: None
        """Told of each event of the watch. Its kind is None while kopf is listing."""
        self._queue, self._metrics, self._books, self._new = queue, metrics, books, new
        self._families = families
        self._reconcilers: dict[str, RunReconciler] = {}
        self._fingerprints: dict[str, int] = {}
        self.waiting: dict[str, BoundedRun] = {}
        """The runs that wait for a ladder, or for room to extend."""
        self.grants = GrantIndex()

    def __contains__(self, uid: str) -> bool:
        return uid in self._reconcilers

    def __iter__(self) -> Iterator[BoundedRun]:
        """Every run but those that have succeeded and need nothing more."""
        return (reconciler.run for reconciler in self._reconcilers.values())

    def see(self, raw: Json, gone: bool) -> None:
        meta, uid = raw["metadata"], raw["metadata"]["uid"]
        name = f"BoundedRun {meta['namespace']}/{meta['name']}"
        reconciler = self._reconcilers[uid] = self._reconcilers.get(uid) or self._new(raw)
        reconciler.see(raw)
        try:
            self._metrics.see(reconciler.run)
        except ValidationError:
            log.exception("%s cannot be read, and is left alone", name)
            self.forget(uid)
            return
        self._books.see(reconciler.document)
        self._families.see(reconciler.run)
        self._file(reconciler.run)
        if not self._is_only_spend(raw, reconciler.run):
            self._queue.add(uid, Item(name, partial(self._pass, uid, reconciler), reconciler.priority))
        if gone:
            self._families.see_deleted(reconciler.run)
            self._books.forget(uid, is_deleted=True)
            self.forget(uid)
        elif reconciler.run.status.waiting_since:
            self.on_waiting(reconciler.run)

    def forget(self, uid: str) -> None:
        self._retire(uid)
        self._metrics.forget(uid)

    def _file(self, run: BoundedRun) -> None:
        """Keeps the lists that the loops read, so that they cost nothing for a run that needs nothing."""
        uid, status = run.metadata.uid, run.status
        self.grants.see(uid, status.ledger.grants)
        if (
            status.waiting_since
            or (status.over_quota and not status.queued_since)
            or phases.awaits_admission(run)
        ):
            self.waiting[uid] = run
        else:
            self.waiting.pop(uid, None)

    def _is_only_spend(self, raw: Json, run: BoundedRun) -> bool:
        uid = run.metadata.uid
        before, self._fingerprints[uid] = self._fingerprints.get(uid), spend_only.fingerprint(raw)
        return before == self._fingerprints[uid] and spend_only.is_far_from_its_limits(run, time.time())

    def _retire(self, uid: str) -> None:
        self._fingerprints.pop(uid, None)
        self.waiting.pop(uid, None)
        self.grants.see(uid, [])
        if reconciler := self._reconcilers.pop(uid, None):
            self._families.forget(reconciler.document.raw)
        self._books.forget(uid)
        self._queue.remove(uid)

    async def _pass(self, uid: str, reconciler: RunReconciler) -> float:
        with self._metrics.pass_seconds.time():
            alarm = await reconciler.reconcile()
        is_done = alarm == inf and owners.has_finished(reconciler.run)
        if is_done and not self._queue.is_due(uid):
            self._retire(uid)
        return alarm
