"""A rejection that follows from our translation or our choice of model is mended or moves down."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from backports import zstd

from boundedrun.dev.simulator import Fault
from boundedrun.gateway.call.breaker import Breaker
from gateway.calls import CLEAN_ENDS, GENERATING, PATHS, body_of, call, finish, refusal, served_by
from support.lab import chat_body


def complaint(text, status=400, times=1, **fields):
    return Fault(status=status, body={"error": {"message": text} | fields}, times=times)


def test_a_complaint_that_we_do_not_know_moves_a_translated_request_down(lab):
    lab.ladder(providers=[lab.provider(protocols=["chat"])], worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=complaint("E4711"))

    answer = call(run, "messages")

    assert served_by(answer) == "small" and lab.rung_status("big")["up"]
    assert answer.headers["x-boundedrun-skipped"] == "sim/big (InvalidRequest)"


def test_the_same_complaint_about_the_callers_own_request_goes_straight_back(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=complaint("E4711"))

    answer = run.chat()

    assert answer.status_code == 400 and "E4711" in answer.text and not lab.sim.calls("small")


def test_a_complaint_from_a_rung_that_the_conversation_did_not_begin_on_moves_down(lab):
    lab.ladder(worker=["big", "small", "local"])
    run = lab.external()
    run.chat().raise_for_status()
    lab.sim.model("big", fault=Fault(status=429, headers={"Retry-After": "600"}))
    lab.sim.model("small", fault=complaint("E4711"))

    assert served_by(run.chat()) == "local"


def test_a_complaint_reaches_the_client_in_its_own_shape_once_every_rung_has_made_it(lab):
    lab.ladder(providers=[lab.provider(protocols=["chat"])], worker=["big", "small"])
    run = lab.external()
    call(run, "messages").raise_for_status()
    for name in ("big", "small"):
        lab.sim.model(name, fault=complaint(f"{name} says no"))

    answer = call(run, "messages")

    assert (answer.status_code, answer.json()["type"]) == (400, "error") and "big says no" in answer.text
    assert finish(run)["phase"] == "Succeeded"


@pytest.mark.parametrize(
    "text",
    [
        "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).",
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        "Model Not Exist",
    ],
)
def test_a_400_that_another_rung_may_not_give_steps_down(lab, text):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=complaint(text))

    assert served_by(run.chat()) == "small"


def test_runs_that_share_a_bad_request_do_not_rest_the_rung(lab):
    lab.ladder(worker=["big", "small"])
    *bad, good = (lab.external(f"run-{n}") for n in range(4))
    for run in (*bad, good):
        run.chat().raise_for_status()
    lab.sim.model("big", latency=0.3, fault=Fault(status=500, times=len(bad)))

    with ThreadPoolExecutor() as pool:
        assert {served_by(answer) for answer in pool.map(lambda run: run.chat("poison"), bad)} == {"small"}

    assert served_by(good.chat("sound")) == "big"


@pytest.mark.parametrize(
    ("second_run", "failed_at", "answered_at", "rests"),
    [
        ("b", 105, 0, True),
        ("b", 104, 0, False),
        ("a", 105, 0, False),
        ("b", 105, 101, False),
        ("b", 161, 0, False),
    ],
)
def test_a_second_run_rests_the_rung_once_the_probe_has_had_its_time(
    second_run, failed_at, answered_at, rests
):
    health, rung = SimpleNamespace(answered_at={}), SimpleNamespace(revision="big", target="a model")
    breaker = Breaker(health, telemetry=None, tasks=None)
    assert not breaker._is_second_witness(rung, "a", 100)
    health.answered_at["big"] = answered_at
    assert breaker._is_second_witness(rung, second_run, failed_at) == rests


def test_a_413_that_counts_our_cap_against_the_minutes_tokens_gets_a_lower_cap(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    text = "Request too large for model `big` on tokens per minute (TPM): Limit 8000, Requested 32071."
    lab.sim.model("big", fault=complaint(text, 413, code="rate_limit_exceeded"))

    assert served_by(run.chat("hi", max_tokens=None)) == "big"
    assert lab.sim.calls()[-1].body["max_tokens"] == 2000


def test_an_overflow_that_names_only_a_least_input_gets_a_cap_that_fits(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    text = (
        "This model's maximum context length is 32768 tokens. However, you requested 32000 output tokens and "
        "your prompt contains at least 769 input tokens, for a total of at least 32769 tokens."
    )
    lab.sim.model("big", fault=complaint(text))

    assert served_by(run.chat("word " * 5000, max_tokens=None)) == "big"
    sent = lab.sim.calls()[-1]
    assert 16_000 < sent.body["max_tokens"] <= 32768 - sent.usage.input


def test_routes_are_served_without_their_version(lab):
    lab.ladder(worker=["big"])
    run = lab.external()

    for protocol, path in PATHS.items():
        assert served_by(run.request("POST", path.removeprefix("/v1"), json=body_of(protocol))) == "big"
    assert run.request("POST", "/messages/count_tokens", json=chat_body()).json()["input_tokens"]


def test_a_zstd_body_is_read_and_a_websocket_is_told_to_use_http(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    packed = zstd.compress(json.dumps(body_of("responses")).encode())

    answer = run.request("POST", PATHS["responses"], content=packed, headers={"Content-Encoding": "zstd"})
    upgrade = run.request(
        "GET", PATHS["responses"], headers={"Upgrade": "websocket", "Connection": "Upgrade"}
    )

    assert served_by(answer) == "big" and refusal(upgrade) == (426, "UpgradeRequired")


@pytest.mark.slow
def test_a_silent_stream_is_kept_alive_and_can_still_step_down(lab):
    lab.ladder(providers=[lab.provider(timeout="49s")], worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=Fault("stall", after=0, times=len(GENERATING)))

    def stream(protocol):
        return run.request("POST", PATHS[protocol], json=body_of(protocol, stream=True), timeout=48).text

    with ThreadPoolExecutor() as pool:
        for protocol, text in zip(GENERATING, pool.map(stream, GENERATING), strict=True):
            assert CLEAN_ENDS[protocol] in text and "small" in text
