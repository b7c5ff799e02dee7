"""One pass over one batch: read its items, book its total, write its status, then start and stop items."""

import time
from math import inf

from boundedrun.api import units
from boundedrun.api.batch import BatchBudget, BatchItem, BatchStatus, BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.api.reasons import BatchReason
from boundedrun.controller import acknowledgement, phase_log
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.controller.batches.document import BatchDocument
from boundedrun.controller.batches.item_lists import ItemList
from boundedrun.controller.events import EventRecorder
from boundedrun.controller.expiry import Expiry
from boundedrun.controller.notifications.outbox import Outbox
from boundedrun.core.accounts import owners, sub_account
from boundedrun.core.batch import handoff, item_runs, lifecycle, members
from boundedrun.core.batch.lifecycle import Facts, Obstacle
from boundedrun.core.batch.members import Member
from boundedrun.core.batch.roster import Roster
from boundedrun.core.notifications import news
from boundedrun.core.run import budget_changes
from boundedrun.core.start.facts import Clock
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError, ignoring
from boundedrun.kube.resources import BATCHES, RUNS

_ASK_AGAIN_SECONDS = 3
_POLL_SECONDS = 5
_POLL_AT_REST_SECONDS = 30
_RETRY_REFUSED_SECONDS = 10
_REFUSALS = (400, 403, 409, 413, 422)
_INLINE_ITEMS_A_SECOND = 500
"""Each write stores the whole batch again, so progress is written less often the more items it holds."""


class _Outdated(Exception):
    """What the batch asked of its quota is no longer what it needs."""


