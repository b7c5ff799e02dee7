"""Ordinary requests and ordinary blips do not use up a budget that the provider never billed."""

import base64

from boundedrun.dev.simulator import Fault


def message(run, content, **fields):
    body = {"model": "worker", "max_tokens": 100, "messages": [{"role": "user", "content": content}]}
    return run.request("POST", "/v1/messages", json=body | fields)


def test_overload_as_the_first_word_of_a_stream_is_free(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external(costUSD=0.1)
    lab.sim.model("big", fault=Fault("error", times=1))

    answer = message(run, "hi", stream=True, max_tokens=32_000)

    assert answer.headers["x-boundedrun-skipped"] == "sim/big (Overloaded)"
    assert run.agrees_with(lab.sim.bill())


def test_a_failure_that_was_charged_is_not_sent_again(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    lab.sim.model("big", fault=Fault(status=504))

    assert run.chat().status_code == 503 and len(lab.sim.calls()) == 1


def test_a_file_is_held_at_the_providers_count_and_not_the_whole_window(lab):
    lab.ladder(providers=[lab.provider(type="anthropic")], worker=[lab.rung("big", contextWindow="1M")])
    run = lab.external(tokens="50k")
    data = base64.b64encode(b"%PDF" * 500).decode()
    inline = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}
    linked = {"type": "document", "source": {"type": "url", "url": f"{lab.sim.url}/paper.pdf"}}

    assert message(run, [inline]).status_code == 200
    assert run.agrees_with(lab.sim.bill())
    assert message(run, [linked]).status_code == 429


def test_a_provider_that_counts_our_cap_against_its_limit_gets_a_smaller_one(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    text = "Request too large for big on tokens per min (TPM): Limit 30000, Requested 32010."
    lab.sim.model("big", fault=Fault(status=429, body={"error": {"message": text}}, times=1))

    assert run.chat(max_tokens=None).status_code == 200
    assert [call.body["max_tokens"] for call in lab.sim.calls()] == [32_000, 7500]


def test_an_error_for_a_cap_that_the_budget_lowered_exhausts_the_run(lab):
    lab.ladder(worker=["big"])
    run = lab.external(tokens=1000)
    text = "Could not finish the message because max_tokens or model output limit was reached."
    lab.sim.model("big", fault=Fault(status=400, body={"error": {"message": text}}, times=1))

    assert run.chat(max_tokens=None).status_code == 400
    run.exit(0)

    assert "part of an answer" in run.ended(phase="Exhausted", reason="TokensExhausted")["message"]


def test_an_exhaustion_says_how_much_was_charged_for_lost_answers(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external(tokens=1000)
    lab.sim.model("big", fault=Fault(status=504))

    assert "(1k tokens and $0.0" in run.chat(max_tokens=None).text


def test_a_long_conversation_keeps_its_own_cap_and_its_thinking(lab):
    lab.ladder(worker=[lab.rung("big", contextWindow="200k")])
    thinking = {"type": "enabled", "budget_tokens": 8000}

    message(lab.external(), "word " * 120_000, max_tokens=16_000, thinking=thinking).raise_for_status()

    [call] = lab.sim.calls()
    assert (call.body["max_tokens"], call.body["thinking"]) == (16_000, thinking)
