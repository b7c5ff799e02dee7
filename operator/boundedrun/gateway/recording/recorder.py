"""Turns calls and refusals into records. It only appends to a buffer, so no call waits for it."""

import asyncio
import time

from prometheus_client import CollectorRegistry

from boundedrun.api.records import CallRecord, RunRef
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.recording.exchanges import Exchange, Transcripts
from boundedrun.gateway.result import CallResult
from boundedrun.kube.client import Kube
from boundedrun.providers.request import Request
from boundedrun.runtime.record_buffer import BufferMetrics, RecordBuffer

_REFUSALS_APART = 10
"""For each run and reason in a second. An agent that retries in a tight loop would fill the database."""
_MOST_TOOLS, _LONGEST_NAME = 16, 64


class Recorder:
    def __init__(self, kube: Kube, registry: CollectorRegistry, capacity: int) -> None:
        metrics = BufferMetrics(registry)
        # They are apart, so that no amount of content can cost the record of a call.
        self._calls, self._content = (
            RecordBuffer(kube, "calls", metrics, capacity // 2),
            RecordBuffer(kube, "content", metrics, capacity // 2),
        )
        self._transcripts = Transcripts(self._content)
        self._refusals: dict[tuple[str, int, str], int] = {}
        self._bursts: dict[tuple[str, int, str], CallRecord] = {}

    async def run(self) -> None:
        await asyncio.gather(self._calls.run(), self._content.run(), self._end_bursts_each_second())

    async def flush(self) -> None:
        self._end_bursts()
        await asyncio.gather(self._calls.flush(), self._content.flush())

    def note_prompt(self, caller: Caller, request: Request) -> Exchange | None:
        """None unless the run asks for its content to be kept."""
        if caller.run.spec.record != "Content":
            return None
        return self._transcripts.begin(
            RunRef.of(caller.run.metadata), caller.state.number, caller.role, request
        )

    def note_call(self, caller: Caller, result: CallResult, now: float) -> None:
        rung, charge, cache = result.rung, result.charge, result.cache
        if caller.exchange:
            caller.exchange.model = rung.label
        record = CallRecord(
            run=RunRef.of(result.run),
            start=result.start,
            at=result.began_at,
            role=rung.role,
            outcome=result.outcome,
            seconds=now - result.began_at,
            provider=rung.endpoint.name,
            model=rung.model,
            billed_calls=charge.calls,
            input_tokens=charge.tokens - result.output_tokens,
            cached_tokens=cache.read_tokens,
            output_tokens=result.output_tokens,
            input_bound=result.input_bound,
            pico=charge.pico,
            cached_pico=cache.read_pico,
            saved_pico=cache.saved_pico,
            confirmed=not result.estimated,
            tools=caller.tools and [name[:_LONGEST_NAME] for name in caller.tools[:_MOST_TOOLS]],
            missed_cache=bool(result.missed_cache),
            repeat=result.is_repeat,
        )
        self._calls.add(record)

    def note_refusal(self, caller: Caller, reason: str, began_at: float) -> None:
        key = (caller.run.metadata.uid, caller.state.number, reason)
        if burst := self._bursts.get(key):
            burst.times += 1
            return
        run, seconds = RunRef.of(caller.run.metadata), time.time() - began_at
        record = CallRecord(run, caller.state.number, began_at, caller.role, reason, seconds, refused=True)
        self._refusals[key] = self._refusals.get(key, 0) + 1
        if self._refusals[key] <= _REFUSALS_APART:
            self._calls.add(record)
        else:
            self._bursts[key] = record

    async def _end_bursts_each_second(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._end_bursts()

    def _end_bursts(self) -> None:
        for burst in self._bursts.values():
            self._calls.add(burst)
        self._refusals, self._bursts = {}, {}
