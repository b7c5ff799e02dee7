"""Writes an answer to the client, and keeps a copy in case it is to be given again."""

from collections.abc import Callable, Sequence

from aiohttp import web

from boundedrun.core.routing.choice import Skip
from boundedrun.gateway.inbound import EVENTS, JSON, Inbound
from boundedrun.gateway.limits import cache
from boundedrun.gateway.limits.memory import RESERVATION
from boundedrun.providers.request import Request

MODEL_HEADER = "x-boundedrun-model"
SKIPPED_HEADER = "x-boundedrun-skipped"

Headers = list[tuple[str, str]]


def route_headers(label: str, skipped: Sequence[Skip]) -> Headers:
    if not skipped:
        return [(MODEL_HEADER, label)]
    reasons = ", ".join(f"{skip.label} ({skip.reason})" for skip in skipped)
    return [(MODEL_HEADER, label), (SKIPPED_HEADER, reasons[:4096])]


class Delivery:
    def __init__(self, inbound: Inbound | None, headers: Headers, request: Request) -> None:
        self.is_stream, self._protocol = request.stream, request.protocol
        self.has_begun = False
        self.on_write: Callable[[bytes], None] | None = None
        self._inbound = inbound
        self._headers = [EVENTS if request.stream else JSON, *headers]
        self._sent: list[bytes] | None = []
        self._size = 0

    async def write(self, data: bytes) -> web.StreamResponse:
        inbound = self._inbound
        assert inbound, "only a client's call is streamed"
        reservation = inbound.http[RESERVATION]
        if self.on_write:
            self.on_write(data)
        if self._sent is not None:
            self._size += len(data)
            if self._size <= cache.LARGEST_ANSWER and reservation.take_copy(len(data)):
                self._sent.append(data)
            else:
                self._sent = None
        if not self.has_begun:
            self.has_begun = inbound.has_output = True
            inbound.keepalive += self._protocol.keepalive_once_opened
            reservation.free_request()
        return await inbound.send(data, self._headers)

    def whole_answer(self, rest: bytes) -> cache.Answer | None:
        """None if it was too large to keep."""
        return None if self._sent is None else cache.Answer(b"".join([*self._sent, rest]), self._headers[:1])

    async def finish(self, rest: bytes) -> web.StreamResponse:
        return await self.write(rest) if self.has_begun else web.Response(body=rest, headers=self._headers)
