"""Memory at rest and under many open streams, and what readers that stall do to the others."""

import asyncio
import statistics

import aiohttp

from benchmarks import load, wires
from benchmarks.load import Caller, Proxy
from benchmarks.processes import megabytes, until_quiet
from benchmarks.stage import Stage, stage
from benchmarks.tables import ms, number, table, targets
from support.lab import Run

STALLED = 20


def measure(quick: bool) -> dict:
    """Each figure has a replica of its own, since freed memory is not always given back."""
    count = 500 if quick else 2000
    with stage(gateways=3) as ready:
        run = ready.idle()
        small, large, stalled = (Proxy("boundedrun", each, run.token) for each in ready.cluster.gateways)
        figures = {"count": count, "idle_mb": megabytes(small.process.pid)}
        figures["open_mb"] = {
            f"{size // 1000} kB": asyncio.run(_hold_open(ready, proxy, size, count))
            for size, proxy in ((1000, small), (100_000, large))
        }
        ready.check_ledger(run)
        return figures | {"stalled": asyncio.run(_beside_stalled(run, stalled))}


def _caller(web: aiohttp.ClientSession, proxy: Proxy, role: str, size: int = 1000) -> Caller:
    return Caller(web, proxy, "messages", role, wires.conversation("messages", size), stream=True)


async def _hold_open(stage: Stage, proxy: Proxy, size: int, count: int) -> float:
    async with load.client() as web:
        caller, streams = _caller(web, proxy, "held", size), []
        for _ in range(count // 50):
            streams += await asyncio.gather(*(caller.open() for _ in range(50)))
        await asyncio.sleep(2)
        if any(stream.content.is_eof() for stream in streams):
            raise load.Failed("a stream ended before all were open")
        peak = megabytes(proxy.process.pid, peak=True)
        stage.sim.web.post("/release")
        await asyncio.gather(*map(caller.finish, streams))
    return peak


async def _beside_stalled(run: Run, proxy: Proxy) -> dict[str, float]:
    """The stalled ones are of the same run. Each is offered over 20 MB, and reads none."""
    pid = proxy.process.pid
    async with load.client() as web:
        other, flood = _caller(web, proxy, "instant"), _caller(web, proxy, "flood")

        async def first_byte() -> float:
            return statistics.median([await other.call() for _ in range(500)])

        alone, before = await first_byte(), megabytes(pid)
        stalled = await asyncio.gather(*(flood.open() for _ in range(STALLED)))
        await asyncio.to_thread(until_quiet, pid, run.lab.sim.pid)  # every buffer is full
        figures = {"alone": alone, "beside": await first_byte(), "added_mb": megabytes(pid) - before}
        for stream in stalled:
            stream.close()
        return figures


def headline(figures: dict) -> str:
    rows = [("At rest", figures["idle_mb"])]
    rows += [
        (f"With {figures['count']:,} open streams, from {size} requests", mb)
        for size, mb in figures["open_mb"].items()
    ]
    return table(["One replica", "Peak memory"], ((when, f"{number(mb)} MB") for when, mb in rows))


def report(figures: dict) -> str:
    stalled, count = figures["stalled"], figures["count"]
    slowdown = stalled["beside"] / stalled["alone"]
    return targets(
        ("Memory at rest", figures["idle_mb"], 150, "MB"),
        *(
            (f"{count:,} open streams, {size} requests", mb, 400, "MB")
            for size, mb in figures["open_mb"].items()
        ),
        (f"A stream's first byte beside {STALLED} stalled readers, against none", slowdown, 2, "times"),
    ) + (
        f"\n\nThat first byte took {ms(stalled['beside'])}, and the stalled readers added "
        f"{number(stalled['added_mb'])} MB."
    )
