"""The budget is used to its end, is never passed, and costs the API server little."""

import pytest

from gateway.calls import assert_exact, begin_chat, call, crowd, finish, refusal, served_by
from support.cluster import eventually

PROSE = "The quick brown fox jumps over the lazy dog. "


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
@pytest.mark.slow
def test_a_growing_conversation_uses_at_least_93_percent(lab, protocol, record_property):
    lab.sim.model("big", output_tokens=40)
    lab.ladder(worker=["big"])
    run, conversation, budget = lab.idle(tokens=200_000), [], 200_000
    field = "input" if protocol == "responses" else "messages"

    while True:
        conversation.append({"role": "user", "content": f"Chapter {len(conversation)}. {PROSE * 10}"})
        answer = call(run, protocol, **{field: conversation})
        if answer.status_code != 200:
            break
        conversation.append({"role": "assistant", "content": "sim " * 40})

    assert refusal(answer) == (429, "TokensExhausted") and answer.headers["x-should-retry"] == "false"
    assert max(sent.usage.total for sent in lab.sim.calls()) <= 0.05 * budget
    record_property("share of the budget", share := lab.sim.bill().total_tokens / budget)
    assert 0.93 <= share <= 1


def test_of_eight_calls_at_sixty_cents_against_a_dollar_one_gets_its_whole_answer(lab):
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=1000, output_tokens=600, latency=0.1)
    lab.ladder(worker=["big"])
    run = lab.idle(costUSD=1)

    statuses = crowd(lambda chat, n: chat(run, run.url(n % 2), max_tokens=600), 8)

    assert sorted(statuses) == [200] * 2 + [429] * 6
    assert [sent.usage.output for sent in lab.sim.calls()] == [600, 400]


def test_calls_that_are_short_only_because_of_others_wait_and_are_not_cut(lab):
    lab.sim.model("big", latency=0.02)
    lab.ladder(worker=["big"])
    run = lab.idle(tokens=50_000)

    statuses = crowd(lambda chat, n: chat(run, run.url(n % 2), max_tokens=None), 20)

    assert statuses == [200] * 20 and lab.sim.peak_concurrency == 1
    assert {sent.body["max_tokens"] for sent in lab.sim.calls()} == {32_000}
    status = finish(run)
    assert status["phase"] == "Succeeded"
    assert_exact(status, lab.sim)


def test_a_call_whose_client_left_while_it_waited_is_never_sent(lab):
    lab.sim.model("big", latency=1.5)
    lab.ladder(worker=["big"])
    run = lab.idle(tokens=50_000)

    with begin_chat(run, max_tokens=None) as first:
        eventually(lab.sim.calls)
        with begin_chat(run, max_tokens=None):
            run.wait(lambda status: status["ledger"]["grants"][0]["waiting"])
        lab.sim.model("big", latency=0)
        first.recv(1)

    assert served_by(run.chat(max_tokens=None)) == "big" and len(lab.sim.calls()) == 2
    assert_exact(finish(run), lab.sim)


def test_a_free_model_needs_no_money(lab):
    lab.sim.model("local", input_usd_per_million=0, output_usd_per_million=0)
    lab.ladder(worker=["local"])
    run = lab.idle(costUSD=0)

    assert served_by(run.chat()) == "local"
    assert finish(run)["phase"] == "Succeeded"


def test_an_answer_cut_by_the_default_cap_raises_an_event_and_the_run_goes_on(lab):
    lab.sim.model("big", output_tokens=500)
    lab.ladder(worker=["big"])
    run = lab.idle(maxOutputTokens=100)

    assert run.chat(max_tokens=None).json()["choices"][0]["finish_reason"] == "length"
    assert finish(run)["phase"] == "Succeeded"
    assert "spec.maxOutputTokens (100)" in run.event("OutputCut")["message"]


@pytest.mark.slow
def test_a_thousand_calls_take_a_few_writes(lab, record_property):
    lab.ladder(worker=["big"])
    run = lab.idle()
    url = run.url()

    async def fifty(chat, _):
        return {await chat(run, url) for _ in range(50)}

    assert crowd(fifty, 20) == [{200}] * 20
    run.agrees_with(lab.sim.bill())
    [grant] = run.status["ledger"]["grants"]
    record_property("writes", grant["writes"])
    assert grant["writes"] <= 20
    assert grant["limit"]["tokens"] - grant["used"]["tokens"] <= 0.05 * 100_000_000
