"""The budget holds while replicas die, drain or freeze, and while the API server is away."""

import asyncio
import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import pytest

from boundedrun.dev.simulator import Simulator
from gateway.calls import (
    PATHS,
    assert_covered,
    assert_exact,
    begin_chat,
    crowd,
    finish,
    refusal,
    send_raw,
    served_by,
)
from support.cluster import Cluster, eventually, pod_pid
from support.lab import charged, chat_body

pytestmark = pytest.mark.slow

DOLLAR = 10**12


@pytest.fixture(scope="module")
def proxy():
    """The simulator answers whatever host a request names, so it can stand for a proxy too."""
    with Simulator() as simulator:
        yield simulator


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, proxy):
    address = proxy.url.replace("//", "//user:proxy-password@")
    env = {"http_proxy": address, "HTTP_PROXY": address, "no_proxy": "", "NO_PROXY": ""}
    with Cluster(tmp_path_factory.mktemp("replicas"), gateways=3, env=env) as started:
        yield started


def spend_it_all(lab, midway=None):
    """100 callers on 3 replicas, against a budget worth about 1,500 calls."""
    lab.sim.model("big", output_tokens=40, latency=0.05)
    lab.ladder(worker=["big"])
    run, urls = lab.idle(costUSD=1), [gateway.url for gateway in lab.cluster.gateways]

    async def caller(chat, n):
        while True:
            try:
                if (status := await chat(run, urls[n % 3], stream=n % 2 == 0)) != 200:
                    return status
            except aiohttp.ClientError:
                n += 1
                await asyncio.sleep(0.05)

    with ThreadPoolExecutor() as pool:
        statuses = pool.submit(crowd, caller, 100)
        if midway:
            eventually(lambda: lab.sim.bill().pico_usd > 0.4 * DOLLAR)
            midway()
        assert statuses.result() == [429] * 100
    return finish(run)


def test_with_no_faults_three_replicas_and_the_bill_agree_exactly(lab, record_property):
    status = spend_it_all(lab)

    record_property("share of the budget", lab.sim.bill().usd)
    assert 0.99 * DOLLAR <= lab.sim.bill().pico_usd <= DOLLAR
    assert_exact(status, lab.sim)


def test_a_replica_killed_midway_costs_its_grant_and_no_more(lab, record_property):
    status = spend_it_all(lab, lambda: os.kill(lab.cluster.gateways[0].pid, signal.SIGKILL))

    record_property("share of the budget", lab.sim.bill().usd)
    assert 0.8 * DOLLAR <= lab.sim.bill().pico_usd <= charged(status)["picoUSD"] <= DOLLAR
    assert status["reason"] == "CostExhausted" and status["ledger"]["unconfirmed"]["picoUSD"] > 0


def test_a_replica_that_is_told_to_stop_finishes_its_calls_and_loses_nothing(lab):
    lab.sim.model("big", chunk_delay=0.05)
    lab.ladder(worker=["big"])
    run = lab.idle()

    def stream_until_sent_away(begun):
        """On one connection, as an agent does."""
        with httpx.Client(base_url=run.url(), headers=authorization, trust_env=False, timeout=60) as web:
            while True:
                with web.stream("POST", PATHS["chat"], json=chat_body(stream=True)) as answer:
                    begun.set()
                    assert answer.read().endswith(b"[DONE]\n\n")
                if answer.headers.get("Connection") == "close":
                    return

    authorization = {"Authorization": f"Bearer {run.token}"}
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(stream_until_sent_away, begun := threading.Event())
        begun.wait(60)
        lab.cluster.kill(lab.cluster.gateways[0], signal.SIGTERM)
        agent.result()

    assert not run.status["ledger"]["grants"]
    assert_exact(run.status, lab.sim)


def test_a_provider_is_reached_through_the_proxy_variables(lab, proxy):
    with socket.socket() as closed:  # ours, and outside the cluster's no_proxy
        closed.bind(("127.0.0.2", 0))
        host = f"127.0.0.2:{closed.getsockname()[1]}"
        provider = lab.provider(sim=proxy, baseURL=f"http://{host}/v1")
        lab.ladder(providers=[provider], worker=[lab.rung("big", sim=proxy)])

        assert served_by(lab.idle().chat()) == "big"

    [sent] = proxy.calls()
    assert sent.headers["Host"] == host and sent.headers["Proxy-Authorization"].startswith("Basic ")
    assert "proxy-password" not in lab.cluster.log("gateway-0")


