"""The health of rungs. A process writes what it learns to the ladders' status, for the others to read."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from contextlib import suppress

from boundedrun.api.ladder import FleetLadder
from boundedrun.api.ladder_status import Overrun, RungStatus
from boundedrun.api.ledger import ModelClaim
from boundedrun.api.run import BoundedRun
from boundedrun.core.routing import circuit_breaker
from boundedrun.core.routing.choice import Snapshot
from boundedrun.core.routing.circuit_breaker import Health
from boundedrun.fleet.live_ladders import Fleet, LiveLadder
from boundedrun.fleet.rungs import BrokenRung, LiveRung
from boundedrun.kube.documents import Gone
from boundedrun.kube.errors import ApiError
from boundedrun.providers.backends.failures import Failure
from boundedrun.runtime.tasks import Tasks

log = logging.getLogger(__name__)

_CLAIM_SECONDS = 2
_PAUSE_SECONDS_PER_RUNG = 0.002
"""A write costs by the size of the ladder, so a long one gathers its edits for longer."""
_MOST_EDITS = 4096

Edit = Callable[[RungStatus], None]


class RungHealth:
    """Keyed by a rung's revision."""

    def __init__(self, fleet: Fleet, tasks: Tasks) -> None:
        self.known: dict[str, Health] = {}
        self.answered_at: dict[str, float] = {}
        """When each rung last answered this process, or was found to be up."""
        self.overruns: dict[str, Overrun] = {}
        self.on_rest: Callable[[str], None] = lambda _: None
        self._fleet, self._tasks = fleet, tasks
        self._changed = asyncio.Event()
        self._news_at: dict[str, float] = {}
        self._seen: dict[str, FleetLadder] = {}
        self._indexed: list[LiveLadder] = []
        self._listed_in: dict[str, list[LiveLadder]] = {}
        self._unwritten: dict[str, list[tuple[str, Edit]]] = {}
        fleet.listeners.append(self._see_fleet)

    def snapshot(
        self, ladder: LiveLadder, run: BoundedRun, shared_claims: list[ModelClaim]
    ) -> Snapshot[LiveRung | BrokenRung]:
        claims = run.status.provenance.claims
        return Snapshot(
            ladder.spec, ladder.roles, self.known, self.answered_at, run.spec, claims, shared_claims
        )

    def resting(self, revision: str, now: float) -> Health | None:
        health = self.known.get(revision)
        return health if health and health.resting_until > now else None

    async def may_call(self, revision: str, now: float) -> bool:
        """True for a rung that is up, and for the one caller in the cluster that tests it after a rest."""
        health = self.known.get(revision)
        if health is None or health.up:
            return True
        if health.resting_until > now:
            return False
        self.known[revision] = testing = health.under_test(now)

        def claim(ladder: FleetLadder) -> bool:
            entries = _entries(ladder, revision)
            stored = Health.of(entries[0]) if entries else None
            if stored and stored.resting_until > now and stored.at > health.at:
                self._learn(revision, stored)
                return False
            for entry in entries:
                testing.write_to(entry)
            return True

        # With the API server away, each replica tests for itself.
        with suppress(ApiError, Gone, TimeoutError):
            async with asyncio.timeout(_CLAIM_SECONDS):
                for ladder in self._listed_in.get(revision, [])[:1]:
                    return await ladder.document.update(claim)
        return True

    def failed(self, revision: str, failure: Failure, sent_at: float, now: float) -> Health:
        before = self.known.get(revision)
        if before and not before.up and not self.is_test(revision, sent_at):
            return before
        health = circuit_breaker.after_failure(
            before, failure.reason, failure.message, failure.retry_after, now, random.random()
        )
        self.publish(revision, health)
        return health

    def answered(self, revision: str, sent_at: float, now: float) -> None:
        self.answered_at[revision] = now
        if revision not in self.known or self.is_test(revision, sent_at):
            self.publish(revision, Health(now))

    def is_test(self, revision: str, sent_at: float) -> bool:
        """Whether the rung is down, and this call was sent after the failure that last said so.

        Later tests do not outdate it: else a rung whose calls outlast a rest would never come back.
        """
        health = self.known.get(revision)
        return health is not None and not health.up and sent_at >= self._news_at[revision]

    def publish(self, revision: str, health: Health) -> None:
        self._learn(revision, health)
        self.annotate(revision, health.write_to)

    def annotate(self, revision: str, edit: Edit) -> None:
        """Edits the rung's entry in every ladder that lists it. Edits that queue up share one write."""
        for ladder in self._listed_in.get(revision, ()):
            if ladder.name not in self._unwritten:
                self._unwritten[ladder.name] = []
                self._tasks.spawn(self._write(ladder))
            self._unwritten[ladder.name].append((revision, edit))

    def widen(self, revision: str, overrun: Overrun) -> None:
        """Holds every later call to the rung for what it has just billed past a hold."""

        def record(entry: RungStatus) -> None:
            entry.overrun = _wider(entry.overrun, overrun)

        self.overruns[revision] = _wider(self.overruns.get(revision), overrun)
        self.annotate(revision, record)

    async def await_news(self, rest_left: float, at_most: float) -> None:
        """Waits until some rung's health changes or the rest is over, and always for a moment."""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(max(rest_left, 0.01), at_most)):
                await self._changed.wait()

    async def _write(self, ladder: LiveLadder) -> None:
        def apply(draft: FleetLadder) -> None:
            by_revision: dict[str, list[RungStatus]] = {}
            for entry in draft.status.rungs:
                by_revision.setdefault(entry.revision, []).append(entry)
            for revision, edit in edits:
                for entry in by_revision.get(revision, ()):
                    edit(entry)

        name, pause = ladder.name, len(ladder.resolved) * _PAUSE_SECONDS_PER_RUNG
        try:
            while (edits := self._unwritten[name]) and name in self._fleet.ladders:
                self._unwritten[name] = []
                try:
                    await self._fleet.ladders[name].document.update(apply)
                except (ApiError, Gone) as error:
                    log.warning("FleetLadder %s was not told of a rung's health: %r", name, error)
                    if isinstance(error, ApiError) and error.transient:
                        self._unwritten[name] = (edits + self._unwritten[name])[-_MOST_EDITS:]
                        await asyncio.sleep(1)
                await asyncio.sleep(pause)
        finally:
            del self._unwritten[name]

    def _see_fleet(self) -> None:
        ladders = [ladder for _, ladder in sorted(self._fleet.ladders.items())]
        if ladders != self._indexed:
            self._indexed, self._listed_in = ladders, {}
            for ladder in ladders:
                for revision in {rung.revision for rung in ladder.rungs}:
                    self._listed_in.setdefault(revision, []).append(ladder)
            self.overruns = {key: kept for key, kept in self.overruns.items() if key in self._listed_in}
        current = {ladder.name: ladder.document.value for ladder in ladders}
        for name, stored_ladder in current.items():
            if self._seen.get(name) is not stored_ladder:
                for entry in stored_ladder.status.rungs:
                    self._see_entry(entry)
        self._seen = current

    def _see_entry(self, entry: RungStatus) -> None:
        stored, known = Health.of(entry), self.known.get(entry.revision)
        if stored and (known is None or stored.at > known.at):
            self._learn(entry.revision, stored)
        if entry.overrun:
            self.overruns[entry.revision] = _wider(self.overruns.get(entry.revision), entry.overrun)

    def _learn(self, revision: str, health: Health) -> None:
        before, self.known[revision] = self.known.get(revision), health
        if before is None or before.failures != health.failures:
            self._news_at[revision] = health.at
        if health.up:
            self.answered_at[revision] = max(self.answered_at.get(revision, 0), health.at)
        elif health.resting_until > time.time():
            self.on_rest(revision)
        self._changed.set()
        self._changed = asyncio.Event()


def _entries(ladder: FleetLadder, revision: str) -> list[RungStatus]:
    return [entry for entry in ladder.status.rungs if entry.revision == revision]


def _wider(old: Overrun | None, new: Overrun) -> Overrun:
    if old is None:
        return new
    return new.model_copy(
        update={name: max(getattr(old, name), getattr(new, name)) for name in Overrun.model_fields}
    )
