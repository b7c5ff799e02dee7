"""One run takes all that it can of something shared, and another run is served as if it were alone.

A call that is held up waits for a minute or more, and these clients give up long before that.
"""

import time
from contextlib import ExitStack

import httpx
import pytest

from boundedrun.dev.simulator import Fault
from gateway.calls import PATHS, begin_chat, call, served_by
from support.cluster import eventually
from support.lab import IDLE, chat_body

NEVER_ANSWERS = {"HEAVY": Fault("stall")}


@pytest.fixture
def callers(lab):
    lab.web.timeout = httpx.Timeout(30)
    with ExitStack() as stack:
        yield stack


def two_runs(lab, limits):
    lab.ladder(providers=[lab.provider(limits=limits)], worker=["big"], other=["small"])
    lab.sim.model("big", triggers=dict(NEVER_ANSWERS))
    runs = [lab.run(IDLE, name, roles=["worker", "other"]) for name in ("heavy", "light")]
    return [run.started() for run in runs]


def test_a_long_first_call_does_not_hold_up_another_run(lab, callers):
    heavy, light = two_runs(lab, None)
    for _ in range(3):
        callers.enter_context(begin_chat(heavy, text="HEAVY"))
    eventually(lab.sim.calls)

    assert served_by(light.chat(model="other")) == "small"


def test_calls_with_a_huge_cap_do_not_hold_up_small_ones(lab, callers):
    heavy, light = two_runs(lab, {"tokensPerMinute": "200k"})
    for _ in range(3):
        callers.enter_context(begin_chat(heavy, text="HEAVY", max_tokens=128_000))
    eventually(lab.sim.calls)

    assert [served_by(light.chat()) for _ in range(50)] == ["big"] * 50
    assert len(lab.sim.calls()) == 51


@pytest.mark.parametrize("limit", ["concurrentRequests", "requestsPerMinute"])
@pytest.mark.slow
def test_a_busy_run_leaves_room_for_one_that_is_between_calls(lab, callers, limit):
    heavy, light = two_runs(lab, {limit: 20})
    served_by(light.chat())
    for n in range(30):
        callers.enter_context(begin_chat(heavy, text=f"HEAVY {n}"))
    eventually(lambda: len(lab.sim.calls()) >= 16)
    time.sleep(0.5)  # time to take the rest

    assert [served_by(light.chat()) for _ in range(4)] == ["big"] * 4


@pytest.mark.slow
def test_a_run_that_fills_the_cache_pushes_out_only_its_own_answers(lab):
    heavy, light = two_runs(lab, {"requestsPerMinute": 10_000})
    lab.sim.model("small", reply=lambda _: "x" * 1_000_000)

    def is_cached(run, text, **fields):
        answer = call(run, "chat", text, temperature=0, **fields)
        assert answer.status_code == 200
        return "x-boundedrun-cache" in answer.headers

    large = {"model": "other", "max_tokens": 500_000}
    assert not is_cached(light, "kept")
    assert not any(is_cached(heavy, f"filler {n}", **large) for n in range(70))

    assert is_cached(light, "kept")
    assert is_cached(heavy, "filler 69", **large) and not is_cached(heavy, "filler 0", **large)


def test_a_refusal_at_the_door_cannot_be_swallowed_into_a_success(lab):
    lab.ladder(worker=["big"])
    run = lab.idle(attempts=1)
    dense = chat_body(padding=[[]] * 1_100_000)

    assert run.request("POST", PATHS["chat"], json=dense).status_code == 413
    run.exit(0)

    assert run.wait(lambda status: status["phase"] in ("Succeeded", "Exhausted"))["phase"] == "Exhausted"
