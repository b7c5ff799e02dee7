"""All that the operator does for the history."""

import asyncio

from prometheus_client import CollectorRegistry

from boundedrun.controller.recording.log_tails import LogTails
from boundedrun.controller.recording.runs import RunRecorder
from boundedrun.kube.client import Kube
from boundedrun.runtime.record_buffer import BufferMetrics, RecordBuffer
from boundedrun.runtime.tasks import Tasks


class Recorder:
    def __init__(self, kube: Kube, registry: CollectorRegistry, tasks: Tasks) -> None:
        metrics = BufferMetrics(registry)
        self.runs = RunRecorder(kube, RecordBuffer(kube, "runs", metrics))
        self.logs = LogTails(kube, RecordBuffer(kube, "logs", metrics), tasks)

    async def run(self) -> None:
        await asyncio.gather(self.runs.run(), self.logs.run())

    async def flush(self) -> None:
        await asyncio.gather(self.runs.flush(), self.logs.flush())
