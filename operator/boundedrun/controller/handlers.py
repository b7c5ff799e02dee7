"""The kopf side: it watches runs and ladders, and each change leads to a pass in the work queue."""

import asyncio
import itertools
import random
import time
from collections.abc import Iterator
from typing import Any, cast

import kopf

from boundedrun.api.fields import GROUP, VERSION, Json
from boundedrun.controller.metrics import Metrics
from boundedrun.controller.runs.index import RunIndex
from boundedrun.controller.workqueue import Item, WorkQueue
from boundedrun.fleet.live_ladders import Fleet
from boundedrun.kube.client import Kube
from boundedrun.kube.credentials import login
from boundedrun.kube.informer import AFTER_REFUSAL
from boundedrun.kube.resources import LADDERS, RUNS
from boundedrun.runtime.tasks import Tasks


class _EndlessBackoffs:
    """Once kopf runs out of waits it lists every run again, or ends the operator."""

    def __iter__(self) -> Iterator[float]:
        return (AFTER_REFUSAL.after(failures, random.random()) for failures in itertools.count(1))


class _NoDiffs(kopf.DiffBaseStorage):
    """By default kopf copies each version of an object to compare it, which no event handler needs."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


async def watch(
    kube: Kube, runs: RunIndex, metrics: Metrics, fleet: Fleet, queue: WorkQueue, tasks: Tasks
) -> None:
    """There are only event handlers, which return nothing, so kopf writes no finalizer or annotation."""
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.ConnectionInfo:
        return login()

    @kopf.on.event(GROUP, VERSION, RUNS.plural, registry=registry)
    async def on_run(event: kopf.RawEvent, **_: Any) -> None:
        runs.see(cast(Json, event["object"]), event["type"] == "DELETED")
        runs.on_event(cast(Json, event["object"]), event["type"])

    @kopf.on.event(GROUP, VERSION, LADDERS.plural, registry=registry)
    async def on_ladder(event: kopf.RawEvent, **_: Any) -> None:
        see_ladder(cast(Json, event["object"]), event["type"] == "DELETED")
        if event["type"] is None:  # kopf is listing.
            queue.wake("deleted ladders")

    def see_ladder(raw: Json, gone: bool) -> None:
        fleet.see(raw, gone)
        if gone:
            queue.remove(raw["metadata"]["uid"])

    # When kopf has to list again, it does not report what was deleted in the meantime.
    async def find_deleted_runs() -> float:
        known = metrics.uids()
        for uid in known and known - await kube.uids(RUNS):
            runs.forget(uid)
        return time.time() + 300

    async def find_deleted_ladders() -> float:
        known = {ladder.uid: ladder.document for ladder in fleet.ladders.values()}
        for uid in known.keys() - await kube.uids(LADDERS):
            see_ladder(known[uid].raw, gone=True)
        return time.time() + 30

    queue.add("deleted runs", Item("finding deleted runs", find_deleted_runs))
    queue.add("deleted ladders", Item("finding deleted ladders", find_deleted_ladders))

    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.scanning.disabled = True  # Otherwise it needs to watch CRDs and namespaces.
    settings.networking.error_backoffs = _EndlessBackoffs()
    settings.watching.chunk_size = 500
    settings.watching.connect_timeout = 10
    settings.queueing.idle_timeout = 0.5
    # kopf.operator() would take every later task of the process for its own, and stop it.
    roots = await kopf.spawn_tasks(
        registry=registry,
        settings=settings,
        clusterwide=True,
        standalone=True,
        identity=cast(Any, "boundedrun"),  # by default it looks up the user's name, which a pod may lack
    )
    tasks.stop_on_signals()  # kopf has just replaced our signal handlers.
    try:
        done, _ = await asyncio.wait(roots, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for root in roots:
            root.cancel()
        await asyncio.wait(roots, timeout=1)
