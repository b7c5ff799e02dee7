"""CPU per call for following a conversation: with notices off, with them on, and with text to put back."""

import asyncio
import statistics

from benchmarks import load, wires
from benchmarks.load import Caller, Proxy
from benchmarks.stage import stage
from benchmarks.tables import number, table

SIZES = {1000: "1 kB", 100_000: "100 kB"}
CALLERS = 8
RUNS = {
    "Notices off": {},
    "Notices on": {"notices": True},
    "With an inbox item in place": {"notices": True, "inbox": [{"id": "more", "text": "Add an index."}]},
}


def measure(quick: bool) -> dict:
    with stage() as ready:
        return {"cases": [_case(ready, size, rounds=1 if quick else 7) for size in SIZES]}


def _case(ready, size: int, rounds: int) -> dict:
    runs = {name: ready.idle(f"run-{size}-{n}", **spec) for n, (name, spec) in enumerate(RUNS.items())}
    # The same ending each time keeps the item's place, and a changing argument keeps it from being a loop.
    request = wires.conversation("chat", size)
    request["messages"] += wires.tool_turn("chat", 0, "saved")
    call = request["messages"][-2]["tool_calls"][0]["function"]
    call["arguments"] = f'{{"path": "file{wires.MARK}.txt"}}'
    gateways = {name: load.gateway(run) for name, run in runs.items()}
    return {"size": size, "ms": asyncio.run(_measure(gateways, request, rounds))}


async def _measure(gateways: dict[str, Proxy], request: dict, rounds: int) -> dict[str, float]:
    async with load.client() as web:
        callers = {
            name: Caller(web, each, "chat", "instant", request, False) for name, each in gateways.items()
        }
        costs: dict[str, list[float]] = {name: [] for name in callers}
        for _ in range(rounds):  # They take turns, so that a busy machine slows them alike.
            for name, caller in callers.items():
                costs[name] += await load.cpu_per_call([caller], 1, CALLERS, seconds=0.5)
    return {name: statistics.median(each) * 1000 for name, each in costs.items()}


def report(figures: dict) -> str:
    rows = [[SIZES[case["size"]], *map(number, case["ms"].values())] for case in figures["cases"]]
    return f"In milliseconds, over Chat, with {CALLERS} callers at once.\n\n{table(['Request', *RUNS], rows)}"
