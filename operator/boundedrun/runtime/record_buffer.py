"""Records on their way to the history service. Adding one never waits, and never fails its caller.

Records go in numbered batches, one at a time. A batch is sent unchanged until it is acknowledged, and the
service applies each number once, so a lost reply or a restart of the service duplicates nothing.
"""

import asyncio
import logging
import random
import secrets
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import orjson
from prometheus_client import CollectorRegistry, Counter, Gauge

from boundedrun.api.records import Record
from boundedrun.core.backoff import Backoff
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import HISTORY_RECORDS
from boundedrun.runtime.tasks import nap

log = logging.getLogger(__name__)

CAPACITY = 16 * 2**20
"""In bytes, after compression."""
_BATCH_BYTES = 256 * 1024
_GATHER_SECONDS = 2
_FAREWELL_SECONDS = 2
_RETRY = Backoff(first=0.5, longest=5)
_NEVER_ACCEPTED = (400, 413)


class _Batch(NamedTuple):
    size: int
    compressed: bytes


class BufferMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.dropped = Counter(
            "boundedrun_history_dropped_records",
            "Records that will never reach the history service.",
            ["kind"],
            registry=registry,
        )
        self.waiting = Gauge(
            "boundedrun_history_waiting_records",
            "Records that wait for the history service.",
            ["kind"],
            registry=registry,
        )
        self.failing = Gauge(
            "boundedrun_history_failing",
            "1 while the history service does not take records.",
            ["kind"],
            registry=registry,
        )


class RecordBuffer:
    def __init__(self, kube: Kube, kind: str, metrics: BufferMetrics, capacity: int = CAPACITY) -> None:
        self.on_loss: Callable[[], None] = lambda: None
        """Called when the service turns out to lack records that were accepted here."""
        self._kube, self._kind, self._capacity = kube, kind, capacity
        self._sender, self._sequence = secrets.token_hex(12), 1
        self._open, self._open_size = bytearray(), 0
        self._batches: deque[_Batch] = deque()
        self._held_bytes = self._failures = 0
        self._wake = asyncio.Event()
        self._dropped = metrics.dropped.labels(kind)
        metrics.waiting.labels(kind).set_function(lambda: self.waiting)
        metrics.failing.labels(kind).set_function(lambda: self._failures > 0)

    @property
    def waiting(self) -> int:
        return self._open_size + sum(batch.size for batch in self._batches)

    @property
    def is_backed_up(self) -> bool:
        return self._failures > 0 or self._held_bytes > self._capacity // 2

    def add(self, record: Record) -> bool:
        """False if there is no room. The newest record is the one to go, so what was accepted stays whole."""
        if self._held_bytes < self._capacity:
            with suppress(orjson.JSONEncodeError):  # a provider can report a count of any size
                self._open += orjson.dumps(record)
                self._open += b","
                self._open_size += 1
                if len(self._open) >= _BATCH_BYTES:
                    self._close_batch()
                return True
        self._dropped.inc()
        return False

    async def room(self) -> None:
        """For work that can wait. It leaves the room to the records that cannot."""
        while self.is_backed_up:
            await asyncio.sleep(_GATHER_SECONDS)

    async def run(self) -> None:
        while True:
            if self._failures:
                await asyncio.sleep(_RETRY.after(self._failures, random.random()))
            elif not self._batches:
                await nap(self._wake, _GATHER_SECONDS)
            await self._send_oldest()

    async def flush(self) -> None:
        """A last try as the process ends, once `run` has been cancelled."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                while self.waiting and await self._send_oldest():
                    pass
        if self.waiting:
            log.warning("%d records of %s did not reach the history service", self.waiting, self._kind)

    def _close_batch(self) -> None:
        batch = _Batch(self._open_size, zlib.compress(self._open, 1))
        self._open, self._open_size = bytearray(), 0
        self._batches.append(batch)
        self._held_bytes += len(batch.compressed)
        self._wake.set()

    async def _send_oldest(self) -> bool:
        if not self._batches:
            if not self._open_size:
                return True
            self._close_batch()
            self._wake.clear()
        batch = self._batches[0]
        records = orjson.Fragment(b"[%b]" % zlib.decompress(batch.compressed)[:-1])
        body = {"sender": self._sender, "sequence": self._sequence, "records": records}
        try:
            is_whole = b'"whole":true' in await self._kube.send("POST", HISTORY_RECORDS.path(), body)
        except ApiError as error:
            if error.status not in _NEVER_ACCEPTED:
                if not self._failures:
                    log.warning("records of %s wait for the history service: %s", self._kind, error)
                self._failures += 1
                return False
            log.error("the history service refused %d records of %s: %s", batch.size, self._kind, error)
            self._dropped.inc(batch.size)
            is_whole = False
        self._batches.popleft()
        self._held_bytes -= len(batch.compressed)
        self._sequence, self._failures = self._sequence + 1, 0
        if not is_whole:
            self.on_loss()
        return True
