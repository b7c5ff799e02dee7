"""Batches: what an item costs the operator, how soon a slot is refilled, and how much of a total is used."""

import asyncio
import json
import random
import statistics
import sys
import time

from benchmarks.processes import cpu_seconds
from benchmarks.stage import Stage, rung, stage
from benchmarks.tables import ms, table, targets
from boundedrun.kube.client import Kube
from boundedrun.kube.informer import Informer
from boundedrun.kube.resources import RUNS
from support.batches import Batch, spending
from support.cluster import manifest
from support.lab import agent

PARALLELISM = 16
SAMPLED_ITEMS, SAMPLED_PARALLELISM = 100, 4
CENT_A_CALL = {"inputUSDPerMillion": 0, "outputUSDPerMillion": 500}
CEILING = 0.25
HOURS = 4 * 3600


def measure(quick: bool) -> dict:
    few, many = (50, 200) if quick else (500, 5000)
    return {
        "total": total(few),
        "sampled": [sampled(count, inline) for count in (few, many) for inline in (False, True)],
    }


def empty_batch(stage: Stage, count: int, parallelism: int, *, inline: bool) -> Batch:
    """Each item's pod runs `true`, so nearly all that it costs is the cluster's own work."""
    items = [{"name": f"item-{n}", "goal": f"Fix issue {n}"} for n in range(count)]
    spec = {"parallelism": parallelism, "budget": {"wallTime": "10h"}, "run": {"roles": []}}
    if not inline:
        tasks = manifest("ConfigMap", "tasks", data={"tasks.json": json.dumps(items)}, immutable=True)
        stage.cluster.apply(tasks, namespace=stage.namespace)
        items, spec["itemsFrom"] = None, [{"name": "tasks"}]
    return Batch.make(stage, items, ["true"], **spec)


def until_at_rest(batch: Batch) -> dict:
    """It looks seldom, since each look is work for the API server."""
    give_up_at = time.monotonic() + HOURS
    while time.monotonic() < give_up_at:
        found = batch.get()
        status = found["status"]
        is_current = status["observedGeneration"] == found["metadata"]["generation"]
        if is_current and status["phase"] in ("Succeeded", "Exhausted") and not status["account"]["bookings"]:
            return status
        time.sleep(1)
    raise TimeoutError(batch.status)


def sampled(count: int, inline: bool) -> dict:
    with stage() as ready:
        return {"items": count, "inline": inline} | asyncio.run(_first_items(ready, count, inline))


async def _first_items(stage: Stage, count: int, inline: bool) -> dict:
    """The n-th success frees the slot in which item n + parallelism starts."""
    wanted = min(SAMPLED_ITEMS, count - SAMPLED_PARALLELISM)
    started, succeeded, enough = {}, {}, asyncio.Event()

    def see(raw: dict, gone: bool) -> None:
        if "start" in raw["status"]:
            started.setdefault(raw["metadata"]["name"], time.perf_counter())
        if raw["status"].get("phase") == "Succeeded":
            succeeded.setdefault(raw["metadata"]["name"], time.perf_counter())
        if len(started) >= wanted + SAMPLED_PARALLELISM:
            enough.set()

    async with Kube.connect(stage.cluster.kubeconfig) as kube:
        watch = Informer(kube, RUNS, see, namespace=stage.namespace, slim=lambda _: None)
        task = asyncio.create_task(watch.run())
        await watch.synced.wait()
        await asyncio.to_thread(empty_batch, stage, count, SAMPLED_PARALLELISM, inline=inline)
        before = [cpu_seconds(stage.pid(name)) for name in ("operator", "apiserver")]
        await asyncio.wait_for(enough.wait(), HOURS)
        after = [cpu_seconds(stage.pid(name)) for name in ("operator", "apiserver")]
        task.cancel()
    starts = [*started.values()][SAMPLED_PARALLELISM:]
    gaps = sorted(start - end for start, end in zip(starts, succeeded.values(), strict=False))
    cpu, apiserver = ((end - start) / wanted for start, end in zip(before, after, strict=True))
    return {"cpu": cpu, "apiserver": apiserver, "refill": statistics.median(gaps), "slowest_refill": gaps[-1]}


def total(count: int) -> dict:
    """Most items cost a cent or two, and a few cost twenty. The total pays for about two thirds of them."""
    rng = random.Random(1)
    calls = [min(round(rng.lognormvariate(0.7, 1)) + 1, 20) for _ in range(count)]
    budget = round(sum(calls) * 2 / 3) / 100
    command = [sys.executable, "-IS", *agent("spend")[1:]]
    with stage() as ready:
        ready.standard_ladder(worker=[rung("instant", price=CENT_A_CALL)])
        run = {"roles": ["worker"], "gracePeriod": "30s"}
        items = spending(*calls)
        batch = Batch.make(
            ready, items, command, total=budget, each=CEILING, parallelism=PARALLELISM, run=run
        )
        first, billed = until_at_rest(batch), ready.sim.bill()["calls"]
        assert first["reason"] == "CostExhausted", first
        batch.patch(budget={"costUSD": 3 * budget})
        assert until_at_rest(batch)["phase"] == "Succeeded"
        return {
            "items": count,
            "budget": budget,
            "billed": billed / 100,
            "done": first["counts"]["succeeded"],
            "repeated_calls": ready.sim.bill()["calls"] - sum(calls),
        }


def report(figures: dict) -> str:
    used = figures["total"]
    refills = {inline: [r for r in figures["sampled"] if r["inline"] == inline] for inline in (False, True)}
    verdicts = targets(
        ("Slowest refill, from a ConfigMap", max(row["slowest_refill"] for row in refills[False]), 1, "s"),
        ("Slowest refill, from `spec.items`", max(row["slowest_refill"] for row in refills[True]), 1, "s"),
        ("The total left unused", 100 * (1 - used["billed"] / used["budget"]), 5, "%"),
        ("Calls made twice", used["repeated_calls"], 0, ""),
    )
    spent = (
        f"{used['items']} items that cost from 1 to 20 cents, with a ceiling of ${CEILING} each, were billed "
        f"${used['billed']:.2f} of ${used['budget']:.2f} before the batch was exhausted with {used['done']} "
        "done. It was then extended, and finished."
    )
    return "\n\n".join([_samples(figures["sampled"]), spent, verdicts])


def _samples(rows: list[dict]) -> str:
    head = ["", "Operator's CPU an item", "API server's", "Median refill", "Slowest"]
    cells = (
        [f"{row['items']:,} items in {'`spec.items`' if row['inline'] else 'a ConfigMap'}"]
        + [ms(row[part]) for part in ("cpu", "apiserver", "refill", "slowest_refill")]
        for row in rows
    )
    what = f"The first {SAMPLED_ITEMS} items, {SAMPLED_PARALLELISM} at once."
    return f"{what} A refill is from one run's success to the next run's admission.\n\n{table(head, cells)}"
