"""A provider's limits by the day hold across runs and replicas, by its own bill."""

from types import SimpleNamespace

import pytest

from boundedrun.api.ladder import Limits
from boundedrun.core.budget.amount import Amount
from boundedrun.core.ratelimit import daily
from boundedrun.dev.simulator import Simulator
from boundedrun.gateway.limits import daily_limit
from boundedrun.runtime.tasks import Tasks
from gateway.calls import crowd
from support.lab import WIDE_OPEN


@pytest.mark.parametrize(
    ("limits", "share"),
    [
        ({"requestsPerDay": 40}, lambda bill: bill.calls / 40),
        ({"tokensPerDay": "4k"}, lambda bill: bill.total_tokens / 4000),
        ({"costUSDPerDay": 0.03}, lambda bill: bill.usd / 0.03),
    ],
    ids=["requests", "tokens", "dollars"],
)
@pytest.mark.slow
def test_calls_step_down_once_the_days_limit_is_used(lab, limits, share):
    with Simulator() as spare:
        providers = [lab.provider(limits=WIDE_OPEN | limits), lab.provider("spare", spare)]
        lab.ladder(providers=providers, worker=["big", lab.rung("small", "spare", spare)])
        runs = [lab.external("one"), lab.external("two")]

        async def sixty(chat, n):
            return {await chat(runs[n // 2], runs[0].url(n % 2)) for _ in range(60)}

        assert crowd(sixty, 4) == [{200}] * 4
        assert 0.8 <= share(lab.sim.bill()) <= 1
        assert runs[0].chat().headers["x-boundedrun-skipped"] == "sim/big (DailyLimit)"


def test_a_new_day_begins_with_the_whole_limit():
    record, limit = (
        daily.DailyUse(),
        daily.limit_of([Limits(requests_per_day=10), Limits(requests_per_day=5)]),
    )

    assert daily.book(record, "one", Amount(calls=5), limit, day=1)
    assert not daily.book(record, "two", Amount(calls=1), limit, day=1)
    assert daily.book(record, "two", Amount(calls=5), limit, day=2)


async def test_what_a_replica_gives_back_after_midnight_is_not_booked_against_the_new_day(monkeypatch):
    async def update(change):
        return change(record.value)

    record, clock, tasks = SimpleNamespace(value=daily.DailyUse(), update=update), [1.0], Tasks()
    monkeypatch.setattr(daily_limit, "time", SimpleNamespace(time=lambda: clock[0]))
    one, two = (daily_limit.DailyLimit(record, name, tasks) for name in ("one", "two"))
    one.limit = two.limit = Amount(1000, 0, 0)
    assert await one.take(Amount(900)) is None
    one.settle(Amount(900), Amount(900))

    clock[0] += daily.DAY_SECONDS
    assert await two.take(Amount(10)) is None
    await one.give_back()

    assert await two.take(Amount(500)) is None
    await tasks.close()
