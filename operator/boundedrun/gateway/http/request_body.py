"""Reads a request's body, and reserves the memory that it will take."""

import asyncio

from aiohttp import web

from boundedrun.gateway import refusals
from boundedrun.gateway.limits.memory import Reservation, in_memory
from boundedrun.providers import beginning
from boundedrun.providers.jsonio.weight import WEIGHTLESS, Weight
from boundedrun.providers.protocols import Protocol

MOST_MARKS = 2_000_000
"""Parsing costs by the value, not by the byte: a body of nothing but `{},` would hold up every run."""
_WEIGHED_AT_ONCE = 256 * 1024


async def receive(http: web.Request, reservation: Reservation, limit: int) -> bytes:
    """Refuses as soon as the body is known to be too large, which is often before any of it is read."""
    parts: list[bytes] = []
    received, expected = 0, http.content_length or 0
    _reserve(reservation, expected, limit)
    try:
        while data := await http.content.readany():
            parts.append(data)
            if (received := received + len(data)) > expected:
                _reserve(reservation, received, limit)
    except (web.RequestPayloadError, ConnectionError):
        raise refusals.invalid("the body could not be read to its end") from None
    return b"".join(parts)


def _reserve(reservation: Reservation, size: int, limit: int) -> None:
    if size > limit:
        shown = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 1024} KiB"
        raise refusals.too_large(f"the body is larger than {shown}")
    reservation.grow_request(in_memory(Weight(size)))


async def reserve_for_parsing(body: bytes, reservation: Reservation, protocol: Protocol) -> None:
    """What the body has in common with the run's earlier requests is not weighed again."""
    weight, end = WEIGHTLESS, 0
    earlier, start = beginning.match(protocol, body, reservation.known_conversations())
    if earlier:
        reservation.earlier = earlier
        end = start + len(earlier.text)
        earlier.weight = await _weighed(earlier.weight, body, start + earlier.weight.size, end)
        weight = await _weighed(earlier.weight, body, 0, start)
    reservation.grow_request(in_memory(await _weighed(weight, body, end, len(body))))


async def _weighed(weight: Weight, body: bytes, start: int, end: int) -> Weight:
    for at in range(start, end, _WEIGHED_AT_ONCE):
        if at > start:
            await asyncio.sleep(0)  # Other runs' calls need not wait for all of a large body.
        weight = weight.plus(body, at, min(at + _WEIGHED_AT_ONCE, end))
        if weight.marks > MOST_MARKS:
            raise refusals.too_large(f"the body has more than {MOST_MARKS:,} brackets, commas and colons")
    return weight
