"""Wakes the runs that wait for a ladder or for room to extend, once a change can let them in."""

import asyncio
import time

from boundedrun.api.fields import MAX_LINE
from boundedrun.api.reasons import Admission
from boundedrun.api.run import BoundedRun
from boundedrun.api.units import clip
from boundedrun.controller.runs.admission import Gate
from boundedrun.controller.runs.index import RunIndex
from boundedrun.controller.workqueue import WorkQueue
from boundedrun.core import conditions
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.core.routing.independence import change_of
from boundedrun.kube.documents import Unreadable
from boundedrun.runtime.tasks import nap

_LOOK_EVERY_SECONDS = 3
"""No event tells the waitlist that a quota or a record of models has changed, or that a day has ended."""
_BETWEEN_LOOKS_SECONDS = 0.1


async def keep(runs: RunIndex, gate: Gate, queue: WorkQueue, ladders_changed: asyncio.Event) -> None:
    """A pass over a run costs hundreds of times more than asking here whether it would change anything."""
    while True:
        await nap(ladders_changed, _LOOK_EVERY_SECONDS)
        forecast = _Forecast(gate, time.time())
        for run in runs.waiting.values():
            try:
                has_changed = forecast.differs(run)
            except Unreadable:
                has_changed = _stated_refusal(run) != Admission.RECORD_UNREADABLE
            if has_changed:
                queue.wake(run.metadata.uid)
        await asyncio.sleep(_BETWEEN_LOOKS_SECONDS)


class _Forecast:
    """What the gate would say at one moment. Runs that are alike share the work."""

    def __init__(self, gate: Gate, now: float) -> None:
        self._gate, self._now = gate, now
        self._verdicts: dict[tuple[object, ...], NotAdmitted | None] = {}

    def differs(self, run: BoundedRun) -> bool:
        if run.status.waiting_since and (refusal := self._check_ladder(run)):
            return refusal.reason != _stated_refusal(run)
        refusal = self._gate.forecast(run, self._now).refusal
        return (
            bool(run.status.waiting_since)
            or (refusal and clip(refusal.message, MAX_LINE)) != run.status.over_quota
        )

    def _check_ladder(self, run: BoundedRun) -> NotAdmitted | None:
        spec = run.spec
        if run.status.provenance.claims:
            return self._gate.check_ladder(run, self._now)
        asks = (spec.ladder, tuple(spec.roles), tuple(spec.upstreams), spec.fallback, change_of(run))
        if (key := (run.metadata.namespace, *asks)) not in self._verdicts:
            self._verdicts[key] = self._gate.check_ladder(run, self._now)
        return self._verdicts[key]


def _stated_refusal(run: BoundedRun) -> str:
    admitted = conditions.find(run.status.conditions, "Admitted")
    return admitted.reason if admitted else ""
