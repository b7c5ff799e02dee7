"""The metrics of batches. They are read off status, so they survive a restart."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import get_args

from prometheus_client import Metric
from prometheus_client.registry import Collector

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import ACKNOWLEDGED, Phase
from boundedrun.controller.metrics import gauge
from boundedrun.core.batch import totals


class BatchMetrics(Collector):
    def __init__(self, batches: Callable[[], Iterable[BoundedBatch]]) -> None:
        self._batches = batches

    def collect(self) -> Iterator[Metric]:
        named, now = ("namespace", "name"), time.time()
        exhausted = gauge("batch_exhausted", "1 while exhausted and not acknowledged.", *named, "reason")
        items = gauge("batch_items", "Items by state, for batches that have not succeeded.", *named, "state")
        used = gauge("batch_budget_used_ratio", "Spend over limit, for running batches.", *named, "ceiling")
        by_phase = Counter[tuple[str, str]]()
        for batch in self._batches():
            status, who = batch.status, [batch.metadata.namespace, batch.metadata.name]
            by_phase[batch.metadata.namespace, status.phase] += 1
            if status.phase == "Exhausted" and ACKNOWLEDGED not in batch.metadata.annotations:
                exhausted.add_metric([*who, status.reason], 1)
            for state, count in status.counts if status.phase != "Succeeded" else ():
                if state != "total":
                    items.add_metric([*who, state], count)
            for ceiling in totals.ceilings(batch, now) if status.phase == "Running" else ():
                if ceiling.is_set and ceiling.limit:
                    used.add_metric([*who, ceiling.field], ceiling.spent / ceiling.limit)
        counts = gauge("batches", "Batches, by phase.", "namespace", "phase")
        for namespace in {namespace for namespace, _ in by_phase}:
            for phase in get_args(Phase):
                counts.add_metric([namespace, phase], by_phase[namespace, phase])
        yield from (counts, exhausted, items, used)
