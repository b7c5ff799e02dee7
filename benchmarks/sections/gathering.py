"""How long a stream's events take from the provider to the client, while a busy replica gathers them."""

import asyncio
import re
import statistics
import time

from benchmarks import load, wires
from benchmarks.load import Caller, Proxy
from benchmarks.servers.answers import WORDS
from benchmarks.stage import stage
from benchmarks.tables import number, table, targets
from support.cluster import Process

STREAMS = 32
AT_ONCE_MS, MOST_MS = 2, 50
_APART_SECONDS = 0.013
"""Between the beginnings of the streams, so that they meet the gateway's timer at every phase."""
_SENT_AT = re.compile(rb"word (\d+\.\d+);")


def measure(quick: bool) -> dict:
    with stage() as ready:
        run = ready.idle()
        direct = Proxy("direct", Process(ready.sim.pid, ready.sim.url), key="direct")
        figures = {
            proxy.name: asyncio.run(_delays(proxy, 2 if quick else 4))
            for proxy in (direct, load.gateway(run))
        }
        ready.check_ledger(run)
        return figures


async def _delays(proxy: Proxy, calls: int) -> dict:
    async with load.client() as web:
        caller = Caller(web, proxy, "chat", "dated", wires.conversation("chat", 1000), stream=True)
        await caller.call()

        async def agent(number: int) -> list[list[list[float]]]:
            await asyncio.sleep(number * _APART_SECONDS)
            return [await _reads(caller) for _ in range(calls)]

        streams = [each for made in await asyncio.gather(*map(agent, range(STREAMS))) for each in made]
    delays = [[delay for read in reads for delay in read] for reads in streams]
    return {
        "first": _spread([each[0] for each in delays]),
        "later": _spread([delay for each in delays for delay in each[1:]]),
        "events_a_read": WORDS * len(streams) / sum(map(len, streams)),
    }


async def _reads(caller: Caller) -> list[list[float]]:
    """For each read of one stream that brought words, the milliseconds since each of them was sent."""
    async with await caller.open() as response:
        reads = [
            [(time.monotonic() - float(sent_at)) * 1000 for sent_at in _SENT_AT.findall(data)]
            async for data in response.content.iter_any()
        ]
    if sum(map(len, reads)) != WORDS:
        raise load.Failed(f"{caller.proxy.name} answered {response.status}, without all of the words")
    return list(filter(None, reads))


def _spread(delays: list[float]) -> list[float]:
    return [
        statistics.median(delays),
        statistics.quantiles(delays, n=100, method="inclusive")[98],
        max(delays),
    ]


def report(figures: dict) -> str:
    ours = figures["boundedrun"]
    rows = (
        [f"{events}, {route}", *map(number, figures[proxy][part])]
        for part, events in (("first", "The first output"), ("later", "Later events"))
        for proxy, route in (("direct", "with no proxy"), ("boundedrun", "through boundedrun"))
    )
    return "\n\n".join(
        [
            f"With {STREAMS} streams open, each read brought {number(ours['events_a_read'])} events.",
            table(["Milliseconds from provider to client", "Median", "99th percentile", "Longest"], rows),
            targets(
                ("The median wait of the first output", ours["first"][0], AT_ONCE_MS, "ms"),
                ("The longest wait of any event", max(ours["first"][2], ours["later"][2]), MOST_MS, "ms"),
            ),
        ]
    )
