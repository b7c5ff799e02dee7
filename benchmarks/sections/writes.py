"""How often the API server is written to, for one busy run and for idle ones."""

import asyncio
import time
from collections.abc import Callable

from benchmarks import load, wires
from benchmarks.load import Caller
from benchmarks.processes import until_quiet
from benchmarks.stage import Stage, stage
from benchmarks.tables import targets
from support.lab import IDLE, Run

RUNS = 30


def measure(quick: bool) -> dict:
    seconds = 5 if quick else 10
    with stage() as ready:
        ready.cluster.patch("ladders", None, ready.ladder_name, {"spec": {"probeInterval": "2s"}})
        runs = [run.started() for run in [ready.run(IDLE, f"run-{n}") for n in range(RUNS)]]
        until_quiet(ready.pid("operator"), ready.pid("apiserver"))
        idle = _during(ready, seconds, lambda: time.sleep(seconds))

        ready.cluster.patch("ladders", None, ready.ladder_name, {"spec": {"probeInterval": "1h"}})
        asyncio.run(_call(runs[:1], every=1, seconds=1))  # it takes its grant
        time.sleep(3)
        busy = _during(ready, seconds, lambda: asyncio.run(_call(runs[:1], 0.01, seconds)))
        ready.check_ledger(*runs)
        return {"idle": idle, "busy": busy}


async def _call(runs: list[Run], every: float, seconds: float) -> None:
    """Each run calls once `every` so long, by the clock and not by the answers."""
    request, gap, began = wires.conversation("chat", 1000), every / len(runs), time.monotonic()
    async with load.client() as web, asyncio.TaskGroup() as calls:
        callers = [Caller(web, load.gateway(run), "chat", "instant", request) for run in runs]
        for n in range(round(seconds / gap)):
            calls.create_task(callers[n % len(runs)].call())
            await asyncio.sleep(began + (n + 1) * gap - time.monotonic())


def _during(stage: Stage, seconds: float, work: Callable[[], None]) -> dict:
    writes, calls = stage.writes(), stage.sim.bill()["calls"]
    work()
    time.sleep(2.5)  # for the write that follows the last call
    return {
        "seconds": seconds,
        "calls": stage.sim.bill()["calls"] - calls,
        "writes": stage.writes() - writes,
    }


def _count(window: dict, resource: str) -> int:
    return sum(count for name, count in window["writes"].items() if name.startswith(resource))


def report(figures: dict) -> str:
    idle, busy = figures["idle"], figures["busy"]
    return targets(
        (
            "Writes per 100 calls, at 100 calls a second",
            100 * _count(busy, "boundedruns") / busy["calls"],
            1,
            "",
        ),
        (f"Writes to {RUNS} idle runs in {idle['seconds']} s", _count(idle, "boundedruns"), 0, ""),
        ("Writes to a steady ladder in that time, probed every 2 s", _count(idle, "fleetladders"), 0, ""),
    )
