"""Keeps the history's copy of each run up to date: at once if its state changes, else twice a minute."""

import asyncio
import logging
import time

from pydantic import ValidationError

from boundedrun.api.fields import Json, Metadata, parse_time
from boundedrun.api.records import CensusRecord, RunRecord, RunRef
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import RUNS
from boundedrun.runtime.record_buffer import RecordBuffer
from boundedrun.runtime.tasks import nap

log = logging.getLogger(__name__)

_SPEND_SECONDS = 30
_RELIST_SECONDS = 5
_CLOCK_SKEW_SECONDS = 60
_METADATA = ("name", "namespace", "uid", "generation", "creationTimestamp", "labels", "ownerReferences")


class RunRecorder:
    def __init__(self, kube: Kube, buffer: RecordBuffer) -> None:
        self._kube, self._buffer = kube, buffer
        self._states: dict[str, int] = {}
        """A hash of the state that was last sent, for each run that is active."""
        self._held: dict[str, RunRecord] = {}
        """Records in which only the spend or the progress has changed."""
        self._must_relist = asyncio.Event()
        self._must_relist.set()
        buffer.on_loss = self.relist

    def relist(self) -> None:
        self._must_relist.set()

    def see(self, raw: Json, kind: str | None) -> None:
        if kind is None:  # A listing comes all at once, so we make our own, at the pace of the service.
            self.relist()
            return
        gone = kind == "DELETED"
        if (record := snapshot(raw, time.time(), gone=gone)) is None:
            return
        uid, state = record.run.uid, hash(repr(_state(record.manifest)))
        is_active = not gone and _is_active(record.manifest["status"])
        if is_active and self._states.get(uid) == state:
            self._held[uid] = record
            return
        self._held.pop(uid, None)
        self._states.pop(uid, None)
        if is_active:
            self._states[uid] = state
        self._send(record)

    async def run(self) -> None:
        await asyncio.gather(self._buffer.run(), self._send_spend(), self._relist_when_asked())

    async def flush(self) -> None:
        self._send_held()
        await self._buffer.flush()

    def _send(self, record: RunRecord) -> None:
        if not self._buffer.add(record):
            self.relist()

    def _send_held(self) -> None:
        while self._held:
            self._send(self._held.popitem()[1])

    async def _send_spend(self) -> None:
        while True:
            await asyncio.sleep(_SPEND_SECONDS)
            self._send_held()

    async def _relist_when_asked(self) -> None:
        """Makes up for all that was missed, except the last state of a run that has been deleted since."""
        while True:
            await nap(self._must_relist, None)
            await self._buffer.room()
            began, uids = time.time(), []
            try:
                async for page in self._kube.pages(RUNS, None):
                    for raw in page["items"]:
                        uids.append(raw["metadata"]["uid"])
                        await self._buffer.room()
                        if record := snapshot(raw, began, gone=False):
                            self._send(record)
                self._buffer.add(CensusRecord(began - _CLOCK_SKEW_SECONDS, uids))
            except ApiError as error:
                log.warning("could not list the runs for the history: %s", error)
                self.relist()
            await asyncio.sleep(_RELIST_SECONDS)


def snapshot(raw: Json, now: float, *, gone: bool) -> RunRecord | None:
    """It leaves out the pod template, which may hold secrets, and the agent's own saved state."""
    status = {key: value for key, value in raw.get("status", {}).items() if key != "verifyPod"}
    if checkpoint := status.get("checkpoint"):
        status["checkpoint"] = {key: value for key, value in checkpoint.items() if key != "state"}
    spec = raw["spec"] | ({"template": {"spec": {"containers": []}}} if "template" in raw["spec"] else {})
    metadata = {key: raw["metadata"][key] for key in _METADATA if key in raw["metadata"]}
    try:
        run = RunRef.of(Metadata.model_validate(metadata))
    except ValidationError:
        return None
    manifest = {"apiVersion": RUNS.api_version, "kind": "BoundedRun", "metadata": metadata}
    manifest |= {"spec": spec, "status": status}
    version = int(raw["metadata"]["resourceVersion"])
    return RunRecord(run, version, _active_at(status, run, now), manifest, now if gone else None)


def _is_active(status: Json) -> bool:
    has_open_start = "start" in status and "outcome" not in status["start"]
    return has_open_start or bool(status.get("ledger", {}).get("grants"))


def _active_at(status: Json, run: RunRef, now: float) -> float:
    """Spend that no call accounts for is dated by this, so an old run's must not land on today."""
    if _is_active(status):
        return now
    return max([run.created_at, *(parse_time(past["endedAt"]) for past in status.get("history", []))])


def _state(manifest: Json) -> tuple[object, ...]:
    status = manifest["status"]
    keys = ("phase", "reason", "observedGeneration", "history")
    return manifest["metadata"], status.get("ledger", {}).get("unconfirmed"), *map(status.get, keys)
