"""One fault run, from an empty cluster to the evidence on each of its runs."""

import fcntl
import json
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from boundedrun.dev.simulator import Simulator
from faults import group_judge, groups, history, judge, provider
from faults.evidence import Evidence
from faults.group_judge import GroupEvidence
from faults.patience import Patience
from faults.storm import Storm, draw_blows
from faults.users import Users, calm_orders, draw_orders, warm_up_orders
from support.cluster import Cluster, eventually
from support.lab import Lab


class Trial(NamedTuple):
    evidence: list
    """On each run that is in no group."""
    groups: list
    landed: list
    quota: dict
    billed: int

    def violations(self):
        return judge.violations(self.evidence) | group_judge.violations(self.groups, self.quota, self.billed)


def hold(root, *, seed, runs, faults, gap, longest_pause):
    rng, diaries = random.Random(seed), root / "diaries"
    orders, blows = draw_orders(rng, runs), draw_blows(rng, faults, longest_pause)
    drawn = groups.draw_groups(rng, max(runs // 12, len(groups.KINDS)))
    diaries.mkdir(parents=True)
    with Simulator() as sim, Cluster(root, gateways=2, history=True) as cluster, Lab(cluster, sim) as lab:
        models, before = provider.set_up(lab), []
        groups.set_quota(lab)
        for batch in (warm_up_orders(), calm_orders()):
            with history.outages(cluster):
                Users(lab, batch, diaries, 0).attend(Patience(diaries))
            _expect_success(lab, batch)
            before += batch
        history.expect_agreement(lab, whole=True)
        storm, users = Storm(lab, models, diaries), Users(lab, orders, diaries, faults * gap)
        with history.outages(cluster), ThreadPoolExecutor() as pool:
            everyone = (users, groups.GroupUsers(lab, drawn, diaries, faults * gap))
            attending = [pool.submit(each.attend, Patience(diaries)) for each in everyone]
            storm.blow(blows, gap)
            for each in attending:
                each.result()
        eventually(lambda: cluster.metrics().total("boundedrun_operator_active"))
        history.expect_agreement(lab, whole=False)

        def gather():
            evidence = _gather(lab, before + orders, diaries, storm.landed)
            of_groups = [_gather_group(lab, group, diaries) for group in drawn]
            return Trial(evidence, of_groups, storm.landed, groups.quota_status(lab), sim.bill().pico_usd)

        def has_caught_up():
            found = gather().violations()
            return not (found["silently_ended"] or found["group_alerted_wrongly"] or found["quota_leaked"])

        # Events, metrics and the quota's report follow the status. The verdict says which never came.
        with suppress(AssertionError):
            eventually(has_caught_up, timeout=20)
        return gather()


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


def _gather_group(lab, group, diaries):
    cluster, prefix, charges = lab.cluster, f"{group.name}-", defaultdict(list)
    for name, charge in provider.charges(lab.sim):
        if name.startswith(prefix):
            charges[name].append(charge)
    written = [path for path in diaries.glob(f"{prefix}*") if path.stat().st_size]
    samples = cluster.metrics(cluster.operator.url)
    alerts = [*samples.named("boundedrun_exhausted"), *samples.named("boundedrun_batch_exhausted")]
    return GroupEvidence(
        group,
        cluster.get(group.resource, lab.namespace, group.name),
        [run for run in cluster.list("runs", lab.namespace) if run["metadata"]["name"].startswith(prefix)],
        {path.name: _read(path) for path in written},
        dict(charges),
        {(event["type"], event["reason"]) for event in cluster.events(lab.namespace, group.name)},
        [name for alert in alerts if f"{(name := alert.labels['name'])}-".startswith(prefix)],
        [path.name for path in written if _is_locked(path)],
    )


def _read(diary):
    return [json.loads(line) for line in diary.read_text().splitlines()] if diary.exists() else []


def _is_locked(diary):
    with diary.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
