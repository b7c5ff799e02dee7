"""A batch's status, which its own passes and its items' bookings both write."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

import orjson

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.core.batch import members, totals
from boundedrun.core.batch.roster import Roster
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Document, Status
from boundedrun.kube.informer import key_of
from boundedrun.kube.resources import BATCHES, METADATA_ONLY


class BatchDocument(Status[BoundedBatch]):
    """`value` leaves out `spec.items`, and so does each write, since there may be thousands of them."""

    def __init__(self, kube: Kube, raw: Json, roster: Roster, runs: Mapping[str, Document[Any]]) -> None:
        super().__init__(kube, BATCHES, raw, BoundedBatch)
        self.written_at = 0.0
        self._roster, self._runs = roster, runs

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
        self._note_closed_bookings(draft)
        totals.set_clock(draft, runs=draft.status.running_since is not None, now=now)
        totals.restate(draft, self._roster, now)
        return self._without_items() | {"status": draft.status.to_json()}

    async def _store(self, body: Json) -> Json:
        """The write succeeds only if the spec is still the one in hand, so it need not be sent back."""
        spec, url = self.raw["spec"], f"{BATCHES.path(*key_of(body))}/status"
        answer = orjson.loads(await self._kube.send("PUT", url, body, accept=METADATA_ONLY))
        return body | {"metadata": answer["metadata"], "spec": spec}

    def _note_closed_bookings(self, draft: BoundedBatch) -> None:
        """A run may be deleted as soon as its booking is closed, so that same write must record its success.

        Our own watch may not have brought the success yet, but the run's pass that closes the booking has it.
        """
        for uid in self.value.status.account.bookings.keys() - draft.status.account.bookings.keys():
            if (run := self._runs.get(uid)) and members.place_of(run.raw)[1]:
                self._roster.see(members.read(run.raw))
            if member := self._roster.by_uid.get(uid):
                draft.status.turns.succeeded += member.has_succeeded  # The roster may not be loaded yet.

    def _without_items(self) -> Json:
        return self.raw | {"spec": self.raw["spec"] | {"items": []}}
