"""A failure costs a run no more than the provider may have billed, and holds up no other run."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from boundedrun.dev.simulator import Fault
from gateway.calls import PATHS, TOOLS, assert_exact, begin_chat, finish, refusal, served_by
from support.cluster import eventually
from support.lab import charged, chat_body

DOLLAR = 10**12


@pytest.fixture
def dear(lab):
    """A top rung on which one uncapped call is held for more than two dollars."""
    lab.sim.model("big", input_usd_per_million=15, output_usd_per_million=75)
    lab.ladder(worker=["big", "small"])
    return lab


def impatiently(run, seconds, **fields):
    return run.request("POST", PATHS["chat"], json=chat_body(**fields), timeout=seconds)


@pytest.mark.parametrize("fault", [Fault("html", times=1), Fault("reset", times=2)], ids=["502", "reset"])
def test_a_prompt_failure_costs_nothing_and_the_next_rung_serves(dear, fault):
    run = dear.external(costUSD=1)
    dear.sim.model("big", fault=fault)

    assert served_by(run.chat(max_tokens=None)) == "small"
    assert_exact(finish(run), dear.sim)


@pytest.mark.slow
def test_a_rung_that_keeps_failing_is_tested_by_probes_and_not_by_calls(dear):
    run = dear.external(costUSD=5)
    dear.sim.model("big", fault=Fault("html"))
    run.chat(max_tokens=32_000)
    eventually(lambda: not dear.rung_status("big")["up"])

    def has_been_tested_again():
        assert served_by(run.chat(max_tokens=32_000)) == "small"
        return dear.rung_status("big")["failures"] >= 2

    eventually(has_been_tested_again)
    dear.sim.model("big", fault=None)
    eventually(lambda: served_by(run.chat()) == "big")

    assert [call.status for call in dear.sim.calls("big")] == [502, 200]
    assert_exact(finish(run), dear.sim)


def test_a_lost_answer_is_charged_once_and_the_run_avoids_that_rung_on_every_replica(dear):
    run, other = dear.external(costUSD=5), dear.external("other")
    dear.sim.model("big", fault=Fault(status=504, times=1))

    assert served_by(run.chat(max_tokens=None)) == "small"
    run.wait(lambda status: status["start"]["avoided"])

    assert [served_by(run.chat(gateway=n)) for n in (0, 1)] == ["small", "small"]
    assert served_by(other.chat()) == "big"
    assert finish(run)["ledger"]["unconfirmed"]["calls"] == 1
    metrics = dear.cluster.metrics()
    assert 2.4 < metrics.total("boundedrun_unconfirmed_call_cost_usd_total", namespace=dear.namespace) < 2.5


def test_a_run_goes_back_to_its_only_rung_once_a_probe_has_passed(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    lab.sim.model("big", fault=Fault(status=504, times=1))

    assert run.chat().status_code == 503
    assert served_by(run.chat()) == "big" and lab.sim.probe_bill().calls >= 2
    assert finish(run)["phase"] == "Succeeded"


@pytest.mark.slow
def test_the_retry_of_a_call_that_met_only_silence_goes_lower(dear):
    run = dear.external(costUSD=3)
    dear.sim.model("big", fault=Fault("stall", times=1, seconds=15))

    with pytest.raises(httpx.ReadTimeout):
        impatiently(run, 11, text="the same", max_tokens=6000)

    assert served_by(impatiently(run, 11, text="the same", max_tokens=6000)) == "small"
    assert len(dear.sim.calls("big")) == 1


def test_a_call_on_a_connection_that_the_provider_had_just_closed_is_sent_again(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    run.chat().raise_for_status()
    lab.sim.model("big", fault=Fault("stale", times=1))

    assert served_by(run.chat(max_tokens=None)) == "big"

    assert [call.fault for call in lab.sim.calls()] == [None, "stale", None]
    assert_exact(finish(run), lab.sim)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("retries_at_once", [False, True])
def test_the_answer_that_a_client_hung_up_on_goes_free_to_its_retry(lab, stream, retries_at_once):
    lab.sim.model("big", chunk_delay=0.02, latency=0.5)
    lab.ladder(worker=["big", "small"])
    run = lab.external()

    with begin_chat(run, text="the same", stream=stream) as connection:
        assert connection.recv(1) if stream else eventually(lab.sim.calls)
    if not retries_at_once:
        eventually(run.dispatches)
    body = json.dumps(chat_body("the same", stream=stream))
    retry = run.request("POST", PATHS["chat"], content=body)

    assert served_by(retry) == "big" and retry.text.count("sim") >= 20 and len(lab.sim.calls()) == 1
    assert run.request("POST", PATHS["chat"], content=body).is_success and len(lab.sim.calls()) == 2
    status = finish(run)
    assert status["phase"] == "Succeeded"
    assert_exact(status, lab.sim)


@pytest.mark.slow
def test_a_hang_up_long_before_the_end_of_a_stream_is_charged_what_was_billed(lab):
    lab.sim.model("big", chunk_delay=1, output_tokens=35)
    lab.ladder(worker=["big"])
    run = lab.external()

    with begin_chat(run, stream=True, max_tokens=None) as connection:
        connection.recv(1)
    eventually(run.dispatches, timeout=90)

    assert_exact(finish(run), lab.sim)


def test_a_rejection_that_the_provider_bills_is_charged_and_counted(lab):
    lab.ladder(worker=["big"])
    run = lab.external(calls=20, costUSD=1)
    lab.sim.model("big", fault=Fault("content_filter"))

    statuses = [run.chat(f"{n} " + "word " * 2000).status_code for n in range(22)]

    assert statuses == [400] * 20 + [429] * 2
    bill, status = lab.sim.bill(), finish(run)
    assert bill.calls == charged(status)["calls"] == 20
    assert 0 < bill.pico_usd <= charged(status)["picoUSD"] <= DOLLAR


@pytest.mark.parametrize(
    "quirk",
    [
        {"preamble_tokens": 3000},
        {"reasoning_tokens": 3000, "reasoning_outside": ["max_tokens"]},
        {"surcharge": 4, "reports_cost": "cost_in_usd_ticks", "output_tokens": 50},
    ],
    ids=["input", "output", "price"],
)
def test_after_one_overrun_no_replica_repeats_it(lab, quirk):
    lab.ladder(worker=["big"])
    lab.sim.model("big", **quirk)
    lab.external("first").chat().raise_for_status()
    one_call = lab.sim.bill().pico_usd
    eventually(lambda: lab.rung_status("big")["overrun"])
    run = lab.external(costUSD=round(2.5 * one_call / DOLLAR, 6))

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda n: run.chat(gateway=n % 2).status_code, range(8)))

    assert 429 in statuses and lab.sim.bill().pico_usd - one_call <= 2.5 * one_call


@pytest.mark.slow
def test_calls_that_were_waiting_for_their_turn_do_not_repeat_an_overrun(lab):
    lab.ladder(providers=[lab.provider(limits=None)], worker=["big"])
    run = lab.external(tokens=30_000)
    lab.sim.model("big", preamble_tokens=3000, latency=0.2)

    with ThreadPoolExecutor(30) as pool:
        statuses = list(pool.map(lambda _: run.chat().status_code, range(30)))

    assert 200 in statuses and lab.sim.bill().total_tokens <= 30_000


def test_another_runs_overrun_moves_a_small_run_down_and_does_not_stop_it(lab):
    lab.ladder(worker=["big", "small"])
    lab.sim.model("big", preamble_tokens=250_000)
    served_by(lab.external("first").chat())

    assert lab.external(costUSD=1).chat().headers["x-boundedrun-skipped"] == "sim/big (Overrun)"


@pytest.mark.parametrize("fault", [Fault("html", status=403), Fault(status=503)], ids=["403", "503"])
def test_a_prompt_that_a_firewall_blocks_takes_no_rung_from_the_others(lab, fault):
    lab.sim.model("big", triggers={"POISON": fault})
    lab.ladder(worker=["big", "small"])
    bad, good = lab.external("bad"), lab.external("good")

    assert [served_by(bad.chat("POISON")), served_by(good.chat())] == ["small", "big"]


def test_an_outage_below_a_rung_that_does_not_fit_is_not_the_callers_400(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lab.sim.model(
        "big", fault=Fault(status=400, body={"error": {"message": "does not support tool use"}}, times=1)
    )
    lab.sim.model("small", fault=Fault(status=504, times=1))

    assert run.chat(tools=TOOLS["chat"]).status_code == 503


@pytest.mark.slow
def test_one_hung_connection_to_the_only_rung_does_not_hang_every_retry(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    lab.sim.model("big", fault=Fault("stall", times=1, seconds=60))

    with pytest.raises(httpx.ReadTimeout):
        impatiently(run, 6, text="the same")

    assert served_by(run.chat("the same")) == "big" and len(lab.sim.calls()) == 2


@pytest.mark.slow
def test_one_runs_bad_prompt_takes_no_rung_from_the_others(lab):
    for name in ("big", "small"):
        lab.sim.model(name, triggers={"POISON": Fault(status=500)})
    lab.ladder(worker=["big", "small"])
    bad, good = lab.external("bad", attempts=1), lab.external("good")

    with ThreadPoolExecutor() as pool:
        poisoned = pool.submit(bad.chat, "POISON")
        for gateway in itertools.cycle((0, 1)):
            assert served_by(good.chat(gateway=gateway)) == "big"
            if poisoned.done():
                break
            time.sleep(0.2)

    assert refusal(poisoned.result()) == (503, "NoLiveRung")
    assert sum(call.status == 500 for call in lab.sim.calls()) <= 8
    assert finish(bad)["history"][0]["outcome"] == "Failed"


def test_an_answer_cut_at_our_cap_is_not_given_again_once_the_cap_is_raised(lab):
    lab.sim.model("big", output_tokens=200)
    lab.ladder(worker=["big"])
    run = lab.external(maxOutputTokens=100)

    def finish_reason():
        return run.chat("the same", temperature=0, max_tokens=None).json()["choices"][0]["finish_reason"]

    assert finish_reason() == "length"
    run.patch(maxOutputTokens=1000)
    assert eventually(lambda: finish_reason() == "stop")
