"""Reads a provider's stream, and gives up when the provider falls silent."""

import asyncio
import time
from typing import Self

import aiohttp

from boundedrun.gateway.call.gathering import Gate, Gathering


class Chunks:
    """Takes over from aiohttp's `sock_read`, which makes a new timer for each chunk."""

    def __init__(self, upstream: aiohttp.ClientResponse, patience: float, gathering: Gathering) -> None:
        self._content, self._patience, self._gathering = upstream.content, patience, gathering
        self._gate: Gate | None = None
        self._waiting_since: float | None = None
        protocol = upstream.connection.protocol if upstream.connection else None
        if protocol is not None and protocol.transport:  # It is also a queue, which is false while empty.
            protocol.read_timeout = None  # The next request on it sets this again.
            self._gate = Gate(protocol.transport)
            self._content.on_eof(self._gate.open)  # The connection goes on to another call.

    def __enter__(self) -> Self:
        self._gathering.streams += 1
        self._look()
        return self

    def __exit__(self, *_: object) -> None:
        self._gathering.streams -= 1
        self._timer.cancel()

    def gather(self) -> None:
        """The next events may wait a moment for those that follow them."""
        if self._gate and not self._content.is_eof():
            self._gathering.hold(self._gate)

    def stop_gathering(self) -> None:
        if self._gate:
            self._gate.open()

    async def next(self) -> bytes:
        """Empty at the end. Only the time spent here counts as silence: a slow client is not the provider."""
        self._waiting_since = time.monotonic()
        data = await self._content.readany()
        self._waiting_since = None
        return data

    def _look(self) -> None:
        silent = 0 if self._waiting_since is None else time.monotonic() - self._waiting_since
        if silent < self._patience:
            self._timer = asyncio.get_running_loop().call_later(self._patience - silent, self._look)
        else:
            self._content.set_exception(aiohttp.SocketTimeoutError())
