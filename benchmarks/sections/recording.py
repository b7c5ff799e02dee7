"""What recording for the history adds to the gateway's CPU per call."""

import asyncio
import statistics

from benchmarks import load, wires
from benchmarks.load import Caller
from benchmarks.processes import cpu_seconds
from benchmarks.stage import Stage, stage
from benchmarks.tables import against, number, table
from boundedrun.kube.resources import HISTORY_VERSION
from support.cluster import eventually
from support.lab import Run

CALLERS = 8
_LAST_WRITES_SECONDS = 2.5
CASES = {
    "Chat, 1 kB, plain": ("chat", 1000, False, 3000),
    "Chat, 1 kB, stream": ("chat", 1000, True, 1600),
    "Messages, 100 kB, stream": ("messages", 100_000, True, 800),
}


def measure(quick: bool) -> dict:
    with stage(history=False) as without, stage() as recorded:
        runs = [without.external(), recorded.external(), recorded.external("content", record="Content")]
        cases = asyncio.run(_measure(*runs, rounds=1 if quick else 5))
        calls = recorded.check_ledger(*runs[1:])
        eventually(lambda: _recorded_calls(recorded) == calls)
        return {"cases": cases, "calls": calls}


async def _measure(without: Run, recorded: Run, with_content: Run, rounds: int) -> dict:
    """Content comes last, so that nothing that it leaves behind is charged to plain recording."""
    async with load.client() as web:
        plain = {
            name: await _compare(web, (without, recorded), *case, rounds) for name, case in CASES.items()
        }
        results = {}
        for name, (*case, calls) in CASES.items():
            _, with_it = await _compare(web, (without, with_content), *case, calls // 4, rounds)
            results[name] = {"ms": plain[name][0], "percent": [plain[name][1], with_it]}
    return results


async def _compare(
    web, runs: tuple[Run, Run], protocol: str, size: int, stream: bool, calls: int, rounds: int
) -> tuple[float, float]:
    """The milliseconds of the first run's calls, and the percent that the second one's take beyond that."""
    request = wires.conversation(protocol, size)
    callers = [Caller(web, load.gateway(run), protocol, "instant", request, stream) for run in runs]
    await _side_by_side(*callers, calls=100)
    pairs = [await _side_by_side(*callers, calls=calls) for _ in range(rounds)]
    return statistics.median(a for a, _ in pairs) * 1000, statistics.median(b / a - 1 for a, b in pairs) * 100


async def _side_by_side(*each: Caller, calls: int) -> list[float]:
    """CPU seconds a call. The gateways work in step, so that a busy machine weighs on both alike."""
    pids = [caller.proxy.process.pid for caller in each]
    before = list(map(cpu_seconds, pids))
    for step in range(calls // CALLERS):
        order = each if step % 2 else each[::-1]  # Neither is always the one that goes second.
        await asyncio.gather(*(caller.call() for _ in range(CALLERS) for caller in order))
    await asyncio.sleep(_LAST_WRITES_SECONDS)
    made = calls // CALLERS * CALLERS
    return [(cpu_seconds(pid) - start) / made for pid, start in zip(pids, before, strict=True)]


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
