"""Random trees of quotas, batches, parents and children, with crashes between any two writes.

The operator's own bookkeeper, compare-and-swap and rules run against an API server whose requests land late,
lose their answers, or outlive the operator that sent them. Spend is judged by the provider's bill.
Set BOUNDEDRUN_SEEDS for a longer trial.
"""

import os
import time
from collections import Counter
from unittest.mock import AsyncMock

import pytest
import stamina

from boundedrun.api.run import BoundedRun
from boundedrun.controller.accounts.sweeper import Sweeper
from boundedrun.core.accounts import owners, run_account
from boundedrun.core.budget import account as sums
from boundedrun.core.budget import ledger
from boundedrun.core.budget.amount import Amount
from rules.accounts.world import USD, World

STEPS = 1500
ACTS = {
    World.land: 110,
    World.watch: 50,
    World.begin_a_pass: 70,
    World.call: 14,
    World.report: 10,
    World.make_a_run: 3,
    World.ask_for_a_child: 9,
    World.edit: 6,
    World.exit: 1.5,
    World.sweep: 2,
    World.make_a_batch: 1,
    World.delete: 0.7,
    World.kill_a_gateway: 0.5,
    World.land_unheard: 3,
    World.land_late: 2,
    World.time_out: 3,
    World.crash: 1.5,
    World.skip_hours: 1,
}


@pytest.fixture
def play(new_world):
    async def play(seed):
        world = new_world(seed)
        await stir(world)
        await wind_down(world)
        check_nothing_leaks(world)
        return world

    return play


@pytest.fixture
async def new_world(monkeypatch):
    made = []

    def make(seed):
        made.append(world := World(seed))
        monkeypatch.setattr(time, "time", lambda: world.now)
        return world

    with stamina.set_testing(True, attempts=3):
        yield make
    for world in made:
        world.operator.crash()


async def stir(world):
    checked = 0
    for act in world.random.choices(list(ACTS), list(ACTS.values()), k=STEPS):
        world.now += 0.05
        act(world)
        await world.let_tasks_run()
        if world.store.version != checked:
            checked = world.store.version
            check_the_bill(world)
            check_the_books(world)


async def wind_down(world):
    """Users stop everything, and the faults end. Only the passes that the operator asks for are made."""
    for _ in range(4):
        for holder in world.holders():
            if not holder.spec.suspend:
                world.patch(holder, {"suspend": True})
        while world.calls:
            world.report()
        world.now += 100
        world.sweep()
        await world.settle()
        check_the_books(world)


def check_the_bill(world):
    for uid, bill in world.billed.items():
        assert bill.within(world.highest[uid]), f"{uid} and those below it were billed past its budget"
    by_month = Counter()
    for day, pico in world.billed_by_day.items():
        assert pico <= world.per_day * USD, "the bill passed the daily quota"
        by_month[day.month] += pico
    assert max(by_month.values(), default=0) <= world.per_month * USD, "the bill passed the monthly quota"


def check_the_books(world):
    """A breach shows here long before chance would turn it into an overspend."""
    holders = {each.metadata.uid: each for each in world.holders()}
    record, running = world.record(), 0
    for uid, holder in holders.items():
        own, parent = owners.account_of(holder), world.parents[uid]
        if not owners.is_open(holder) or (parent and parent not in holders):
            continue
        is_run = isinstance(holder, BoundedRun)
        held = (owners.account_of(holders[parent]) if parent else record).bookings.get(uid)
        assert held, f"{uid} can spend with no booking"
        allowed = (holder.status.open_start and holder.status.ledger.budget) if is_run else own.limit
        most = Amount.of(allowed).at_least(owners.committed(holder))
        assert most.pico <= sums.budget_of(held).pico, f"{uid} can spend more than it has booked"
        running += is_run and not holder.spec.is_child and holder.status.open_start is not None
    assert running <= world.slots, "more runs are under way than maxRunning allows"
    world.seen["queued"] += any(run.status.queued_since for run in world.runs())


