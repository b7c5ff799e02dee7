"""One pass over one ladder: list its rungs in its status, and post its Events."""

import time
from functools import partial
from math import inf

from boundedrun.api.ladder import FleetLadder
from boundedrun.api.ladder_status import Overrun, RungStatus
from boundedrun.controller.events import EventRecorder
from boundedrun.controller.workqueue import Item, WorkQueue
from boundedrun.core.routing.ladder_summary import label
from boundedrun.core.run import due_events
from boundedrun.fleet.health import RungHealth
from boundedrun.fleet.live_ladders import Fleet, LiveLadder
from boundedrun.fleet.rungs import BrokenRung, LiveRung
from boundedrun.kube.client import Kube

_WRITE_SECONDS = 3


def enqueue(kube: Kube, fleet: Fleet, health: RungHealth, queue: WorkQueue) -> None:
    """Queues a pass over each ladder. A change to a Secret can concern any of them."""
    for name, ladder in fleet.ladders.items():
        reconciler = LadderReconciler(kube, fleet, health, ladder)
        queue.add(ladder.uid, Item(f"FleetLadder {name}", reconciler.reconcile))


class LadderReconciler:
    def __init__(self, kube: Kube, fleet: Fleet, health: RungHealth, ladder: LiveLadder) -> None:
        self._fleet, self._health, self._name = fleet, health, ladder.name
        self._events = EventRecorder(kube, "FleetLadder")
        self._laid_out: LiveLadder | None = None

    async def reconcile(self) -> float:
        if (ladder := self._fleet.ladders.get(self._name)) is None:
            return inf
        if self._laid_out is not ladder or self._overdue_at(ladder) < time.time():
            await ladder.document.update(partial(self._lay_out, ladder))
            self._laid_out = ladder
        stored = ladder.document.value
        await self._events.post(stored.metadata, due_events.for_ladder(stored, time.time()))
        return max(self._overdue_at(ladder), time.time() + 1)

    def _overdue_at(self, ladder: LiveLadder) -> float:
        """When to write a rung's health again, if status still lacks it because the first write was lost."""
        pairs = ((entry, self._health.known.get(entry.revision)) for entry in ladder.status.rungs)
        unwritten = (
            health.at for entry, health in pairs if health and (entry.probed_at or 0) + 1 < health.at
        )
        return min(unwritten, default=inf) + _WRITE_SECONDS

    def _lay_out(self, ladder: LiveLadder, draft: FleetLadder) -> None:
        status = draft.status
        before = {entry.revision: entry for entry in status.rungs}
        overruns = self._lasting_overruns(ladder, status.rungs)
        status.observed_generation, status.secrets_namespace = ladder.generation, self._fleet.namespace
        status.notifying_since = (status.notifying_since or time.time()) if ladder.spec.notify else None
        status.rungs = [self._entry(rung, before) for rung in ladder.resolved]
        for entry in status.rungs:
            entry.overrun = entry.overrun or overruns.get(label(entry))

    def _lasting_overruns(self, ladder: LiveLadder, entries: list[RungStatus]) -> dict[str, Overrun]:
        """How a model is billed does not change with its key, so a new revision inherits the overrun.

        A change of type that was made while no operator ran goes unseen. That errs towards wider holds.
        """
        earlier = {p.name: p.type for p in (self._laid_out or ladder).spec.providers}
        alike = {p.name for p in ladder.spec.providers if earlier.get(p.name) == p.type}
        return {label(e): e.overrun for e in entries if e.overrun and e.provider in alike}

    def _entry(self, rung: LiveRung | BrokenRung, before: dict[str, RungStatus]) -> RungStatus:
        if isinstance(rung, BrokenRung):
            reason, message = rung.skip.reason, rung.skip.message
            return RungStatus(
                role=rung.role, provider=rung.provider, model=rung.model, reason=reason, message=message
            )
        price = rung.target.price.in_force() if rung.target and rung.target.price else None
        place = {"role": rung.role, "provider": rung.endpoint.name, "model": rung.model, "price": price}
        blank = RungStatus(role="", provider="", model="", revision=rung.revision)
        entry = before.get(rung.revision, blank).model_copy(update=place)
        entry.service_tier = rung.service_tier
        if health := self._health.known.get(rung.revision):
            health.write_to(entry)
        return entry
