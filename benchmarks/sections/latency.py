"""The time that the gateway adds before the first byte, with one caller."""

import asyncio
import statistics
from typing import NamedTuple

from benchmarks import load, peers, wires
from benchmarks.load import Caller, Proxy
from benchmarks.stage import stage
from benchmarks.tables import against, ms, table
from support.cluster import Process

SHAPES = ((1000, False), (1000, True), (100_000, True))


class Case(NamedTuple):
    protocol: str
    size: int
    stream: bool

    @property
    def name(self) -> str:
        return f"{self.protocol.title()}, {self.size // 1000} kB, {'stream' if self.stream else 'plain'}"


def measure(quick: bool) -> dict:
    with stage() as ready, peers.relay(ready.sim) as relay:
        run = ready.idle()
        direct = Proxy("direct", Process(ready.sim.pid, ready.sim.url), key="direct")
        cases = [Case(protocol, *shape) for protocol in wires.PATHS for shape in SHAPES]
        proxies, rounds = [direct, relay, load.gateway(run)], 50 if quick else 300
        figures = {case.name: asyncio.run(_first_bytes(proxies, case, rounds)) for case in cases}
        ready.check_ledger(run)
        return figures


async def _first_bytes(proxies: list[Proxy], case: Case, rounds: int) -> dict[str, float]:
    request = wires.conversation(case.protocol, case.size)
    async with load.client() as web:
        callers = [Caller(web, proxy, case.protocol, "instant", request, case.stream) for proxy in proxies]
        waits = [[await caller.call() for caller in callers] for _ in range(rounds)]
    columns = zip(proxies, zip(*waits, strict=True), strict=True)
    return {proxy.name: statistics.median(column) for proxy, column in columns}


def report(figures: dict) -> str:
    def row(name: str, waits: dict) -> list[str]:
        ours, floor = (waits[proxy] - waits["direct"] for proxy in ("boundedrun", "relay"))
        return [name, ms(waits["direct"]), ms(ours), ms(floor), against(ours / floor, 3)]

    head = ["Median", "With no proxy", "boundedrun adds", "Bare relay adds", "÷ Bare relay, at most 3"]
    return table(head, (row(*each) for each in figures.items()))
