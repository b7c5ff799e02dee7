"""Calls through a proxy. Every loop is bounded in count and in time, and every answer is checked."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import aiohttp
import orjson

from benchmarks import wires
from benchmarks.processes import cpu_seconds
from benchmarks.servers.answers import WORDS
from support.cluster import Process
from support.lab import Run

MOST_CALLS = 5000


class Failed(Exception):
    """A call did not bring the whole answer."""


@dataclass(frozen=True)
class Proxy:
    name: str
    process: Process
    key: str
    model: str = "{role}"
    path_prefix: str = ""
    proof: tuple[str, str] | None = None
    """A header that each answer must have, to show that the right part of the proxy gave it."""


def gateway(run: Run) -> Proxy:
    return Proxy("boundedrun", run.cluster.gateways[0], run.token)


class Caller:
    """Sends one kind of request to one proxy, a little different each time."""

    def __init__(
        self, web: aiohttp.ClientSession, proxy: Proxy, protocol: str, role: str, request: dict, stream=False
    ) -> None:
        model = proxy.model.format(role=role, protocol=protocol)
        self._address = partial(wires.addressed, protocol, model, stream)
        path, body = self._address(request)
        self.proxy, self._web, self._url = proxy, web, proxy.process.url + proxy.path_prefix + path
        self._headers = {"Authorization": f"Bearer {proxy.key}", "Content-Type": "application/json"}
        self._headers |= {"anthropic-version": "2023-06-01"} if protocol == "messages" else {}
        self._bodies = wires.numbered(body)

    async def open(self, request: dict | None = None) -> aiohttp.ClientResponse:
        """Sends `request` if there is one, in place of the usual."""
        body = orjson.dumps(self._address(request)[1]) if request else next(self._bodies)
        return await self._web.post(self._url, data=body, headers=self._headers)

    async def call(self, request: dict | None = None) -> float:
        """Gives the seconds until the first byte of the answer's body."""
        began = time.perf_counter()
        async with await self.open(request) as response:
            first = await response.content.readany()
            waited = time.perf_counter() - began
            await self.finish(response, first)
        return waited

    async def finish(self, response: aiohttp.ClientResponse, first: bytes = b"") -> None:
        body = first + await response.content.read()
        if response.status != 200 or body.count(b"word ") < WORDS:
            raise Failed(f"{self.proxy.name} answered {response.status}: {body[-400:]!r}")
        if (proof := self.proxy.proof) and response.headers.get(proof[0]) != proof[1]:
            raise Failed(f"{self.proxy.name} answered without `{proof[0]}: {proof[1]}`")

    async def keep_calling(self, callers: int, seconds: float) -> int:
        """Gives the number of calls, which is at least one for each caller."""
        until, calls = time.monotonic() + seconds, 0

        async def loop() -> None:
            nonlocal calls
            for _ in range(MOST_CALLS // callers):
                await self.call()
                calls += 1
                if time.monotonic() > until:
                    return

        await asyncio.gather(*(loop() for _ in range(callers)))
        return calls


@asynccontextmanager
async def client() -> AsyncIterator[aiohttp.ClientSession]:
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)  # some peers hang up after 5 s
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=120)) as web:
        yield web


async def cpu_per_call(each: Sequence[Caller], rounds: int, callers: int, seconds: float) -> list[float]:
    """Median seconds for each proxy. They take turns, and the first round only warms them up.

    A proxy is charged for the whole round, so what it puts off, such as a log or a ledger write, counts.
    """

    async def one_round(callers: int, seconds: float) -> list[float]:
        before = [cpu_seconds(caller.proxy.process.pid) for caller in each]
        calls = [await caller.keep_calling(callers, seconds) for caller in each]
        after = [cpu_seconds(caller.proxy.process.pid) for caller in each]
        return [(end - start) / count for start, end, count in zip(before, after, calls, strict=True)]

    await one_round(2, seconds / 3)
    measured = [await one_round(callers, seconds) for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*measured, strict=True)]
