"""A replica stays inside its memory limit, by the kernel's count, whatever its runs send."""

import asyncio
import itertools
import json
import re
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import pytest

from boundedrun.dev.simulator import Fault
from gateway.calls import PATHS, TOOLS, begin_chat, refusal, served_by
from support.cluster import Cluster, eventually
from support.lab import IDLE, Lab, chat_body

pytestmark = pytest.mark.slow

MIB = 2**20
LIMIT = 256 * MIB
RETRYABLE = {(429, "TooManyRequests"), (503, "Overloaded")}


@pytest.fixture(scope="module")
def small_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("small"), env={"BOUNDEDRUN_MEMORY_LIMIT": str(LIMIT)}) as started:
        yield started


@pytest.fixture
def small(small_cluster, sim):
    """A lab whose gateway has the smallest limit, and must never have passed it."""
    with Lab(small_cluster, sim) as lab:
        yield lab
    assert resident(lab, "VmHWM") < LIMIT


def resident(lab, field="VmRSS"):
    status = Path(f"/proc/{lab.cluster.gateways[0].pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024


def start(lab, count):
    runs = [
        lab.run(IDLE, f"run-{n}", tokens="100000M", costUSD=1_000_000, maxRepeats=10_000)
        for n in range(count)
    ]
    return [run.started() for run in runs]


def flood(runs, path, body, count, meanwhile=lambda: None):
    """Each run sends `count` at once, and `meanwhile` runs after the first answer. Counts the answers."""
    data, url = json.dumps(body, separators=(",", ":")).encode(), runs[0].url() + path

    async def post(web, run):
        async with web.post(url, data=data, headers={"Authorization": f"Bearer {run.token}"}) as answer:
            await answer.read()
            assert answer.status == 200 or answer.headers["x-should-retry"] == "true"
            return answer.status, answer.headers.get("x-boundedrun-reason")

    async def main():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as web:
            posts = [asyncio.create_task(post(web, run)) for _ in range(count) for run in runs]
            await next(asyncio.as_completed(posts))
            await asyncio.to_thread(meanwhile)
            return Counter(await asyncio.gather(*posts))

    return asyncio.run(main())


def test_100_dense_embedding_requests_at_once_stay_inside_the_charts_limit(lab, record_property):
    lab.ladder(worker=["big"])
    lab.sim.model("big", latency=3)
    Path(f"/proc/{lab.cluster.gateways[0].pid}/clear_refs").write_text("5")  # forgets the peak so far
    body = {"model": "worker", "input": [[12345] * 250] * 1000}

    answers = flood(start(lab, 2), PATHS["embeddings"], body, 100)

    record_property("peak MiB", resident(lab, "VmHWM") // MIB)
    assert resident(lab, "VmHWM") < 1024 * MIB
    assert answers.pop((200, None)) >= 10 and answers.keys() <= RETRYABLE


SHAPES = {
    "text": {"text": "word " * 200_000},
    "wide text": {"text": "word " * 200_000 + "😀"},
    "objects": {"padding": [{"a": {"a": 1000}}] * 20_000},
    "lists": {"padding": [[[[]]]] * 40_000},
    "keys": {"padding": {f"{n:x}": "ab" for n in range(50_000)}},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_heavy_runs_are_refused_and_a_light_one_is_served(small, shape):
    small.ladder(providers=[small.provider(protocols=["chat"])], worker=["big"])
    small.sim.model("big", latency=1)
    light, *heavy = start(small, 4)

    answers = flood(heavy, PATHS["messages"], chat_body(**SHAPES[shape]), 30, lambda: served_by(light.chat()))

    assert answers.pop((200, None)) >= 3 and answers and answers.keys() <= RETRYABLE
    assert served_by(heavy[0].chat(**SHAPES[shape])) == "big"


def test_conversations_that_are_kept_for_their_next_turn_leave_room_for_calls(small):
    small.ladder(worker=["big"])
    runs = start(small, 3)
    for n, run in itertools.product(range(20), runs):
        dense = {"role": "user", "content": f"{n} " + "word " * 100_000, "padding": [{"a": [1000]}] * 5000}
        turns = [{"role": role, "content": f"{n}"} for role in ("user", "assistant", "user")]
        assert served_by(run.chat(messages=[dense, *turns])) == "big"
        small.sim.requests.clear()
    small.sim.model("big", latency=1)

    answers = flood(runs, PATHS["chat"], chat_body(**SHAPES["wide text"]), 30)

    assert answers.pop((200, None)) >= 3 and answers.keys() <= RETRYABLE


def test_a_body_that_could_never_fit_is_refused_for_good(small):
    small.ladder(worker=["big"])
    answer = small.idle().chat(padding=[{}] * 500_000)
    assert refusal(answer) == (413, "TooLarge") and "memory" in answer.json()["error"]["message"]


def test_large_whole_answers_wait_for_room(small):
    small.ladder(worker=["big"])
    small.sim.model("big", reply=lambda _: "x" * 2_000_000, latency=0.5)

    answers = flood(start(small, 1), PATHS["chat"], chat_body(max_tokens=1_000_000), 40)

    assert answers == {(200, None): 40}


def test_streams_that_nobody_reads_are_cut_before_they_fill_the_memory(small):
    small.ladder(worker=["big"])
    small.sim.model("big", reply=lambda _: "x" * 8_000_000, tokens_per_chunk=20_000, latency=1)
    light, heavy = start(small, 2)

    with ExitStack() as callers:
        for _ in range(150):
            callers.enter_context(begin_chat(heavy, stream=True, max_tokens=3_000_000))
        eventually(lambda: len(heavy.dispatches()) >= 50)
        assert served_by(light.chat()) == "big"


def test_nothing_of_a_call_is_kept_however_it_ends(small):
    rung = small.rung
    small.ladder(
        resting=["broken", "big"],
        unfit=[rung("small", tools=False), "big"],
        rejected=["picky"],
        uncounted=["flaky"],
        served=["big"],
    )
    small.sim.model("broken", fault=Fault(status=429, headers={"Retry-After": "600"}))
    small.sim.model("picky", fault=Fault(status=400))
    small.sim.model("flaky", fault=Fault("no_usage"))
    expected = {
        "resting": 200,
        "unfit": 200,
        "rejected": 400,
        "uncounted": 200,
        "served": 200,
        "unknown": 404,
    }
    run = small.idle(roles=[*expected][:-1], tokens="100000M", costUSD=10**6, handoff={"summarize": True})
    numbers = itertools.count()

    def call_each_way(times):
        for stream, role, _ in itertools.product((False, True), expected, range(times)):
            text = f"{next(numbers)} " + "word " * 200_000
            assert (
                run.chat(text, model=role, tools=TOOLS["chat"], stream=stream).status_code == expected[role]
            )
            small.sim.requests.clear()
        return resident(small)

    warm = call_each_way(1)
    assert call_each_way(12) - warm < 20 * MIB
