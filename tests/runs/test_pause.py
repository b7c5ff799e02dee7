"""An agent with no checkpoint outlives its budget, in the same process, whatever else restarts meanwhile."""

import os
import signal
import time

import openai
import pytest

from support.cluster import eventually
from support.held_calls import extend, later, paused, waiting
from support.lab import agent, chat_body, condition

pytestmark = pytest.mark.slow

HOLD_SECONDS = int(os.environ.get("BOUNDEDRUN_TEST_PAUSE_SECONDS", "12"))


def steps(count):
    return "".join(f"step {number}\n" for number in range(1, count + 1))


@pytest.mark.timeout(HOLD_SECONDS + 240)
def test_a_script_with_a_short_timeout_outlasts_its_wall_time_and_the_operators_restart(lab):
    lab.ladder(worker=["big"])
    budget = {"calls": 2, "wallTime": "10s", "pause": "2h"}
    runs = [lab.run(agent("plain", 4, manner), manner, **budget) for manner in ("whole", "stream")]
    for run in runs:
        assert "is paused until" in paused(run)["handoff"]["outlook"]
        eventually(lambda run=run: run.jobs()[0]["spec"]["activeDeadlineSeconds"] > 7200)
    lab.cluster.kill(lab.cluster.operator)
    time.sleep(HOLD_SECONDS)
    assert lab.sim.bill().calls == 4

    for run in runs:
        extend(run, calls=4, wallTime="1m")
    for run in runs:
        status = run.ended()
        assert (status["phase"], status["start"]["number"], run.logs()) == ("Succeeded", 1, steps(4))
        assert status["start"]["pausedSeconds"] >= HOLD_SECONDS
    assert lab.sim.bill().calls == 8


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["upgrade", "crash"])
def test_a_client_that_retries_outlasts_its_gateway(lab, how):
    lab.ladder(worker=["big"])
    run = lab.external(tokens=10, pause="1h")
    with openai.OpenAI(base_url=run.url() + "/v1", api_key=run.token, max_retries=8) as client:
        whole = later(client.chat.completions.create, **chat_body())
        stream = later(lambda: list(client.chat.completions.create(**chat_body(stream=True))))
        waiting(run, 2)
        paused(run)
        time.sleep(2.5)  # past the first keep-alive
        lab.cluster.kill(lab.cluster.gateways[0], how)
        waiting(run, 2)
        extend(run, tokens=10_000)
        assert whole.result().choices[0].finish_reason == "stop"
        assert "stop" in [choice.finish_reason for chunk in stream.result() for choice in chunk.choices]
    assert lab.sim.bill().calls == 2


def test_a_frozen_agent_keeps_its_last_retry_for_the_extension(lab):
    lab.ladder(worker=["big"])
    runs = {
        freeze: lab.run(
            agent("plain", 2, "deadline", 3), f"run-{freeze:d}", calls=1, pause="1h", freeze=freeze
        )
        for freeze in (True, False)
    }
    paused(runs[True])
    gave_up = runs[False].ended()
    assert "gave up" in runs[False].logs() and condition(gave_up, "Paused")["status"] == "False"
    assert "starts it from zero" in gave_up["handoff"]["outlook"]
    time.sleep(2)

    extend(runs[True], calls=2)
    status = runs[True].ended()
    assert (status["phase"], status["start"]["number"], lab.sim.bill().calls) == ("Succeeded", 1, 3)


def test_a_summary_waits_for_the_end_of_the_pause(lab):
    lab.sim.model("big", reply=lambda _: '{"done": ["a little"], "remaining": ["the rest"]}')
    lab.ladder(worker=["big"])
    run = lab.external(calls=2, handoff={"summarize": True}, pause="1h")
    assert run.chat().status_code == 200
    later(run.chat)
    paused(run)
    time.sleep(1)
    assert lab.sim.bill().calls == 1

    run.patch(suspend=True)
    assert run.wait(lambda status: status["handoff"]["done"] == ["a little"]) and lab.sim.bill().calls == 2


def test_a_paused_pod_that_is_evicted_leaves_the_run_exhausted_at_no_cost(lab):
    lab.ladder(worker=["big"])
    run = lab.run(agent("plain", 2, "whole"), calls=1, pause="1h")
    lab.cluster.evict(lab.namespace, paused(run)["start"]["pod"])
    status = run.ended()
    assert (status["reason"], status["start"]["outcome"]) == ("CallsExhausted", "Stopped")
    assert status["spent"]["attempts"] == 0 and condition(status, "Paused")["status"] == "False"
