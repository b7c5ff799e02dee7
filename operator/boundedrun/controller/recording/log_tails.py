"""Saves the end of each pod's log while it can still be read."""

import asyncio
import logging
import time
from typing import NamedTuple

from boundedrun.api.fields import Json
from boundedrun.api.records import LogRecord
from boundedrun.controller.jobs import labels, pod_status
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import PODS
from boundedrun.runtime.record_buffer import RecordBuffer
from boundedrun.runtime.tasks import Tasks

log = logging.getLogger(__name__)

TAIL_LINES, TAIL_BYTES = 2000, 256 * 1024
_RUNNING_SECONDS = 300
"""How often a running pod's log is saved, in case its node dies."""
_CATCH_UP_SECONDS = 3600
"""A new operator takes it that the logs of pods which ended before this have been saved."""
_READERS = 4
_TRIES_AFTER_SECONDS = (0, 2, 10, 60)
"""Nothing else will read the log of a pod that has ended, so a busy kubelet gets several tries."""


class _Source(NamedTuple):
    namespace: str
    pod: str
    container: str
    uid: str
    start: int
    part: str


class LogTails:
    def __init__(self, kube: Kube, buffer: RecordBuffer, tasks: Tasks) -> None:
        self._kube, self._buffer, self._tasks = kube, buffer, tasks
        self._running: dict[str, _Source] = {}
        self._ending: dict[str, str] = {}
        """How each pod that has ended, or is being deleted, was last seen."""
        self._readers = asyncio.Semaphore(_READERS)

    def see(self, raw: Json, gone: bool) -> None:
        key = raw["metadata"]["uid"]
        self._running.pop(key, None)
        if gone:
            self._ending.pop(key, None)
            return
        pod = pod_status.slim_pod(raw)
        if (source := _source(pod)) is None:
            return
        has_ended = "exitCode" in pod["states"][source.container]
        if not has_ended and not raw["metadata"].get("deletionTimestamp"):
            self._running[key] = source
        elif self._ending.get(key) != (state := "ended" if has_ended else "deleted"):
            self._ending[key] = state
            if not has_ended:  # The pod goes as soon as its container ends, so it is followed to the end.
                self._tasks.spawn(self._follow(source))
            elif (
                time.time() - pod["states"][source.container].get("finishedAt", time.time())
                < _CATCH_UP_SECONDS
            ):
                self._tasks.spawn(self._save_ended(source))

    async def run(self) -> None:
        await asyncio.gather(self._buffer.run(), self._save_running())

    async def flush(self) -> None:
        await self._buffer.flush()

    async def _save_running(self) -> None:
        while True:
            await asyncio.sleep(_RUNNING_SECONDS)
            for key in list(self._running):
                # While the service is away, these would take the room of the logs that are final.
                if (source := self._running.get(key)) and not self._buffer.is_backed_up:
                    await self._save_in_turn(source)

    async def _follow(self, source: _Source) -> None:
        await self._save(source, follow=True)

    async def _save_ended(self, source: _Source) -> None:
        for seconds in _TRIES_AFTER_SECONDS:
            await asyncio.sleep(seconds)
            if await self._save_in_turn(source):
                return
        log.warning("the log of %s/%s could not be read for the history", source.namespace, source.pod)

    async def _save_in_turn(self, source: _Source) -> bool:
        async with self._readers:
            return await self._save(source, follow=False)

    async def _save(self, source: _Source, *, follow: bool) -> bool:
        """False if another try might do better."""
        query = {"container": source.container, "tailLines": str(TAIL_LINES), "follow": str(follow).lower()}
        tail, at = bytearray(), time.time()
        try:
            async for piece in self._kube.stream(f"{PODS.path(source.namespace, source.pod)}/log", **query):
                tail += piece
                del tail[:-TAIL_BYTES]
        except ApiError as error:
            log.debug("the log of %s/%s could not be read: %s", source.namespace, source.pod, error)
            if not (follow and tail):
                return not error.transient
        text = tail.decode(errors="replace")
        if text.startswith("unable to retrieve container logs for "):  # The kubelet says this under a 200.
            return True
        at = time.time() if follow else at
        self._buffer.add(LogRecord(source.namespace, source.uid, source.start, source.part, at, text))
        return True


def _source(pod: Json) -> _Source | None:
    """None until the container that matters has begun."""
    meta, container = pod["metadata"], pod_status.deciding_container(pod)
    state, marks = pod["states"].get(container, {}), meta["labels"]
    start, part = marks.get(labels.START) or "", marks.get(labels.PART)
    if (
        not (state.get("running") or "exitCode" in state)
        or not start.isdecimal()
        or part not in ("agent", "verify")
    ):
        return None
    return _Source(meta["namespace"], meta["name"], container, marks[labels.RUN_UID], int(start), part)
