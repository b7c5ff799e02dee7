"""Starts the operator. It stands by until it holds the Lease."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import certifi
from aiohttp import web

from boundedrun.api import units
from boundedrun.controller import handlers
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.controller.accounts.quota_status import QuotaReports
from boundedrun.controller.accounts.quotas import Quotas
from boundedrun.controller.accounts.sweeper import Sweeper
from boundedrun.controller.batches.index import BatchIndex
from boundedrun.controller.batches.metrics import BatchMetrics
from boundedrun.controller.expiry import Expiry
from boundedrun.controller.jobs.manager import JobManager
from boundedrun.controller.jobs.manifests import Installation
from boundedrun.controller.ladders import reconciler as ladders
from boundedrun.controller.ladders.probes import Probes
from boundedrun.controller.metrics import Metrics
from boundedrun.controller.notifications.courier import Courier
from boundedrun.controller.notifications.outbox import Outbox
from boundedrun.controller.recording import api_service
from boundedrun.controller.recording.recorder import Recorder
from boundedrun.controller.runs import waitlist
from boundedrun.controller.runs.admission import Gate
from boundedrun.controller.runs.children import Families
from boundedrun.controller.runs.cleanup import Cleanup
from boundedrun.controller.runs.gateways import Gateways
from boundedrun.controller.runs.index import RunIndex
from boundedrun.controller.runs.reconciler import RunReconciler
from boundedrun.controller.workqueue import WORKERS, WorkQueue
from boundedrun.core.retention import Retention
from boundedrun.fleet.health import RungHealth
from boundedrun.fleet.live_ladders import Fleet
from boundedrun.kube.client import Kube
from boundedrun.kube.records import Records
from boundedrun.providers.backends.probe import Prober
from boundedrun.runtime import service
from boundedrun.runtime.leader_election import Leadership
from boundedrun.runtime.service import setting
from boundedrun.runtime.tasks import Tasks


@dataclass(frozen=True)
class Settings(service.Settings):
    gateway_url: str = setting("GATEWAY_URL", "http://boundedrun-gateway.boundedrun-system.svc")
    gateway_ca: str = setting("GATEWAY_CA")
    """The path of the CA that signed the gateway's certificate, if pods would not trust it otherwise."""
    image: str = setting("IMAGE", "boundedrun")
    keep_succeeded: str = setting("KEEP_SUCCEEDED")
    keep_exhausted: str = setting("KEEP_EXHAUSTED")

    def retention(self) -> Retention:
        texts = self.keep_succeeded, self.keep_exhausted
        return Retention(*(units.parse_duration(text) if text else None for text in texts))

    def installation(self) -> Installation:
        # Most clients take one file in place of their usual CAs, so it has to hold those too.
        trusted = Path(self.gateway_ca).read_text() + "\n" + certifi.contents() if self.gateway_ca else ""
        return Installation(self.gateway_url.rstrip("/"), self.image, trusted)


async def _operate(settings: Settings, kube: Kube, prober: Prober, tasks: Tasks) -> None:
    fleet, records = Fleet(kube, settings.namespace), Records(kube, settings.namespace)
    health, metrics, queue = RungHealth(fleet, tasks), Metrics(fleet), WorkQueue()
    jobs = JobManager(kube, settings.installation(), queue.wake)
    books = Bookkeeper(kube, Quotas(kube, fleet, records), queue.wake)
    metrics.registry.register(QuotaReports(kube, fleet, books, queue))
    gate, gateways = Gate(fleet, health, records, books), Gateways(kube, settings.namespace, queue.wake)
    probes = Probes(fleet, health, prober, metrics, queue, tasks)
    outbox = Outbox(fleet, records, metrics.registry)
    outbox.on_queued = Courier(kube, fleet, outbox, tasks).take
    expiry = Expiry(kube, settings.retention())
    families = Families(kube, records, books.holders, queue)
    reconciler = partial(RunReconciler, kube, jobs, gate, gateways, outbox, expiry, families)
    runs = RunIndex(queue, metrics, books, families, reconciler)
    metrics.runs, runs.on_waiting = runs.__iter__, lambda run: probes.hurry(run.spec.ladder)
    probes.awaited_ladders = lambda: {
        run.spec.ladder for run in runs.waiting.values() if run.status.waiting_since
    }
    if recorder := Recorder(kube, metrics.registry, tasks) if settings.history == "true" else None:
        runs.on_event = recorder.runs.see
        jobs.tell_of_pods(recorder.logs.see)
    batches = BatchIndex(kube, queue, books, outbox, expiry)
    metrics.registry.register(BatchMetrics(batches.__iter__))
    ladders_changed = asyncio.Event()
    fleet.listeners += [ladders_changed.set, lambda: ladders.enqueue(kube, fleet, health, queue)]
    informers = [
        records.informer,
        *fleet.supporting_informers,
        *jobs.informers,
        gateways.informer,
        books.quotas.informer,
        *batches.informers,
    ]

    app = web.Application()
    app.add_routes(service.admin_routes(metrics.registry, informers, lambda: True))
    runner = await service.listen(app, settings.listen)
    leadership = Leadership(kube, settings.namespace, settings.replica)
    if await tasks.unless_stopped(leadership.win()):
        tasks.spawn(leadership.keep(), vital=True)
        if await tasks.unless_stopped(tasks.follow(informers)) and await tasks.unless_stopped(fleet.load()):
            metrics.is_active = True
            outbox.load()
            await tasks.unless_stopped(books.quotas.load())
            for _ in range(WORKERS):
                tasks.spawn(queue.work(), vital=True)
            tasks.spawn(handlers.watch(kube, runs, metrics, fleet, queue, tasks), vital=True)
            tasks.spawn(waitlist.keep(runs, gate, queue, ladders_changed), vital=True)
            tasks.spawn(Cleanup(kube, settings.namespace, records, runs, gateways).run(), vital=True)
            tasks.spawn(Sweeper(books).run(), vital=True)
            if recorder:
                tasks.spawn(recorder.run())
                tasks.spawn(api_service.remove_when_down(kube))
            await tasks.stop.wait()
        await tasks.close()
        await leadership.resign()
        if recorder:
            await recorder.flush()
    await runner.cleanup()


async def main(settings: Settings) -> None:
    logging.getLogger("kopf").setLevel(logging.WARNING)  # it logs a line for each event that it handles
    tasks = Tasks()
    tasks.stop_on_signals()
    async with Kube.connect() as kube, Prober() as prober:
        await _operate(settings, kube, prober, tasks)
    if tasks.failed:
        raise SystemExit(1)


if __name__ == "__main__":
    service.run(main(settings := Settings()), settings)