def check_nothing_leaks(world):
    record = world.record()
    assert not record.bookings, "a booking leaked from the quota"
    for holder in world.holders():
        uid, account = holder.metadata.uid, owners.account_of(holder)
        assert not (account and account.bookings), f"a booking leaked from {uid}"
        counted, bill = owners.committed(holder), world.billed.get(uid, Amount())
        assert counted == bill if world.is_gentle else counted.pico >= bill.pico, f"{uid} has miscounted"
    if world.is_gentle and len({day.month for day in world.billed_by_day} | {month_of(world.now)}) == 1:
        assert record.spent_in_month == sum(world.billed_by_day.values()), "the quota has miscounted"
        world.seen["exact quotas"] += 1
    assert not world.operator.books.lines.occupied(), "a stopped run kept its place in a line"


def month_of(instant):
    return time.gmtime(instant).tm_mon


@pytest.mark.parametrize("seed", range(2))
async def test_nothing_is_billed_past_any_ancestor_and_no_booking_leaks(play, seed):
    await play(seed)


@pytest.mark.slow
@pytest.mark.timeout(0)
async def test_the_same_over_more_trees_which_reach_what_matters(play):
    seen = Counter()
    for seed in range(2, int(os.environ.get("BOUNDEDRUN_SEEDS", "30"))):
        try:
            seen += (await play(seed)).seen
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error

    print(dict(seen))
    assert all(seen[what] for what in ("calls at depth 3", "crashes in a pass", "queued", "exact quotas"))


async def test_a_release_that_lands_after_its_run_has_resumed_takes_nothing_away(new_world):
    """Chance seldom finds this order of events."""
    world = new_world(0)
    world.make_a_run()
    await world.settle()
    world.patch(world.runs()[0], {"suspend": True})
    while not (world.runs()[0].status.phase == "Suspended" and world.client.in_flight):
        await world.step()
    [late_release] = world.client.in_flight
    world.client.in_flight.clear()
    world.crash()

    world.patch(world.runs()[0], {"suspend": False})
    await world.settle()
    world.client.in_flight.append(late_release)
    world.land_late()

    assert world.runs()[0].status.open_start
    check_the_books(world)


async def test_one_booking_costs_the_same_however_many_runs_wait_or_have_finished(new_world):
    async def cost_of_the_next_turn(runs):
        world = new_world(0)
        for _ in range(runs):
            world.make_a_run(costUSD=world.per_day)
        await world.settle()
        world.exit(code=0)
        world.seen.clear()
        before = world.store.version
        await world.settle()
        return world.seen["passes"], world.store.version - before, len(world.record().bookings)

    few, many = await cost_of_the_next_turn(5), await cost_of_the_next_turn(100)

    assert many[1:] == few[1:] and many[0] <= few[0] + 2 < 20


def frees_a_lowered_budget_at_once(monkeypatch):
    real = run_account.request
    monkeypatch.setattr(
        run_account, "request", lambda run, wants: real(run, wants)._replace(in_force=Amount())
    )


def lets_gateways_spend_what_children_booked(monkeypatch):
    monkeypatch.setattr(ledger, "account", type("Blind", (), {"spent": sums.spent, "committed": sums.spent}))


def refunds_what_was_spent(monkeypatch):
    real = sums.close
    monkeypatch.setattr(sums, "close", lambda account, uid, _: real(account, uid, Amount()))


def never_sweeps(monkeypatch):
    monkeypatch.setattr(Sweeper, "sweep", AsyncMock())


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        frees_a_lowered_budget_at_once,
        lets_gateways_spend_what_children_booked,
        refunds_what_was_spent,
        never_sweeps,
    ],
)
async def test_the_model_catches_a_bookkeeper_that(play, monkeypatch, fault):
    fault(monkeypatch)

    with pytest.raises(AssertionError):
        for seed in range(20):
            await play(seed)
