"""The operator's real bookkeeping and rules, with no Jobs, no ladders' health and no kopf."""

import asyncio
import time
from math import inf
from types import SimpleNamespace

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.ladder import QuotaSpec
from boundedrun.api.run import BoundedRun
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.controller.accounts.quotas import Quotas
from boundedrun.controller.accounts.sweeper import Sweeper
from boundedrun.controller.runs.admission import Gate
from boundedrun.controller.runs.children import Families
from boundedrun.core import lifecycle
from boundedrun.core.accounts import owners, sub_account
from boundedrun.core.batch import totals
from boundedrun.core.start.facts import Clock, Facts
from boundedrun.kube.documents import Gone, Status
from boundedrun.kube.errors import ApiError
from boundedrun.kube.records import Records
from boundedrun.kube.resources import BATCHES, RUNS
from rules.accounts.api_server import clone

SWEEP = "sweep"
_KINDS = {RUNS.plural: (RUNS, BoundedRun), BATCHES.plural: (BATCHES, BoundedBatch)}


class _Outdated(Exception):
    pass


class _OpenGate(Gate):
    def check_ladder(self, run, now):
        return None


class Operator:
    """All that it holds is lost in a crash. `world` says how pods stand and which grants are dead."""

    def __init__(self, client, world, ladder_quota):
        self.due, self.alarms, self.passes = {}, {}, {}
        self._client, self._world, self._documents = client, world, {}
        default = ladder_quota and QuotaSpec(cost_usd_per_day=ladder_quota)
        ladder = SimpleNamespace(name="default", spec=SimpleNamespace(quota=default))
        fleet = SimpleNamespace(ladders={"default": ladder}, listeners=[])
        self._records = Records(client, "system")
        self.books = Bookkeeper(client, Quotas(client, fleet, self._records), self.wake)
        self._gate, self._sweeper = _OpenGate(fleet, None, self._records, self.books), Sweeper(self.books)
        self._families = Families(client, self._records, self.books.holders, self)
        client.store.events.clear()
        for (plural, _), raw in client.store.objects.items():
            self.see(plural, clone(raw), False)

    def wake(self, uid):
        if uid in self._documents or uid == SWEEP:
            self.due[uid] = None

    def add(self, key, item):
        """The work queue's other job, which here would only delete records of who built."""

    def see(self, plural, raw, gone):
        if plural not in _KINDS:
            informer = self._records.informer if plural == "configmaps" else self.books.quotas.informer
            informer._take(raw, gone=gone)
            return
        (resource, model), uid = _KINDS[plural], raw["metadata"]["uid"]
        document = self._documents.setdefault(uid, Status(self._client, resource, raw, model))
        document.offer(raw)
        self.books.see(document)
        if model is BoundedRun:
            self._families.see(document.value)
        self.wake(uid)
        if gone:
            self._forget(uid, is_deleted=True)

    def ready(self):
        for uid in [uid for uid, at in self.alarms.items() if at <= time.time()]:
            del self.alarms[uid]
            self.wake(uid)
        return [uid for uid in self.due if uid not in self.passes]

    def begin_pass(self, uid):
        del self.due[uid]
        self.passes[uid] = asyncio.create_task(self._pass(uid))

    def crash(self):
        for task in self.passes.values():
            task.cancel()

    def _forget(self, uid, is_deleted=False):
        self.books.forget(uid, is_deleted=is_deleted)
        self._documents.pop(uid, None)
        self.due.pop(uid, None)

    async def _pass(self, uid):
        clock, document = Clock(time.time()), self._documents.get(uid)
        try:
            if uid == SWEEP:
                await self._sweeper.sweep()
            elif document and isinstance(document.value, BoundedRun):
                await self._pass_over_run(document, clock)
            elif document:
                await self._pass_over_batch(document)
            if clock.alarm != inf:
                self.alarms[uid] = clock.alarm
        except (ApiError, _Outdated):
            self.wake(uid)
        except Gone:
            pass
        except Exception as error:  # noqa: BLE001 (the test raises it)
            self._world.errors.append(error)
        finally:
            del self.passes[uid]

    async def _pass_over_run(self, document, clock):
        before = document.value
        facts = Facts(clock, dead_grants=frozenset(self._world.dead_grants))
        if before.status.phase != "Succeeded":
            _, booked = await self._gate.admit(before, clock.now)
            facts = Facts(clock, pod=self._world.pod_of(before), quota=booked, dead_grants=facts.dead_grants)

        def decide(run):
            if _premises(run) != _premises(before):
                raise _Outdated
            lifecycle.advance(run, facts)

        await document.update(decide)
        run = document.value
        if lifecycle.may_release(run, clock):
            await self._gate.release(run)
        await self._families.tend(document, clock)
        if owners.has_finished(run) and run.metadata.uid not in self.due:
            self._forget(run.metadata.uid)

    async def _pass_over_batch(self, document):
        before = document.value
        spec = before.spec
        asked = sub_account.request(
            owners.holder(before),
            before.status.account,
            totals.declared(before),
            spec.parallelism,
            not spec.suspend,
        )
        answer = await self.books.book(asked)

        def decide(batch):
            if batch.metadata.generation != before.metadata.generation:
                raise _Outdated
            sub_account.admit(batch.status.account, asked, answer)
            batch.status.observed_generation = batch.metadata.generation
            batch.status.phase = "Running" if answer.slots else "Pending"
            batch.status.phase = "Suspended" if spec.suspend else batch.status.phase
            batch.status.reason = "Queued" if answer.is_queued else batch.status.phase

        await document.update(decide)
        batch = document.value
        if sub_account.is_settled(batch.status.account) and not answer.is_queued:
            await self.books.release(owners.holder(batch), owners.committed(batch))


def _premises(run):
    start = run.status.start
    return run.metadata.generation, start and (start.number, start.stage)
