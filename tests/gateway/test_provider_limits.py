"""A provider is never called harder than its limits allow, whoever calls."""

import asyncio
import time
from contextlib import ExitStack

import pytest

from boundedrun.dev.simulator import Fault
from gateway.calls import assert_exact, begin_chat, crowd, finish, served_by
from support.cluster import eventually
from support.lab import IDLE


def on_two_ladders(lab, **limits):
    """One address and key, under two names and in two Secrets. The stricter limits hold for both."""
    second = f"{lab.namespace}-2"
    lab.ladder(providers=[lab.provider(limits=limits)], worker=["big"])
    lab.ladder(name=second, providers=[lab.provider("twin")], worker=[lab.rung("small", "twin")])
    return [lab.external(), lab.external("other", ladder=second)]


def test_concurrency_holds_across_replicas_and_ladders(lab):
    runs = on_two_ladders(lab, concurrentRequests=4)
    for name in ("big", "small"):
        lab.sim.model(name, latency=0.05)

    statuses = crowd(lambda chat, n: chat(runs[n % 2], runs[0].url(n // 2 % 2)), 60)

    assert statuses == [200] * 60 and 2 <= lab.sim.peak_concurrency <= 4


@pytest.mark.parametrize(
    ("limits", "part", "least", "most"),
    [({"requestsPerMinute": 12}, "calls", 12, 12), ({"tokensPerMinute": 2000}, "total_tokens", 1000, 2000)],
)
def test_a_rate_holds_across_replicas_and_ladders(lab, limits, part, least, most):
    runs = on_two_ladders(lab, **limits)
    for name in ("big", "small"):
        lab.sim.model(name, output_tokens=50)

    with ExitStack() as callers:
        for n in range(80):
            callers.enter_context(begin_chat(runs[n % 2], gateway=n // 2 % 2))
        eventually(lambda: getattr(lab.sim.bill(), part) >= least)
        time.sleep(1.5)  # room for one call too many

    assert getattr(lab.sim.bill(), part) <= most


def test_a_ladder_that_is_made_again_does_not_begin_a_new_minute(lab):
    providers = [lab.provider(limits={"requestsPerMinute": 2})]
    lab.ladder(providers=providers, worker=["big"])
    run = lab.external()
    assert [served_by(run.chat()) for _ in range(2)] == ["big"] * 2

    lab.cluster.delete("ladders", None, lab.ladder_name)
    lab.ladder(providers=providers, worker=["big"])
    with begin_chat(run):
        time.sleep(1)  # room for one call too many

    assert len(lab.sim.calls()) == 2


def test_calls_with_no_cap_do_not_each_take_a_whole_minute_of_tokens(lab):
    lab.ladder(providers=[lab.provider(limits={"tokensPerMinute": "30k"})], worker=["big"])
    run = lab.external()

    assert crowd(lambda chat, _: chat(run, run.url(), max_tokens=None), 10) == [200] * 10
    assert {sent.body["max_tokens"] for sent in lab.sim.calls()} == {7500}


def test_a_quiet_run_does_not_wait_behind_a_busy_one(lab):
    lab.ladder(providers=[lab.provider(limits={"concurrentRequests": 1})], worker=["big"])
    greedy, quiet = lab.external(), lab.external("quiet")
    served_by(quiet.chat())
    lab.sim.model("big", latency=0.1)

    with ExitStack() as callers:
        for _ in range(100):
            callers.enter_context(begin_chat(greedy))
        eventually(lambda: len(lab.sim.calls()) > 2)
        assert served_by(quiet.chat()) == "big"

    assert len(lab.sim.calls()) < 30


@pytest.mark.parametrize("limits", [None, {}])
@pytest.mark.slow
def test_200_callers_with_no_cap_on_unknown_limits_all_finish_as_the_pace_widens(
    lab, limits, record_property
):
    lab.ladder(providers=[lab.provider(limits=limits)], worker=["big"])
    run = lab.external(tokens="5M")
    lab.sim.model("big", latency=0.2)
    url = run.url()

    statuses = crowd(lambda chat, _: chat(run, url, max_tokens=None), 200)

    times = [sent.time for sent in lab.sim.calls()]
    record_property("seconds, peak", (times[-1] - times[0], lab.sim.peak_concurrency))
    assert statuses == [200] * 200
    assert times[1] - times[0] >= 0.2 and lab.sim.peak_concurrency >= 10
    assert_exact(finish(run), lab.sim)


def test_a_first_long_stream_does_not_hold_up_an_unknown_provider(lab):
    lab.ladder(providers=[lab.provider(limits=None)], worker=["big"])
    run = lab.external()
    lab.sim.model("big", fault=Fault("stall", after=5, times=1))

    with begin_chat(run, stream=True) as endless:
        endless.recv(1)
        assert served_by(run.chat()) == "big" and lab.sim.peak_concurrency == 2


@pytest.mark.slow
@pytest.mark.long
def test_a_minute_of_429s_under_50_busy_runs_draws_at_most_ten_more_calls(lab, record_property):
    lab.ladder(worker=["big"])
    runs = [lab.run(IDLE, f"run-{n}") for n in range(50)]
    runs, urls = [run.started() for run in runs], [gateway.url for gateway in lab.cluster.gateways]
    lab.sim.model("big", latency=0.5)

    async def busy(chat, n):
        while True:
            await chat(runs[n], urls[n % 2])

    async def outage():
        await asyncio.to_thread(eventually, lambda: lab.sim.bill().calls > 150)
        lab.sim.model("big", fault=Fault(status=429))
        await asyncio.sleep(60)
        for task in callers:
            task.cancel()

    async def work(chat, n):
        if n == len(runs):
            return await outage()
        callers.append(task := asyncio.create_task(busy(chat, n)))
        return await asyncio.wait([task])

    callers = []
    crowd(work, len(runs) + 1)

    refused = [sent.time for sent in lab.sim.requests if sent.status == 429]  # probes too
    in_flight = sum(at <= refused[0] + 2 for at in refused)  # before the shortest rest can end
    record_property("in flight, later", (in_flight, len(refused) - in_flight))
    assert in_flight <= 50 and 3 <= len(refused) - in_flight <= 10
