"""An agent that knows nothing of caching pays less through the gateway, and can see how much less."""

import json

import pytest

from boundedrun.dev.simulator import Simulator
from gateway.calls import finish
from support.cluster import eventually
from support.lab import chat_body

CLAUDE = "claude-sonnet-4-6"
VERTEX = {"type": "vertex", "region": "global", "project": "my-project"}
# The model, its provider, and whose cache it has.
RUNGS = {
    "anthropic": (CLAUDE, {"type": "anthropic"}, "anthropic"),
    "vertex": (CLAUDE, VERTEX, "anthropic"),
    "openai": ("gpt-4.1", {"type": "openai"}, "openai"),
}
PRICE = {"inputUSDPerMillion": 3, "outputUSDPerMillion": 15, "cacheReadUSDPerMillion": 0.3}


def start(lab, rung, **spec):
    model, fields, cache = RUNGS[rung]
    lab.sim.model(model, cache=cache)
    provider = lab.provider(protocols=None, **fields)
    if rung == "vertex":
        provider["baseURL"], account = lab.sim.url, lab.sim.identity.service_account(lab.sim.url)
        lab.secret(provider["apiKeySecretRef"]["name"], key=json.dumps(account))
    lab.ladder(providers=[provider], worker=[lab.rung(model, price=PRICE)])
    return lab.external(**spec)


def conversation(turns, system=lambda _: "Be careful. " * 1000):
    history = []
    for turn in range(turns):
        history.append({"role": "user", "content": f"File {turn}: {'abc ' * 400}"})
        yield [{"role": "system", "content": system(turn)}, *history]
        history.append({"role": "assistant", "content": "Noted."})


def one_shots(count):
    [*_, examples] = conversation(3)
    return ([*examples[:-1], {"role": "user", "content": f"Case {number}?"}] for number in range(count))


def send(run, prompts):
    for messages in prompts:
        run.chat(messages=messages).raise_for_status()


def direct_bill(lab, rung, prompts):
    model, _, cache = RUNGS[rung]
    with Simulator() as sim:
        sim.model(model, cache=cache)
        for messages in prompts:
            body, key = chat_body(model=model, messages=messages), {"Authorization": f"Bearer {sim.key}"}
            lab.web.post(f"{sim.url}/v1/chat/completions", json=body, headers=key).raise_for_status()
        return sim.bill().usd


@pytest.mark.parametrize("rung", ["anthropic", pytest.param("vertex", marks=pytest.mark.slow)])
def test_forty_turns_cost_at_most_a_quarter_and_the_saving_is_shown(lab, rung):
    run = start(lab, rung)

    send(run, conversation(40))

    bill, spent = lab.sim.bill(), finish(run)["spent"]
    assert bill.usd <= 0.25 * direct_bill(lab, rung, conversation(40))
    assert run.agrees_with(bill) and not run.events(reason="PromptCacheMissed")
    cached = sum(call.usage.cached for call in lab.sim.calls())
    saved = pytest.approx((bill.input_tokens * 3 + bill.output_tokens * 15) / 1e6 - bill.usd)
    assert (spent["cachedTokens"], spent["savedUSD"]) == (cached, saved)
    lines = run.dispatches()
    assert [sum(line[key] for line in lines) for key in ("cachedInputTokens", "savedUSD")] == [cached, saved]
    samples = lab.cluster.metrics()

    def counted(name, **labels):
        return samples.total(f"boundedrun_prompt_cache_{name}_total", namespace=lab.namespace, **labels)

    assert (counted("tokens", kind="read"), counted("discount_usd") - counted("premium_usd")) == (
        cached,
        saved,
    )


@pytest.mark.parametrize("rung", ["anthropic", "openai"])
def test_five_turns_and_a_set_of_one_shot_calls_cost_at_most_two_percent_more(lab, rung):
    run = start(lab, rung)

    send(run, one_shots(6))
    assert lab.sim.bill().usd <= 1.02 * direct_bill(lab, rung, one_shots(6))

    before, talk = lab.sim.bill().usd, list(conversation(5, lambda _: "Be quick. " * 1000))
    send(run, talk)
    assert lab.sim.bill().usd - before <= 1.02 * direct_bill(lab, rung, talk)


@pytest.mark.parametrize("rung", ["anthropic", "openai"])
def test_never_adds_nothing(lab, rung):
    send(start(lab, rung, promptCache="Never"), conversation(4))

    assert not any("cache" in json.dumps(call.body) for call in lab.sim.calls())


@pytest.mark.slow
def test_a_long_conversation_that_keeps_missing_raises_one_event(lab):
    run = start(lab, "anthropic")

    send(run, conversation(50, lambda turn: f"It is minute {turn}. " + "Be careful. " * 3000))

    assert not any(call.usage.cache_write for call in lab.sim.calls())
    assert [item["reason"] for item in finish(run)["evidence"]] == ["PromptCacheMissed"]
    [event] = eventually(lambda: run.events(reason="PromptCacheMissed"))
    assert CLAUDE in event["message"]
