"""What recording for the history adds to the gateway's CPU per call."""

import asyncio
import statistics

from benchmarks import load, wires
from benchmarks.load import Caller
from benchmarks.stage import Stage, stage
from benchmarks.tables import against, number, table
from boundedrun.kube.resources import HISTORY_VERSION
from support.cluster import eventually
from support.lab import Run

CALLERS = 8
CASES = {
    "Chat, 1 kB, plain": ("chat", 1000, False),
    "Chat, 1 kB, stream": ("chat", 1000, True),
    "Messages, 100 kB, stream": ("messages", 100_000, True),
}


def measure(quick: bool) -> dict:
    with stage(history=False) as without, stage() as recorded:
        runs = [without.external(), recorded.external(), recorded.external("content", record="Content")]
        cases = asyncio.run(_measure(runs, rounds=5 if quick else 15))
        calls = recorded.check_ledger(*runs[1:])
        eventually(lambda: _recorded_calls(recorded) == calls)
        return {"cases": cases, "calls": calls}


async def _measure(runs: list[Run], rounds: int) -> dict:
    """Each ratio is of two rounds side by side, so that a busy machine weighs on both alike."""
    results = {}
    async with load.client() as web:
        for name, (protocol, size, stream) in CASES.items():
            request = wires.conversation(protocol, size)
            off, *on = (Caller(web, load.gateway(run), protocol, "instant", request, stream) for run in runs)
            pairs = [
                [await load.cpu_per_call([off, each], 1, CALLERS, 0.6) for _ in range(rounds)] for each in on
            ]
            results[name] = {
                "ms": statistics.median(plain for plain, _ in pairs[0]) * 1000,
                "percent": [statistics.median(b / a - 1 for a, b in each) * 100 for each in pairs],
            }
    return results


def _recorded_calls(recorded: Stage) -> int:
    rows = recorded.cluster.request("GET", f"/apis/{HISTORY_VERSION}/report", params={"by": "model"})
    return sum(row["calls"] for row in rows.json()["items"] if not row["unrecordedUSD"])


def report(figures: dict) -> str:
    head = [
        "Call",
        "CPU with no history",
        "% added by recording, at most 10",
        "% added with `record: Content`",
    ]
    rows = (
        [
            name,
            f"{number(case['ms'])} ms",
            against(round(case["percent"][0], 1), 10),
            number(case["percent"][1]),
        ]
        for name, case in figures["cases"].items()
    )
    return f"{table(head, rows)}\n\nThe history had every one of the {figures['calls']:,} billed calls."
