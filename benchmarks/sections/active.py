"""What the control plane pays for a fleet in steady state, in which every run calls every 5 s."""

import asyncio
import base64
import random
import time
from collections import Counter

import httpx

from benchmarks import load, wires
from benchmarks.load import Caller, Proxy
from benchmarks.objects import create_all
from benchmarks.processes import cpu_seconds, megabytes
from benchmarks.stage import Stage, stage
from benchmarks.tables import number, table, targets
from boundedrun.kube.client import Kube
from boundedrun.kube.resources import RUNS, SECRETS

CALL_SECONDS = 5
GOAL = 10_000
_RAMP_SECONDS = 45
_WARM_SECONDS = 110
"""By then even the last run to begin has had a whole interval between writes."""
_WINDOW_SECONDS = 60
_SCRAPE_SECONDS = 30


def measure(quick: bool) -> dict:
    with stage() as ready:
        return {"fleets": asyncio.run(_grow(ready, [1000] if quick else [1000, 2000, 3000]))}


async def _grow(ready: Stage, sizes: list[int]) -> list[dict]:
    fleets, calls = [], Counter()
    request = wires.conversation("chat", 1000)
    async with (
        Kube.connect(ready.cluster.kubeconfig) as kube,
        load.client() as web,
        asyncio.TaskGroup() as group,
    ):
        agents: dict[str, asyncio.Task] = {}
        for size in sizes:
            await create_all(kube, RUNS, ready.namespace, (_run(ready, n) for n in range(len(agents), size)))
            while len(agents) < size:
                await asyncio.sleep(3)
                for token in await _tokens(kube, ready.namespace) - agents.keys():
                    proxy = Proxy("boundedrun", ready.cluster.gateways[0], token)
                    agents[token] = group.create_task(
                        _work(Caller(web, proxy, "chat", "instant", request), calls)
                    )
            await asyncio.sleep(_WARM_SECONDS)
            fleets.append({"runs": size} | await _window(ready, calls))
        for agent in agents.values():
            agent.cancel()
    return fleets


def _run(ready: Stage, index: int) -> dict:
    body = ready.manifest([], f"run-{index}", roles=["instant"], wallTime="24h", maxRepeats=10**6)
    del body["spec"]["template"]
    return body


async def _tokens(kube: Kube, namespace: str) -> set[str]:
    return {
        base64.b64decode(secret["data"]["token"]).decode() for secret in await kube.list(SECRETS, namespace)
    }


async def _work(caller: Caller, calls: Counter) -> None:
    await asyncio.sleep(random.uniform(0, _RAMP_SECONDS))
    while True:
        began = time.monotonic()
        await caller.call()
        calls["made"] += 1
        await asyncio.sleep(began + CALL_SECONDS - time.monotonic())


async def _window(ready: Stage, calls: Counter) -> dict:
    pids = {name: ready.pid(name) for name in ("operator", "apiserver", "etcd")}
    pids["gateway"] = ready.cluster.gateways[0].pid

    def read() -> Counter:
        writes = sum(count for resource, count in ready.writes().items() if resource != "leases")
        cpu = {name: cpu_seconds(pid) for name, pid in pids.items()}
        return Counter(cpu | {"writes": writes, "calls": calls["made"], "seconds": time.monotonic()})

    before = await asyncio.to_thread(read)
    for _ in range(_WINDOW_SECONDS // _SCRAPE_SECONDS):
        scrape = asyncio.to_thread(httpx.get, f"{ready.cluster.operator.url}/metrics", trust_env=False)
        page, _ = await asyncio.gather(scrape, asyncio.sleep(_SCRAPE_SECONDS))
        page.raise_for_status()
    used = await asyncio.to_thread(read) - before
    memory = {name: megabytes(pids[name]) for name in ("operator", "gateway")}
    cores = {name: used[name] / used["seconds"] for name in pids}
    return {
        "cores": cores,
        "mb": memory,
        "calls": used["calls"] / used["seconds"],
        "writes": used["writes"] / used["calls"],
    }


def report(figures: dict) -> str:
    fleets = figures["fleets"]
    rows = {
        "Calls a second": lambda fleet: fleet["calls"],
        "Writes a call": lambda fleet: fleet["writes"],
        "The operator, in cores": lambda fleet: fleet["cores"]["operator"],
        "The gateway, in cores": lambda fleet: fleet["cores"]["gateway"],
        "The API server and etcd, in cores": lambda fleet: (
            fleet["cores"]["apiserver"] + fleet["cores"]["etcd"]
        ),
        "The operator's memory, in MB": lambda fleet: fleet["mb"]["operator"],
        "The gateway's memory, in MB": lambda fleet: fleet["mb"]["gateway"],
    }
    measured = table(
        ["Active runs", *(f"{fleet['runs']:,}" for fleet in fleets)],
        ([name, *(number(read(fleet)) for fleet in fleets)] for name, read in rows.items()),
    )
    largest = fleets[-1]
    verdicts = targets(
        ("Writes a call, measured", largest["writes"], 0.1, "writes"),
        (
            f"The operator at {GOAL:,} runs, multiplied out",
            largest["cores"]["operator"] * GOAL / largest["runs"],
            1,
            "cores",
        ),
    )
    return f"{measured}\n\n{verdicts}"


def headline(figures: dict) -> str:
    fleet = figures["fleets"][-1]
    scale, cores = GOAL / fleet["runs"], fleet["cores"]
    rows = [
        ("Calls a second", fleet["calls"]),
        ("Writes a second", fleet["writes"] * fleet["calls"]),
        ("Operator, cores", cores["operator"]),
        ("Gateways, cores", cores["gateway"]),
        ("API server and etcd, cores", cores["apiserver"] + cores["etcd"]),
        ("Operator, MB", fleet["mb"]["operator"]),
    ]
    head = [
        f"Runs that each call every {CALL_SECONDS} s",
        f"{fleet['runs']:,}, measured",
        f"{GOAL:,}, multiplied out",
    ]
    return table(head, ((name, number(value), number(value * scale)) for name, value in rows))
