"""Whether an item costs the operator more in a long batch, taken to its end, than in a short one."""

import json

from benchmarks.processes import cpu_seconds, megabytes
from benchmarks.sections.batches import PARALLELISM, empty_batch, until_at_rest
from benchmarks.stage import stage
from benchmarks.tables import ms, number, table, targets


def measure(quick: bool) -> dict:
    return {"batches": [_whole(count) for count in ((50, 200) if quick else (500, 5000))]}


def _whole(count: int) -> dict:
    with stage() as ready:
        operator = ready.pid("operator")
        cpu, writes = cpu_seconds(operator), ready.writes()
        status = until_at_rest(empty_batch(ready, count, PARALLELISM, inline=False))
        assert status["counts"]["succeeded"] == count, status
        return {
            "items": count,
            "cpu": (cpu_seconds(operator) - cpu) / count,
            "writes": (ready.writes() - writes)["boundedbatches"] / count,
            "megabytes": megabytes(operator, peak=True),
            "status_bytes": len(json.dumps(status)),
        }


def report(figures: dict) -> str:
    few, many = figures["batches"]
    growth = f"CPU an item at {many['items']:,} items, against {few['items']:,}"
    return f"{_table(figures['batches'])}\n\n{targets((growth, many['cpu'] / few['cpu'], 1.1, 'times'))}"


def _table(rows: list[dict]) -> str:
    head = ["", "Operator's CPU an item", "Writes of the batch an item", "Operator's memory", "Status"]
    cells = (
        [
            f"{row['items']:,} items",
            ms(row["cpu"]),
            number(row["writes"]),
            f"{number(row['megabytes'])} MB",
            f"{row['status_bytes']:,} bytes",
        ]
        for row in rows
    )
    what = f"Whole batches from a ConfigMap, {PARALLELISM} items at once. Each item's pod runs `true`."
    return f"{what}\n\n{table(head, cells)}"
