"""Many runs applied at once, beside the writes that they cannot do without, made with no operator."""

import asyncio
import json
import statistics
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.objects import WRITERS, create_all, unschedulable_run, watching
from benchmarks.processes import cpu_seconds, until_quiet
from benchmarks.stage import Stage, stage
from benchmarks.tables import number, table, targets
from boundedrun.kube.client import Kube
from boundedrun.kube.resources import JOBS, RUNS, SECRETS
from support.cluster import eventually

_SAMPLE = "the-sample"
_PLANE = ("apiserver", "etcd", "controllerManager")


def measure(quick: bool) -> dict:
    count, rounds = (300, 1) if quick else (1000, 3)
    figures = {"runs": [], "bare": []}
    for _ in range(rounds):
        with stage() as ready:
            sample = _sample(ready)
            runs = (unschedulable_run(ready, f"run-{n}") for n in range(count))
            work = partial(create_all, resource=RUNS, namespace=ready.namespace, bodies=runs)
            figures["runs"].append(asyncio.run(_until_jobs(ready, count, work, ready.pid("operator"))))
        with stage(operator=False) as ready:
            work = partial(_copy_all, ready=ready, sample=sample, count=count)
            figures["bare"].append(asyncio.run(_until_jobs(ready, count, work)))
    return figures | {"count": count}


def _sample(ready: Stage) -> dict:
    """What the operator writes for one run, less what the API server adds."""
    cluster, namespace = ready.cluster, ready.namespace
    cluster.apply(unschedulable_run(ready, _SAMPLE), namespace=namespace)
    [job] = eventually(lambda: cluster.list("jobs", namespace))
    run = cluster.get("runs", namespace, _SAMPLE)
    secret = cluster.get("secrets", namespace, job["metadata"]["name"])
    del job["status"], job["spec"]["selector"]
    for each in (job, secret):
        each["metadata"] = {key: each["metadata"][key] for key in ("name", "labels", "ownerReferences")}
    pod = job["spec"]["template"]["metadata"]
    pod["labels"] = {k: v for k, v in pod["labels"].items() if not k.endswith(("controller-uid", "job-name"))}
    return {"uid": run["metadata"]["uid"], "objects": json.dumps([run["status"], secret, job])}


async def _copy_all(kube: Kube, ready: Stage, sample: dict, count: int) -> None:
    names, namespace = (f"run-{n}" for n in range(count)), ready.namespace

    async def write() -> None:
        for name in names:
            run = json.loads(await kube.send("POST", RUNS.path(namespace), unschedulable_run(ready, name)))
            copied = sample["objects"].replace(sample["uid"], run["metadata"]["uid"]).replace(_SAMPLE, name)
            status, secret, job = json.loads(copied)
            await kube.replace(RUNS, run | {"status": status}, "/status")
            await kube.send("POST", SECRETS.path(namespace), secret)
            await kube.send("POST", JOBS.path(namespace), job)

    await asyncio.gather(*(write() for _ in range(WRITERS)))


async def _until_jobs(
    ready: Stage, count: int, work: Callable[[Kube], Awaitable[None]], operator: int | None = None
) -> dict:
    groups = {"plane": [ready.pid(name) for name in _PLANE], "operator": [operator] if operator else []}

    def cpu() -> dict[str, float]:
        return {name: sum(map(cpu_seconds, pids)) for name, pids in groups.items()}

    until_quiet(*groups["plane"])
    async with Kube.connect(ready.cluster.kubeconfig) as kube, watching(kube, JOBS, ready.namespace) as jobs:
        writes, before = ready.writes(), cpu()
        seconds = await jobs.time(work(kube), count)
        used = {name: after - before[name] for name, after in cpu().items()}
    return used | {"seconds": seconds, "writes": ready.writes() - writes}


def report(figures: dict) -> str:
    def median(key: str, part: str) -> float:
        return statistics.median(each[part] for each in figures[key])

    rows = (
        [name]
        + [f"{number(median(key, part))} s" for part in ("seconds", "operator", "plane")]
        + [number(statistics.median(sum(each["writes"].values()) for each in figures[key]))]
        for key, name in {"bare": "The bare writes, with no operator", "runs": "boundedrun"}.items()
    )
    head = [f"{figures['count']:,} at once", "Time", "Operator's CPU", "Control plane's CPU", "Writes"]
    ratio = median("runs", "seconds") / median("bare", "seconds")
    return f"{table(head, rows)}\n\n{targets(('Time, against the bare writes', ratio, 1.5, 'times'))}"