class BatchReconciler:
    def __init__(
        self, kube: Kube, books: Bookkeeper, outbox: Outbox, expiry: Expiry, roster: Roster, raw: Json
    ) -> None:
        self.document = BatchDocument(kube, raw, roster, books.holders.documents)
        self._kube, self._books, self._outbox, self._roster = kube, books, outbox, roster
        self._events, self._list = EventRecorder(kube, "BoundedBatch"), ItemList(kube)
        self._expiry = expiry
        self._polled_at = self._refused_at = 0.0
        self._keeps_its_place = False
        """Whether it waits in its quota's line, which a release would take it out of."""
        self._bad_list: Obstacle | None = None
        self._refusal: Obstacle | None = None
        """Why the API server will not store the next item's run."""

    @property
    def batch(self) -> BoundedBatch:
        return self.document.value

    async def reconcile(self) -> float:
        """Returns the time at which the batch needs another pass, even if nothing changes."""
        before, clock = self.batch, Clock(time.time())
        if before.metadata.deletion_timestamp is not None:
            return inf
        if not (before.is_current and owners.has_finished(before) and not self._roster.active):
            await self._follow_list(before, clock)
            try:
                await self._write_status(before, clock)
            except _Outdated:
                return clock.now
        batch = self.batch
        phase_log.note("BoundedBatch", batch.metadata, before.status.phase, batch.status)
        try:
            await self._apply(batch, clock)
            await acknowledgement.renew(self._kube, BATCHES, batch, before)
        finally:
            await self._events.post(batch.metadata, handoff.due_events(batch, clock.now))
            await self._outbox.announce(self.document, batch.spec.run.ladder, news.of_batch(batch))
        await self._expiry.follow(self.batch, clock)
        return clock.alarm

    async def _follow_list(self, batch: BoundedBatch, clock: Clock) -> None:
        """ConfigMaps are also looked at before the batch ends, so that no item added in time is missed."""
        roster, is_moving = self._roster, batch.status.phase in ("Pending", "Running")
        every = _POLL_SECONDS if is_moving else _POLL_AT_REST_SECONDS
        is_ending = is_moving and roster.is_loaded and not (roster.active or roster.waiting)
        if not self._list.is_for(batch):
            await self._load(batch)
        elif is_ending or clock.now >= self._polled_at + every:
            self._polled_at = clock.now
            if await self._list.has_changed(batch.metadata.namespace):
                await self._load(batch)
        if self._list.can_change:
            clock.wake_at(self._polled_at + every)

    async def _load(self, batch: BoundedBatch) -> None:
        found = await self._list.read(batch, self.document.raw["spec"].get("items", []))
        self._polled_at, self._refusal = time.time(), None
        if isinstance(found, Obstacle):
            self._bad_list = found
            return
        status, roster = self.batch.status, self._roster
        lost = 0 if roster.is_loaded else roster.restore(found, status.turns, status.account.bookings)
        if lost and not (status.reason == BatchReason.ITEMS_CHANGED and batch.spec.resumes > status.resumes):
            message = (
                f"the list of items was changed other than at its end, and {units.count(lost, 'run')} had "
                "been deleted, so it is not known which items those were"
            )
            self._bad_list = Obstacle(BatchReason.ITEMS_CHANGED, message)
            return
        roster.load(found, members.limits_of(batch.spec.run.budget), batch.spec.resumes)
        self._bad_list = None

    def _facts(self, clock: Clock) -> Facts:
        quotas = self._books.quotas.of(self.batch.metadata.namespace)
        return Facts(clock, self._roster, self._bad_list or self._refusal, quotas)

    async def _write_status(self, before: BoundedBatch, clock: Clock) -> None:
        facts = self._facts(clock)
        asked = lifecycle.request(self.batch, facts)
        answer = await self._books.book(asked)
        if answer.slots and (answer.refusal or answer.slots < asked.slots):  # It is in no line for the rest.
            clock.wake_at(clock.now + _ASK_AGAIN_SECONDS)
        inline = len(self.document.raw["spec"].get("items", []))
        budgets = await self._new_budgets(before, clock)

        def decide(batch: BoundedBatch) -> None:
            is_same_spec = batch.metadata.generation == before.metadata.generation
            if not is_same_spec or lifecycle.request(batch, facts).wants != asked.wants:
                raise _Outdated
            stored = self.batch.status
            budget_changes.note(batch, budgets)
            lifecycle.advance(batch, facts, asked, answer)
            is_only_progress = batch.status != stored and _decisions(batch.status) == _decisions(stored)
            if is_only_progress and batch.status.phase == "Running":
                due_at = self.document.written_at + 1 + inline / _INLINE_ITEMS_A_SECOND
                batch.status = batch.status if clock.passed(due_at) else stored

        await self.document.update(decide)
        self._keeps_its_place = answer.is_queued and self.batch.status.phase == "Pending"

    async def _new_budgets(self, batch: BoundedBatch, clock: Clock) -> list[budget_changes.Version]:
        """The watch leaves out who wrote each field, so a new budget is read again."""
        meta = batch.metadata
        raw = (
            await self._kube.get(BATCHES, meta.namespace, meta.name)
            if budget_changes.is_behind(batch)
            else None
        )
        is_ours = raw and raw["metadata"]["uid"] == meta.uid
        return [budget_changes.version_of(raw, BatchBudget, clock.now)] if raw and is_ours else []

    async def _apply(self, batch: BoundedBatch, clock: Clock) -> None:
        roster = self._roster
        if sub_account.is_settled(batch.status.account) and not self._keeps_its_place:
            await self._books.release(owners.holder(batch), owners.committed(batch))
        if batch.is_current and owners.has_finished(batch):
            roster.unload()
            self._list = ItemList(self._kube)
            return
        for member in lifecycle.to_stop(batch, roster):
            await self._patch(member, item_runs.hold())
        if self._refusal and roster.active and clock.passed(self._refused_at + _RETRY_REFUSED_SECONDS):
            self._refusal = None
        if self._list.is_for(batch):
            await self._give_turns(batch, clock)

    async def _give_turns(self, batch: BoundedBatch, clock: Clock) -> None:
        run_spec = self.document.raw["spec"]["run"]
        for turn in lifecycle.to_start(batch, self._facts(clock)):
            if self.batch.metadata.generation != batch.metadata.generation:
                return
            try:
                if turn.member:
                    await self._revive(batch, run_spec, turn.item, turn.member)
                else:
                    await self._create(batch, run_spec, turn.item)
            except ApiError as error:
                if error.status not in _REFUSALS:
                    raise
                self._refusal = Obstacle(BatchReason.ITEM_REFUSED, f"{turn.item.name}: {error}")
                self._refused_at = clock.alarm = clock.now
                return

    async def _create(self, batch: BoundedBatch, run_spec: Json, item: BatchItem) -> None:
        """The names are fixed, so a request that is repeated after a lost answer finds its own run."""
        async with self.document.no_writes:
            for name in item_runs.names(batch, item.name):
                raw, wanted = None, item_runs.manifest(batch, run_spec, item, name)
                with ignoring(409):
                    raw = await self._kube.create(RUNS, wanted)
                raw = raw or await self._kube.get(RUNS, batch.metadata.namespace, name)
                if raw and members.place_of(raw) == (batch.metadata.uid, item.name):
                    self._roster.see(members.read(raw))
                    return
        raise ApiError(409, f'a run called "{name}" exists already')

    async def _revive(self, batch: BoundedBatch, run_spec: Json, item: BatchItem, member: Member) -> None:
        if raw := await self._kube.get(RUNS, batch.metadata.namespace, member.run):
            await self._patch(member, item_runs.revival(batch, run_spec, item, member, raw["spec"]))

    async def _patch(self, member: Member, change: Json) -> None:
        """If the run has changed or gone, its watch leads to another pass, which decides again."""
        change["metadata"]["resourceVersion"] = str(member.version)
        with ignoring(404, 409):
            raw = await self._kube.patch(RUNS, self.batch.metadata.namespace, member.run, change)
            self._roster.see(members.read(raw))


def _decisions(status: BatchStatus) -> tuple[object, ...]:
    what = status.observed_generation, status.phase, status.reason, status.near_limit, status.counts.total
    return *what, status.account
