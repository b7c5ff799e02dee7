"""One fault run, from an empty cluster to the evidence on each of its runs."""

import fcntl
import json
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from boundedrun.dev.simulator import Simulator
from faults import history, judge, provider
from faults.evidence import Evidence
from faults.storm import Storm, draw_blows
from faults.users import Users, calm_orders, draw_orders, warm_up_orders
from support.cluster import Cluster, eventually
from support.lab import Lab

CALM_SECONDS = 60
SETTLE_SECONDS = 180


def hold(root, *, seed, runs, faults, gap, longest_pause):
    """Returns the evidence on each run, and the faults that landed."""
    rng, diaries = random.Random(seed), root / "diaries"
    orders, blows = draw_orders(rng, runs), draw_blows(rng, faults, longest_pause)
    diaries.mkdir(parents=True)
    with Simulator() as sim, Cluster(root, gateways=2, history=True) as cluster, Lab(cluster, sim) as lab:
        models, before = provider.set_up(lab), []
        for batch in (warm_up_orders(), calm_orders()):
            with history.outages(cluster):
                Users(lab, batch, diaries, 0).attend(time.time() + CALM_SECONDS)
            _expect_success(lab, batch)
            before += batch
        history.expect_agreement(lab, whole=True)
        storm, users = Storm(lab, models, diaries), Users(lab, orders, diaries, faults * gap)
        with history.outages(cluster), ThreadPoolExecutor() as pool:
            attending = pool.submit(users.attend, time.time() + 1.5 * faults * gap + SETTLE_SECONDS)
            storm.blow(blows, gap)
            attending.result()
        eventually(lambda: cluster.metrics().total("boundedrun_operator_active"))
        history.expect_agreement(lab, whole=False)

        def gather():
            return _gather(lab, before + orders, diaries, storm.landed)

        # Events and metrics follow the status. The verdict says which never came.
        with suppress(AssertionError):
            eventually(lambda: not any(any(judge.silently_ended(seen)) for seen in gather()), timeout=20)
        return gather(), storm.landed


def _expect_success(lab, orders):
    """A storm over a system that does not work in calm would take minutes, and show nothing."""
    for order in orders:
        status = lab.cluster.get("runs", lab.namespace, order.name)["status"]
        assert status["phase"] == "Succeeded", f"before any fault, {order.name}: {status['message']}"


def _gather(lab, orders, diaries, hits):
    cluster, charges, events = lab.cluster, defaultdict(list), defaultdict(set)
    for name, charge in provider.charges(lab.sim):
        charges[name].append(charge)
    assert sum(map(len, charges.values())) == lab.sim.bill().calls
    for event in cluster.list("events", lab.namespace):
        events[event["involvedObject"]["name"]].add((event["type"], event["reason"]))
    runs = {run["metadata"]["name"]: run for run in cluster.list("runs", lab.namespace)}
    samples = cluster.metrics(cluster.operator.url)
    return [
        Evidence(
            order,
            runs[order.name],
            charges[order.name],
            _read(diaries / order.name),
            events[order.name],
            alerts=samples.total("boundedrun_exhausted", name=order.name) == 1,
            has_live_process=_is_locked(diaries / order.name),
            hits=hits,
        )
        for order in orders
    ]


def _read(diary):
    return [json.loads(line) for line in diary.read_text().splitlines()] if diary.exists() else []


def _is_locked(diary):
    with diary.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
