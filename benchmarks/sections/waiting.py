"""What one turn in a quota's line costs the operator, with few runs behind it and with many."""

import asyncio
import time

from benchmarks.objects import create_all
from benchmarks.processes import cpu_seconds, until_quiet
from benchmarks.stage import Stage, stage
from benchmarks.tables import ms, number, table, targets
from boundedrun.kube.client import Kube
from boundedrun.kube.resources import RUNS
from support.cluster import eventually

_IDLE_SECONDS = 12


def measure(quick: bool) -> dict:
    many, turns = (300, 20) if quick else (2000, 60)
    with stage() as ready:
        ready.quota(maxRunning=1, costUSD={"perDay": 100})
        line = [ready.submit(f"next-{n:03}", costUSD=1) for n in range(2 * turns + 1)]
        few = _turns(ready, line[: turns + 1], waiting=2 * turns)
        asyncio.run(_queue_more(ready, many))
        return {"few": few, "many": _turns(ready, line[turns:], waiting=turns + many)}


async def _queue_more(stage: Stage, count: int) -> None:
    body = stage.manifest([], costUSD=1)
    del body["spec"]["template"]
    async with Kube.connect(stage.cluster.kubeconfig) as kube:
        bodies = (body | {"metadata": {"name": f"waiting-{n}"}} for n in range(count))
        await create_all(kube, RUNS, stage.namespace, bodies)


def _turns(stage: Stage, runs: list, waiting: int) -> dict:
    """The CPU that the operator uses with nothing to do is measured first, and taken off."""
    cluster, pid = stage.cluster, stage.pid("operator")

    def total(metric: str) -> float:
        return cluster.metrics(cluster.operator.url).total(metric)

    eventually(lambda: cluster.get("quotas", stage.namespace, "quota")["status"]["queued"] == waiting, 900)
    until_quiet(pid, step=3, patience=600)
    passes, cpu = total("boundedrun_reconcile_seconds_count"), cpu_seconds(pid)
    time.sleep(_IDLE_SECONDS)
    idle, cpu, began = (cpu_seconds(pid) - cpu) / _IDLE_SECONDS, cpu_seconds(pid), time.monotonic()
    for run in runs[:-1]:
        run.started().exit(0)
    runs[-1].started()
    busy = cpu_seconds(pid) - cpu - idle * (time.monotonic() - began)
    passes, turns = total("boundedrun_reconcile_seconds_count") - passes, len(runs) - 1
    return {"waiting": waiting, "idle": idle, "cpu": busy / turns, "passes": passes / turns}


def report(figures: dict) -> str:
    few, many = both = figures["few"], figures["many"]
    rows = [
        ("Operator's CPU for one run to end and the next to start", *(ms(each["cpu"]) for each in both)),
        ("Passes over runs for that", *(number(each["passes"]) for each in both)),
        ("Operator's CPU each second while nothing moves", *(ms(each["idle"]) for each in both)),
    ]
    verdicts = targets(("CPU for a turn, against the short line", many["cpu"] / few["cpu"], 1.2, "times"))
    return table(["Runs that wait", *(f"{each['waiting']:,}" for each in both)], rows) + f"\n\n{verdicts}"
