"""A batch's status, which its own passes and its items' bookings both write."""

import asyncio
import time

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.core.batch import totals
from boundedrun.core.batch.roster import Roster
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Status
from boundedrun.kube.resources import BATCHES


class BatchDocument(Status[BoundedBatch]):
    """`value` leaves out `spec.items`, and so does each write, since there may be thousands of them."""

    def __init__(self, kube: Kube, raw: Json, roster: Roster) -> None:
        super().__init__(kube, BATCHES, raw, BoundedBatch)
        self.written_at = 0.0
        self._roster = roster

    @property
    def no_writes(self) -> asyncio.Lock:
        """Held while an item's run is made, so that the write which books its budget records its turn."""
        return self._lock

    def _parse(self) -> BoundedBatch:
        return BoundedBatch.model_validate(self._without_items())

    def _render(self, draft: BoundedBatch) -> Json | None:
        if draft.status.to_json() == self.raw.get("status"):
            return None
        self.written_at = now = time.time()
        totals.set_clock(draft, runs=draft.status.running_since is not None, now=now)
        totals.restate(draft, self._roster, now)
        return self._without_items() | {"status": draft.status.to_json()}

    def _without_items(self) -> Json:
        return self.raw | {"spec": self.raw["spec"] | {"items": []}}
