"""What many active runs with no template cost: to admit, to serve a first call each, and to keep."""

import asyncio
import base64
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.objects import create_all
from benchmarks.processes import cpu_seconds, megabytes, until_quiet
from benchmarks.stage import Stage, stage
from benchmarks.tables import number, table
from boundedrun.kube.client import Kube
from boundedrun.kube.resources import RUNS
from support.cluster import eventually
from support.lab import Run

_REST_SECONDS = 20


def measure(quick: bool) -> dict:
    count = 200 if quick else 1000
    with stage() as ready:
        steps = {
            "Admitting them": _cost(ready, lambda: _admit(ready, count)),
            "One call each, until its grant is back": _cost(ready, lambda: _call_each(ready)),
            f"{_REST_SECONDS} s at rest": _cost(ready, lambda: time.sleep(_REST_SECONDS)),
        }
        assert ready.sim.bill()["calls"] == count
    return {"count": count, "steps": steps}


def _admit(ready: Stage, count: int) -> None:
    body = ready.manifest([], roles=["instant"], wallTime="24h")
    del body["spec"]["template"]
    bodies = (body | {"metadata": {"name": f"run-{n}"}} for n in range(count))

    async def create() -> None:
        async with Kube.connect(ready.cluster.kubeconfig) as kube:
            await create_all(kube, RUNS, ready.namespace, bodies)

    events = ready.writes()["events"]
    asyncio.run(create())
    # The Event is the last write of a run's admission.
    eventually(lambda: time.sleep(2) or ready.writes()["events"] >= events + count, count)


def _call_each(ready: Stage) -> None:
    def call(secret: dict) -> None:
        run = Run(ready, "")
        run.token = base64.b64decode(secret["data"]["token"]).decode()
        run.chat(model="instant").raise_for_status()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, ready.cluster.list("secrets", ready.namespace)))
    while any(run["status"]["ledger"]["grants"] for run in ready.cluster.list("runs", ready.namespace)):
        time.sleep(10)


def _cost(ready: Stage, step: Callable[[], None]) -> dict:
    pids = {"operator": ready.pid("operator"), "gateway": ready.cluster.gateways[0].pid}
    cpu, writes = {name: cpu_seconds(pid) for name, pid in pids.items()}, ready.writes()
    step()
    until_quiet(*pids.values(), step=3, patience=900)
    made: Counter[str] = ready.writes() - writes
    del made["leases"]
    return {
        "cpu": {name: cpu_seconds(pid) - cpu[name] for name, pid in pids.items()},
        "mb": {name: megabytes(pid) for name, pid in pids.items()},
        "writes": made,
    }


def report(figures: dict) -> str:
    count = figures["count"]
    rows = [
        (
            name,
            *(f"{number(step['cpu'][each] / count * 1000)} ms" for each in ("operator", "gateway")),
            number(sum(step["writes"].values()) / count),
            *(f"{number(step['mb'][each])} MB" for each in ("operator", "gateway")),
        )
        for name, step in figures["steps"].items()
    ]
    each_run = ("Operator's CPU a run", "Gateway's CPU a run", "Writes a run")
    return table(
        [f"{count:,} runs with no template", *each_run, "Operator's memory", "Gateway's memory"], rows
    )
