"""Sends one model call, and carries its answer toward the client while metering it."""

import asyncio
import time
from contextlib import suppress

import aiohttp

from boundedrun.core.budget.amount import Amount
from boundedrun.gateway.call.chunks import Chunks
from boundedrun.gateway.call.delivery import Delivery
from boundedrun.gateway.call.dispatch import Dispatch, transport_failure
from boundedrun.providers.backends.failures import RAN_INTO_CAP, Failure, classify
from boundedrun.providers.call import Call

_LARGEST_ERROR = 1024 * 1024
_HOLD_BACK_BYTES = 1024 * 1024


class Relay:
    """It never sends the end of an answer: the call is settled before the client can know that it is over."""

    def __init__(
        self, dispatch: Dispatch, call: Call, delivery: Delivery, *, on_new_connection: bool
    ) -> None:
        self.rest = b""
        """What is still to be sent: the end of a stream, a whole answer, or the provider's rejection."""
        self._dispatch, self._result, self._call, self._delivery = dispatch, dispatch.result, call, delivery
        self._on_new_connection = on_new_connection
        self._reader = call.reader()

    @property
    def is_cut(self) -> bool:
        """Whether the answer ran into its cap."""
        failure = self._result.failure
        return failure.reason == RAN_INTO_CAP if failure else self._reader.ran_into(self._dispatch.hold.cap)

    async def exchange(self) -> None:
        dispatch, call, result = self._dispatch, self._call, self._result
        endpoint = result.rung.endpoint
        async with await dispatch.send(
            "POST",
            call.url,
            call.headers,
            call.encode(dispatch.hold.cap),
            on_new_connection=self._on_new_connection,
        ) as upstream:
            if upstream.status >= 300:
                self.rest, now = await dispatch.read(upstream, _LARGEST_ERROR), time.time()
                failure = classify(endpoint, upstream.status, upstream.headers, self.rest, now)
                result.fail(failure, now, call.input_charge)
            elif self._delivery.is_stream:
                with Chunks(upstream, result.rung.timeout, dispatch.gathering) as chunks:
                    # In a task of its own, a chunk does not wake every coroutine above this one.
                    await asyncio.create_task(self._stream(upstream, chunks))
            else:
                self.rest = self._reader.whole(await dispatch.read(upstream))
                self._conclude(upstream, self._reader.failure)

    async def _stream(self, upstream: aiohttp.ClientResponse, chunks: Chunks) -> None:
        reader, delivery, pending = self._reader, self._delivery, b""
        try:
            while data := await chunks.next():
                pending += reader.feed(data)
                if self._is_over():
                    break
                if reader.opened:
                    self._result.heard_at = time.time()
                    self._dispatch.accepted(upstream.headers)
                if pending and self._may_send(pending):
                    if not delivery.has_begun:
                        self._call.release()  # no other rung can take over now
                    await delivery.write(pending)
                    pending = b""
                    if reader.tally.spoke:
                        chunks.gather()
            pending += reader.close()
            failure = reader.failure
        except aiohttp.ClientError as error:
            failure = transport_failure(error, has_headers=True)
        self.rest = pending
        self._conclude(upstream, failure)
        if (
            not failure and not upstream.content.is_eof()
        ):  # an unread end of body would cost us the connection
            chunks.stop_gathering()
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(0.02):
                    await upstream.content.readany()

    def _is_over(self) -> bool:
        """An answer that cannot be translated is still read to its end, where its usage is."""
        reader = self._reader
        reads_on = self._call.translated and reader.opened and not reader.tally.errored
        return reader.tally.finished or (reader.failure is not None and not reads_on)

    def _may_send(self, pending: bytes) -> bool:
        reader = self._reader
        # A cut that the budget caused must be in status before the client hears of it.
        if reader.failure or (reader.tally.truncated and self._dispatch.hold.capped_by):
            return False
        return reader.opened or self._delivery.has_begun or len(pending) > _HOLD_BACK_BYTES

    def _conclude(self, upstream: aiohttp.ClientResponse, failure: Failure | None) -> None:
        call, result, cap = self._call, self._result, self._dispatch.hold.cap
        if usage := self._reader.usage:
            tokens = usage.input_tokens + usage.output_tokens
            result.confirm(Amount(tokens, call.cost(usage), 1), usage.output_tokens)
            result.cache, result.missed_cache = call.cache_use(usage), call.missed_cache(usage)
            result.overrun = call.overrun(usage, cap)
            result.passed_cap = cap if usage.output_tokens > call.output_bound(cap) else None
        if failure:
            result.fail(failure, time.time(), call.input_charge)
        else:
            self._dispatch.answered(upstream.headers)
            call.remember(self._reader)
