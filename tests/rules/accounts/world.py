"""Users, agents, gateways and a provider, all acting at random on one namespace's tree of accounts."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit
from boundedrun.core.accounts.quota import Quota
from boundedrun.core.batch import totals
from boundedrun.core.budget import ledger, spend
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.core.budget.local_ledger import Ask, LocalLedger, Short
from boundedrun.core.children import requests
from boundedrun.core.start.facts import PodStatus
from rules.accounts.api_server import Client, Store, clone
from rules.accounts.model_operator import SWEEP, Operator

USD = units.PICO_PER_USD
RUNS, BATCHES = "boundedruns", "boundedbatches"
TEMPLATE = {"spec": {"containers": [{"name": "agent", "image": "agent"}]}}
NEAR_A_NEW_MONTH = datetime(2027, 1, 30, 23, tzinfo=UTC).timestamp()


class World:
    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        self.now, self.store = NEAR_A_NEW_MONTH, Store()
        self.client, self.errors, self.seen = Client(self.store), [], Counter()
        self.exits, self.calls, self.dead_grants = {}, [], set()
        self.billed, self.billed_by_day = {}, Counter()
        """The provider's own bill: by the UID of each run and of each account above it, and by date."""
        self.parents, self.highest = {}, {}
        """These outlive deletion. `highest` is the largest budget that each has ever declared."""
        self.is_gentle = seed % 3 == 0
        """If so, nothing is deleted and no gateway dies, so no spend is ever taken at its worst."""
        self.per_day, self.per_month, self.slots = (
            chance.randint(20, 60),
            chance.randint(40, 90),
            chance.randint(2, 6),
        )
        self.ladder_quota = self.per_day if seed % 4 == 1 else None
        cost = {"perMonth": self.per_month} | ({} if self.ladder_quota else {"perDay": self.per_day})
        self._create("budgetquotas", {"costUSD": cost, "maxRunning": self.slots})
        self._parsed = {}
        self.operator = Operator(self.client, self, self.ladder_quota)

    # What is stored

    def holders(self):
        return [self._parse(raw) for plural in (BATCHES, RUNS) for raw in self.store.all(plural)]

    def runs(self):
        return [each for each in self.holders() if isinstance(each, BoundedRun)]

    def record(self):
        found = self.store.all("configmaps")
        return Quota.model_validate_json(found[0]["data"]["record"]) if found else Quota()

    def pod_of(self, run):
        if (start := run.status.open_start) is None:
            return PodStatus()
        code = 143 if start.cancelled_at else self.exits.get((run.metadata.uid, start.number))
        ended = {} if code is None else {"exit_code": code, "finished_at": self.now}
        return PodStatus(exists=True, live=code is None, started_at=start.created_at, **ended)

    def _parse(self, raw):
        meta = raw["metadata"]
        if (known := self._parsed.get(meta["uid"])) is None or known.metadata.resource_version != meta[
            "resourceVersion"
        ]:
            known = self._parsed[meta["uid"]] = (
                BoundedBatch if "run" in raw["spec"] else BoundedRun
            ).model_validate(raw)
            is_run = isinstance(known, BoundedRun)
            budget = spend.declared(known) if is_run else totals.declared(known)
            self.highest[meta["uid"]] = self.highest.get(meta["uid"], NOTHING).at_least(budget)
            self.parents[meta["uid"]] = known.spec.parent.uid if is_run and known.spec.parent else None
        return known

    def _create(self, plural, spec):
        metadata = {"name": f"n{self.store.version}", "namespace": "team"}
        created_at = datetime.fromtimestamp(self.now, UTC).isoformat()
        self.store.create(plural, {"metadata": metadata, "spec": spec}, created_at)

    def _write_status(self, run):
        raw = clone(self.store.objects[RUNS, run.metadata.name])
        self.store.put(RUNS, raw | {"status": run.status.to_json()})

    def _one_of(self, choices):
        return self.random.choice(choices) if choices else None

    def _running(self):
        runs = [run for run in self.runs() if (s := run.status.open_start) and not (s.hit or s.exited_at)]
        return (run := self._one_of(runs)) and run.model_copy(deep=True)

    # Users

    def _budget(self, most):
        usd = self.random.randint(1, most)
        return {"costUSD": usd, "tokens": usd * self.random.randint(60, 200), "wallTime": "9999h"}

    def _run_spec(self, most):
        spec = {"budget": self._budget(most) | {"attempts": 3}, "template": TEMPLATE, "ladder": "default"}
        spec |= {"gracePeriod": "0s", "pause": self.random.choice(["0s", "30s"]), "queueTimeout": "50h"}
        return spec | ({"children": {"depth": 3}} if self.random.random() < 0.6 else {})

    def make_a_run(self, **budget):
        batch = self._one_of([*self.store.all(BATCHES), None])
        if batch is None:
            spec = self._run_spec(16)
            self._create(RUNS, spec | {"budget": spec["budget"] | budget})
            return
        parent = {"kind": "BoundedBatch"} | {key: batch["metadata"][key] for key in ("name", "uid")}
        spec = self._run_spec(8) | {"parent": parent}
        spec["budget"] |= {"calls": self.random.randint(1, 6)} if "calls" in batch["spec"]["budget"] else {}
        self._create(RUNS, spec)

    def make_a_batch(self):
        budget = self._budget(24) | ({"calls": 12} if self.random.random() < 0.3 else {})
        spec = {"budget": budget, "parallelism": self.random.randint(1, 3), "run": self._run_spec(8)}
        if len(self.store.all(BATCHES)) < 2:
            self._create(BATCHES, spec)

    def edit(self):
        if holder := self._one_of([each for each in self.holders() if each.status.phase != "Succeeded"]):
            budget, by = holder.spec.budget, self.random.choice([-6, -3, 2, 4, 8])
            limits = {"costUSD": max(budget.cost_usd + by, 0), "tokens": max(budget.tokens + 100 * by, 0)}
            edits = [{"budget": limits}] * 3 + [{"suspend": not holder.spec.suspend}] * 2
            self.patch(holder, self.random.choice([*edits, {"resumes": holder.spec.resumes + 1}]))

    def patch(self, holder, spec):
        self.store.patch(
            RUNS if isinstance(holder, BoundedRun) else BATCHES, holder.metadata.name, {"spec": spec}
        )

    def delete(self):
        """Its members are left behind, as they are until the garbage collector comes, or for good."""
        if not self.is_gentle and (holder := self._one_of(self.holders())):
            self.store.delete(RUNS if isinstance(holder, BoundedRun) else BATCHES, holder.metadata.name)

    # Agents and gateways

    def ask_for_a_child(self):
        if (run := self._running()) and run.spec.children:
            budget = {"costUSD": self.random.randint(1, max(int(run.spec.budget.cost_usd) * 2 // 3, 1))}
            with suppress(requests.Refused):
                name = f"c{self.store.version}"
                requests.add(run, requests.Asked.model_validate({"name": name, "budget": budget}), name)
                self._write_status(run)

    def exit(self, code=None):
        if run := self._running():
            self.exits[run.metadata.uid, run.status.start.number] = (
                self.random.choice([0, 0, 1]) if code is None else code
            )
            self.operator.wake(run.metadata.uid)

    def call(self):
        """The provider bills at once. The ledger hears of it only when the gateway reports, if it lives."""
        if (run := self._running()) is None:
            return
        gateway, worst = LocalLedger("gateway", f"g{self.store.version}"), self.random.randint(1, 3)
        gateway.see(run.status.ledger)
        hold = gateway.plan(Ask(Amount(100 * worst, USD * worst, 1)))
        if isinstance(hold, Short):
            run.status.start.hit = Limit(reason=hold.reason, message="", at=self.now, ceiling=hold.ceiling)
            self._write_status(run)
            return
        gateway.propose(run.status.ledger, [hold], self.now, spare=False)
        gateway.confirm()
        if gateway.take(hold):
            self._write_status(run)
            charge = self.random.choice([hold.amount, hold.amount, Amount(50 * worst, USD * worst // 2, 1)])
            self.calls.append((run.metadata.name, gateway.grant_id, charge))
            self._bill(run.metadata.uid, charge)

    def report(self):
        if self.calls:
            name, grant_id, charge = self.calls.pop(self.random.randrange(len(self.calls)))
            if raw := self.store.objects.get((RUNS, name)):
                run = self._parse(raw).model_copy(deep=True)
                ledger.close(run.status.ledger, ledger.find(run.status.ledger, grant_id), charge)
                self._write_status(run)

    def kill_a_gateway(self):
        if self.calls and not self.is_gentle:
            name, grant_id, _ = self.calls.pop()
            self.dead_grants.add(grant_id)
            if raw := self.store.objects.get((RUNS, name)):
                self.operator.wake(raw["metadata"]["uid"])

    def _bill(self, uid, charge):
        self.billed_by_day[datetime.fromtimestamp(self.now, UTC).date()] += charge.pico
        depth = 0
        while uid:
            self.billed[uid] = self.billed.get(uid, NOTHING).plus(charge)
            uid, depth = self.parents[uid], depth + 1
        self.seen[f"calls at depth {min(depth, 3)}"] += 1

    # The operator and its API server

    def watch(self):
        for _ in range(min(self.random.randint(1, 4), len(self.store.events))):
            self.operator.see(*self.store.events.popleft())

    def begin_a_pass(self):
        if uid := self._one_of(self.operator.ready()):
            self.operator.begin_pass(uid)
            self.seen["passes"] += 1

    def sweep(self):
        self.operator.wake(SWEEP)

    def land(self, is_heard=True):
        """A request that nobody waits for any more stays in flight for long."""
        waited_for = [at for at, (_, answer) in enumerate(self.client.in_flight) if not answer.done()]
        if waited_for:
            self.client.land(self.random.choice(waited_for), is_heard=is_heard)

    def land_unheard(self):
        self.land(is_heard=False)

    def land_late(self):
        if self.client.in_flight:
            self.client.land(self.random.randrange(len(self.client.in_flight)))

    def time_out(self):
        if self.client.in_flight:
            self.client.time_out(self.random.randrange(len(self.client.in_flight)))

    def crash(self):
        self.seen["crashes in a pass"] += bool(self.operator.passes)
        self.operator.crash()
        self.operator = Operator(self.client, self, self.ladder_quota)

    def skip_hours(self):
        self.now += 5 * 3600

    async def step(self):
        for act in (self.watch, self.begin_a_pass, self.land_late):
            act()
        await self.let_tasks_run()

    async def settle(self):
        """With no faults, makes only the passes that the operator asks for, until it asks for none."""
        for _ in range(20_000):
            if not (
                self.client.in_flight or self.store.events or self.operator.passes or self.operator.ready()
            ):
                return
            await self.step()
        raise AssertionError("the operator never came to rest")

    async def let_tasks_run(self):
        for _ in range(6):
            await asyncio.sleep(0)
        if self.errors:
            raise self.errors[0]