def test_a_replica_that_was_taken_for_dead_drops_its_grant_when_it_wakes(lab):
    lab.ladder(worker=["big"])
    run = lab.idle(calls=100)
    lab.sim.model("big", latency=3)

    with begin_chat(run) as in_flight:
        eventually(lab.sim.calls)
        lab.sim.model("big", latency=0)
        with lab.cluster.paused(lab.cluster.gateways[0]):
            lost = run.wait(lambda status: status["ledger"]["unconfirmed"])["ledger"]["unconfirmed"]["calls"]
        assert b"200 OK" in in_flight.recv(64)
    while run.chat(gateway=len(lab.sim.calls()) % 2).status_code == 200:
        pass

    status = finish(run)
    assert lost == 1 and charged(status)["calls"] == 100 and lab.sim.bill().calls == 100 - lost + 1
    assert_covered(status, lab.sim)


def test_with_the_api_server_away_a_replica_spends_what_it_holds_and_then_refuses(lab):
    lab.ladder(worker=["big"])
    run = lab.idle(calls=100)
    served_by(run.chat())

    with lab.cluster.paused(lab.cluster.apiserver):
        while (answer := run.chat()).status_code == 200:
            pass

    assert refusal(answer) == (503, "LedgerUnavailable") and answer.headers["x-should-retry"] == "true"
    assert lab.sim.bill().calls <= 2
    assert served_by(run.chat()) == "big"
    status = finish(run)
    assert status["phase"] == "Succeeded"
    assert_exact(status, lab.sim)


@pytest.mark.parametrize("has_called_before", [True, False])
def test_an_agent_that_swallows_a_failure_while_the_api_server_is_away_does_not_succeed(
    lab, has_called_before
):
    lab.ladder(worker=["big"])
    run = lab.idle()
    if has_called_before:
        served_by(run.chat())
    pod = eventually(lambda: "idle" in run.logs() and run.pods()[-1])

    with lab.cluster.paused(lab.cluster.apiserver):
        with pytest.raises(httpx.ReadTimeout):
            run.request("POST", PATHS["chat"], json=chat_body(max_tokens=5000), timeout=3)
        os.kill(pod_pid(pod), signal.SIGUSR1)

    assert run.wait(lambda status: status["history"])["history"][0]["outcome"] == "NoRung"


def test_an_agent_that_gives_up_on_a_call_before_its_body_is_read_does_not_succeed(lab):
    lab.ladder(worker=["big"])
    run = lab.idle()
    served_by(run.chat())
    pod = eventually(lambda: "idle" in run.logs() and run.pods()[-1])

    with send_raw(run, b"POST /v1/chat/completions\r\nContent-Length: 100", b"{"):
        time.sleep(1.5)
    os.kill(pod_pid(pod), signal.SIGUSR1)

    assert run.wait(lambda status: status["history"])["history"][0]["outcome"] == "NoRung"


def test_a_killed_replica_costs_a_run_half_its_spend_and_a_hold_and_no_calls(lab):
    lab.sim.model("big", output_tokens=600)
    lab.ladder(worker=["big"])
    run = lab.idle(costUSD=200)
    for _ in range(29):
        served_by(run.chat(max_tokens=1000))
    run.agrees_with(bill := lab.sim.bill())

    lab.cluster.kill(lab.cluster.gateways[0], signal.SIGKILL)

    status = run.wait(lambda status: not status["ledger"]["grants"])
    hold = 1000 * 15 * 10**6 + 500 * 4 * 10**6
    assert bill.pico_usd < charged(status)["picoUSD"] <= 1.5 * bill.pico_usd + hold
    assert status["spent"]["calls"] == 29 and status["ledger"]["unconfirmed"]["calls"] == 0


def test_a_stalled_call_whose_client_left_is_given_up_and_charged_its_hold(lab):
    lab.ladder(providers=[lab.provider(timeout="2s")], worker=["big"])
    run = lab.idle()
    lab.sim.model("big", latency=3000)

    with begin_chat(run):
        eventually(lab.sim.calls)
    eventually(lambda: lab.sim.concurrency == 0)

    status = finish(run)
    assert_covered(status, lab.sim)
    assert status["ledger"]["unconfirmed"] == charged(status)
