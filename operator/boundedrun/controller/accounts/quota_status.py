"""Reports each namespace's use of its quotas, in their status and as metrics. No budget depends on this."""

import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.ladder import UPSTREAM
from boundedrun.api.quota import MAX_OFFERED_RUNGS, BudgetQuota, OfferedRung
from boundedrun.api.reasons import Admission
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.controller.accounts.books import QuotaBook
from boundedrun.controller.events import EventRecorder
from boundedrun.controller.workqueue import Item, WorkQueue
from boundedrun.core import conditions
from boundedrun.core.accounts import quota_report
from boundedrun.core.accounts.quota import Quota
from boundedrun.core.budget import account as sums
from boundedrun.core.routing.ladder_summary import label
from boundedrun.core.run.due_events import Event
from boundedrun.fleet.live_ladders import Fleet, LiveLadder
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Status, Unreadable
from boundedrun.kube.resources import QUOTAS

_REFRESH_SECONDS = 3
_OF_LIMIT = ("namespace", "quota", "period")
_GAUGES = {
    "limit_usd": ("Dollars that a quota allows in a day or a month.", _OF_LIMIT),
    "spent_usd": ("Dollars spent in the period, including by runs under way.", _OF_LIMIT),
    "booked_usd": ("Dollars that runs under way may yet spend.", _OF_LIMIT),
    "max_running": ("The most runs that a BudgetQuota allows at once.", ("namespace", "quota")),
    "running": ("Slots that runs and batches hold.", ("namespace",)),
    "queued": ("Runs and batches that wait for the namespace's quota.", ("namespace",)),
}


class _Standing(NamedTuple):
    book: QuotaBook
    record: Quota
    live: dict[str, int]


class QuotaReports(Collector):
    def __init__(self, kube: Kube, fleet: Fleet, books: Bookkeeper, queue: WorkQueue) -> None:
        self._kube, self._fleet, self._books, self._queue = kube, fleet, books, queue
        self._documents: dict[str, Status[BudgetQuota]] = {}
        books.quotas.listeners.append(self._see)

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"boundedrun_quota_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _GAUGES.items()
        }
        for namespace in filter(self._fleet.has_namespace, self._books.quotas.namespaces()):
            try:
                for name, labels, value in self._samples(namespace, time.time()):
                    gauges[name].add_metric([namespace, *labels], value)
            except Unreadable:
                continue
        yield from gauges.values()

    def _samples(self, namespace: str, now: float) -> Iterator[tuple[str, list[str], float]]:
        book, record, live = self._standing(namespace)
        for limit in book.limits:
            labels = [f"{limit.kind}/{limit.name}", limit.period]
            spent, booked = quota_report.use(record, live, limit.period, limit.ladder, now)
            for name, pico in (("limit_usd", limit.limit), ("spent_usd", spent), ("booked_usd", booked)):
                yield name, labels, units.to_usd(pico)
        for each in book.quotas:
            if each.spec.max_running is not None:
                yield "max_running", [f"BudgetQuota/{each.metadata.name}"], each.spec.max_running
        yield "running", [], sums.slots_taken(record)
        yield "queued", [], self._books.lines.waiting_for_quota(namespace)

    def _see(self, raw: Json, gone: bool) -> None:
        meta, uid = raw["metadata"], raw["metadata"]["uid"]
        if gone:
            self._documents.pop(uid, None)
            self._queue.remove(uid)
            return
        is_new = uid not in self._documents
        document = self._documents.setdefault(uid, Status(self._kube, QUOTAS, raw, BudgetQuota))
        document.offer(raw)
        # A pass after each write of our own would rewrite the status as fast as the spend moves.
        if is_new or raw["status"]["observedGeneration"] < meta["generation"]:
            report = partial(self._report, document, EventRecorder(self._kube, "BudgetQuota"))
            self._queue.add(uid, Item(f"BudgetQuota {meta['namespace']}/{meta['name']}", report))

    def _standing(self, namespace: str) -> _Standing:
        book = self._books.quotas.book(namespace, [ladder.name for ladder in self._ladders(namespace)])
        record, holders = book.document.value, self._books.holders
        return _Standing(book, record, {uid: holders.spent_under(uid) or 0 for uid in record.bookings})

    def _ladders(self, namespace: str) -> list[LiveLadder]:
        ladders = sorted(self._fleet.ladders.items())
        return [
            ladder for _, ladder in ladders if self._fleet.selects(ladder.spec.namespace_selector, namespace)
        ]

    async def _report(self, document: Status[BudgetQuota], events: EventRecorder) -> float:
        await document.update(self._describe)
        near = conditions.find(document.value.status.conditions, quota_report.NEARLY_GONE)
        if near and near.status == "True":
            warning = Event(near.last_transition_time, True, near.reason, near.message)
            await events.post(document.value.metadata, [warning])
        return time.time() + _REFRESH_SECONDS

    def _describe(self, draft: BudgetQuota) -> None:
        meta, status, now = draft.metadata, draft.status, time.time()
        try:
            book, record, live = self._standing(meta.namespace)
        except Unreadable as fault:
            reason = Admission.RECORD_UNREADABLE
            conditions.set_condition(
                status.conditions, "Ready", False, reason, str(fault), meta.generation, now
            )
            return
        quota_report.describe(draft, record, live, book.limits, now)
        status.queued = self._books.lines.waiting_for_quota(meta.namespace)
        status.rungs = [
            OfferedRung(ladder=ladder.name, role=rung.role, model=label(rung), price=rung.price)
            for ladder in self._ladders(meta.namespace)
            for rung in ladder.status.rungs
            if rung.role != UPSTREAM
        ][:MAX_OFFERED_RUNGS]
