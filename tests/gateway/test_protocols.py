"""Every protocol reaches the provider as it was sent, and is charged what the provider bills."""

import itertools

import pytest

from boundedrun.dev.simulator import Fault, Reply, Simulator, ToolCall
from gateway.calls import (
    CLEAN_ENDS,
    GENERATING,
    PATHS,
    TOOLS,
    assert_exact,
    call,
    events,
    finish,
    refusal,
    served_by,
)
from support.lab import charged

WEATHER = Reply("Looking.", [ToolCall("weather", '{"city":"Oslo"}'), ToolCall("weather", '{"city":"Rome"}')])


@pytest.mark.parametrize("translated", [False, True])
def test_each_protocol_calls_tools_and_costs_what_is_billed(lab, translated):
    knobs = {"cached_tokens": 9, "cached_usd_per_million": 0.3, "reasoning_tokens": 7, "tokens_per_chunk": 9}
    lab.sim.model(
        "big", reply=lambda _: WEATHER, cache_write_tokens=4, cache_write_usd_per_million=4, **knobs
    )
    rung = lab.rung("big")
    rung["price"] |= {"cacheReadUSDPerMillion": 0.3, "cacheWriteUSDPerMillion": 4}
    protocols = ["chat", "embeddings"] if translated else list(PATHS)
    lab.ladder(providers=[lab.provider(protocols=protocols)], worker=[rung])
    run = lab.external()

    for protocol, stream in itertools.product(GENERATING, [False, True]):
        answer = call(run, protocol, stream=stream, tools=TOOLS[protocol])
        assert served_by(answer) == "big" and "Oslo" in answer.text and "Rome" in answer.text
        assert (CLEAN_ENDS[protocol] in answer.text) == stream
        assert lab.sim.calls()[-1].path == PATHS["chat" if translated else protocol]
    assert len(run.chat(n=3).json()["choices"]) == 3
    assert call(run, "embeddings").json()["data"][0]["embedding"]

    status = finish(run)
    assert_exact(status, lab.sim)
    [use] = status["provenance"]["models"]
    assert (use["calls"], use["translatedCalls"]) == (8, 4 * translated)
    assert (use["inputTokens"], use["picoUSD"]) == (lab.sim.bill().input_tokens, lab.sim.bill().pico_usd)
    cost = lab.cluster.metrics().total("boundedrun_cost_usd_total", namespace=lab.namespace)
    assert cost == pytest.approx(lab.sim.bill().usd)


def test_what_the_gateway_does_not_know_passes_through_in_both_directions(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external(aliases={"gpt-fixed": "worker"})
    headers = {"anthropic-beta": "new-2027", "anthropic-version": "2023-06-01", "Cookie": "mine=1"}

    for protocol in PATHS:
        assert served_by(call(run, protocol, model="gpt-fixed", headers=headers, novel={"a": [1]})) == "big"
        sent = lab.sim.calls()[-1]
        assert sent.body["novel"] == {"a": [1]} and sent.body["model"] == "big"
        assert sent.headers.get("anthropic-beta") == ("new-2027" if protocol == "messages" else None)
        assert run.token not in str(dict(sent.headers)) and "Cookie" not in sent.headers

        complaint = {"error": {"message": "You sent nonsense.", "hint": 7}}
        lab.sim.model("big", fault=Fault(status=422, body=complaint, times=1))
        answer = call(run, protocol)
        assert (answer.status_code, answer.json()) == (422, complaint)

    assert not lab.sim.calls("small") and lab.rung_status("big")["up"]
    assert not any(event.get("usage") for event in events(run.chat(stream=True)))
    assert events(run.chat(stream=True, stream_options={"include_usage": True}))[-1]["usage"]
    assert_exact(finish(run), lab.sim)


def test_models_are_roles_and_counts_are_free(lab):
    lab.ladder(providers=[lab.provider(type="anthropic")], worker=["big"])
    run = lab.external()

    unknown = run.chat(model="unlisted")
    assert refusal(unknown) == (404, "UnknownRole") and "(worker)" in unknown.text
    assert [model["id"] for model in run.request("GET", "/v1/models").json()["data"]] == ["worker"]
    body = {"model": "worker", "messages": [{"role": "user", "content": "word" * 100}]}
    assert run.request("POST", "/v1/messages/count_tokens", json=body).json()["input_tokens"] == 103
    guess = run.request("POST", "/v1/responses/input_tokens", json={"model": "worker", "input": "word" * 100})
    assert 90 < guess.json()["input_tokens"] < 120
    assert charged(finish(run)) == {"tokens": 0, "picoUSD": 0, "calls": 0}


def test_only_deterministic_answers_are_reused_and_only_within_a_run(lab):
    lab.ladder(worker=["big", "small"])
    run, other, uncached = lab.external(), lab.external("other"), lab.external("uncached", cache="Never")

    def reused(who, protocol="chat", **fields):
        before = len(lab.sim.calls())
        first, second = (call(who, protocol, "the same", **fields) for _ in range(2))
        is_hit = second.headers.get("x-boundedrun-cache") == "hit"
        assert len(lab.sim.calls()) - before == 2 - is_hit
        assert not is_hit or (first.content, served_by(first)) == (second.content, served_by(second))
        return is_hit

    assert reused(run, temperature=0) and reused(run, "messages", temperature=0, stream=True)
    assert reused(run, "embeddings") and not reused(run) and not reused(run, temperature=0.5)
    assert reused(other, temperature=0) and not reused(uncached, temperature=0)

    lab.ladder(worker=["small"])
    assert served_by(call(run, "chat", "the same", temperature=0)) == "small"
    statuses = [finish(each) for each in (run, other, uncached)]
    assert [status["provenance"]["cachedCalls"] for status in statuses] == [3, 1, 0]
    assert sum(charged(status)["picoUSD"] for status in statuses) == lab.sim.bill().pico_usd


def test_a_private_ca_is_trusted_only_where_it_is_named(lab):
    with Simulator(tls=True) as private:
        lab.secret(f"{lab.namespace}-ca", pem=private.ca_pem)
        trust = {"name": f"{lab.namespace}-ca", "key": "pem"}
        lab.ladder(
            providers=[lab.provider("bare", private), lab.provider("trusted", private, caSecretRef=trust)],
            worker=[lab.rung("big", "bare", private), lab.rung("small", "trusted", private)],
        )
        answer = lab.external().chat()

        assert served_by(answer) == "small"
        assert answer.headers["x-boundedrun-skipped"] == "bare/big (Unreachable)" and not private.calls("big")
