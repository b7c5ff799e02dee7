"""What runs that have succeeded, and are still there, cost the operator."""

import asyncio
import json
import re
import signal
import time

from benchmarks.objects import admission, create_all
from benchmarks.processes import megabytes, until_quiet
from benchmarks.stage import Stage, stage
from benchmarks.tables import ms, number, table, targets
from boundedrun.kube.client import Kube
from boundedrun.kube.resources import RUNS
from support.cluster import eventually

_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/boundedruns.boundedrun.dev"
_SUBRESOURCES = "/spec/versions/0/subresources"


def measure(quick: bool) -> dict:
    count, rounds = (1000, 7) if quick else (10_000, 21)
    with stage() as ready:
        original = finished_run(ready)
        before = _look(ready, rounds)
        copy(ready, original, count)
        until_counted(ready, count + 1)
        grown = megabytes(ready.pid("operator"), peak=True)

        writes, began = ready.writes(), time.monotonic()
        ready.cluster.kill(ready.cluster.operator, signal.SIGTERM)
        until_counted(ready, count + 1)
        restart = {"seconds": time.monotonic() - began, "writes": ready.writes() - writes}
        del restart["writes"]["leases"]
        after = _look(ready, rounds)
    after["operator_mb"] = max(grown, after["operator_mb"])
    return {"count": count, "before": before, "after": after, "restart": restart}


def finished_run(stage: Stage) -> dict:
    run = stage.idle("original")
    run.chat(model="instant").raise_for_status()
    run.checkpoint(step=1, done=["everything"]).raise_for_status()
    run.exit(0)
    run.ended(phase="Succeeded")
    return run.get()


def copy(stage: Stage, original: dict, count: int) -> None:
    """The copies ended years ago. While status is no subresource, each takes one write and never runs."""
    aged = re.sub(r'"(\d{4})(-\d\d-\d\dT)', lambda m: f'"{int(m[1]) - 4}{m[2]}', json.dumps(original))
    body = json.loads(aged)
    copies = (body | {"metadata": {"name": f"finished-{n}"}} for n in range(count))

    def set_subresources(value: dict) -> None:
        change = [{"op": "replace", "path": _SUBRESOURCES, "value": value}]
        stage.cluster.request(
            "PATCH", _CRD, json=change, headers={"Content-Type": "application/json-patch+json"}
        )

    def keeps_status() -> bool:
        path, trial = RUNS.path(stage.namespace), body | {"metadata": {"name": "trial"}}
        stored = stage.cluster.request("POST", path, json=trial, params={"dryRun": "All"}).json()
        return "start" in stored.get("status", {})

    async def create() -> None:
        async with Kube.connect(stage.cluster.kubeconfig) as kube:
            await create_all(kube, RUNS, stage.namespace, copies)

    set_subresources({})
    eventually(keeps_status)
    asyncio.run(create())
    set_subresources({"status": {}})
    eventually(lambda: not keeps_status())


def until_counted(stage: Stage, count: int) -> None:
    cluster = stage.cluster
    eventually(
        lambda: cluster.metrics(cluster.operator.url).total("boundedrun_runs", phase="Succeeded") == count,
        300,
    )
    until_quiet(stage.pid("operator"), stage.pid("apiserver"), cluster.gateways[0].pid)


def _look(stage: Stage, rounds: int) -> dict:
    """The runs that it admits are deleted again, so that only finished ones stay."""
    cluster = stage.cluster
    samples = cluster.metrics(cluster.operator.url)
    namespace = cluster.new_namespace()
    admitted = asyncio.run(admission(stage, namespace, rounds))
    cluster.delete("namespaces", None, namespace)
    eventually(lambda: not cluster.get("namespaces", None, namespace))
    return {
        "admission": admitted["run"],
        "operator_mb": megabytes(stage.pid("operator"), peak=True),
        "gateway_mb": megabytes(cluster.gateways[0].pid, peak=True),
        "series": len(samples),
    }


def report(figures: dict) -> str:
    before, after, restart = figures["before"], figures["after"], figures["restart"]
    rows = [
        ("From apply to Job, median", ms(before["admission"]), ms(after["admission"])),
        ("Operator's peak memory", *(f"{number(each['operator_mb'])} MB" for each in (before, after))),
        ("Gateway's peak memory", *(f"{number(each['gateway_mb'])} MB" for each in (before, after))),
        ("Series on the operator's `/metrics`", before["series"], after["series"]),
        ("Restarting the operator, until it is at rest", "", f"{number(restart['seconds'])} s"),
    ]
    refused = sum(count for name, count in restart["writes"].items() if name.endswith("refused"))
    rows.append(("Recent Events that it posts again, and the API server refuses", "", refused))
    verdicts = targets(
        (
            "From apply to Job, against one finished run",
            after["admission"] / before["admission"],
            1.2,
            "times",
        ),
        ("Operator's peak memory", after["operator_mb"], 500, "MB"),
        ("Writes during a restart, Leases aside", sum(restart["writes"].values()) - refused, 0, ""),
        ("Series added to `/metrics`", max(after["series"] - before["series"], 0), 0, ""),
    )
    return table(["Finished runs", "1", f"{figures['count']:,}"], rows) + f"\n\n{verdicts}"
