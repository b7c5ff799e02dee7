"""A rung that has billed past one hold is held for that bill from then on."""

import random

import pytest

from boundedrun.api.ladder_status import Overrun
from boundedrun.providers.protocols.usage import Usage
from providers.rig import call, target, worst_cost

FREE = {"inputUSDPerMillion": 0, "outputUSDPerMillion": 0}


def covers(prepared, usage, cap):
    ask = prepared.ask(cap)
    return (
        usage.input_tokens <= prepared.input_bound
        and usage.input_tokens + usage.output_tokens <= ask.fixed.tokens + ask.cap * ask.each.tokens
        and prepared.cost(usage) <= worst_cost(prepared, cap)
    )


def test_a_bill_inside_the_hold_is_no_overrun():
    prepared = call("chat")
    assert prepared.overrun(Usage(prepared.input_bound, 100), 100) is None


@pytest.mark.parametrize("price", [{"inputUSDPerMillion": 3, "outputUSDPerMillion": 15}, FREE])
def test_a_slightly_larger_repeat_of_any_overrun_is_covered(price):
    draw, rung, known = random.Random(1), target("openrouter", price=price), None
    for _ in range(200):
        known = known if draw.random() < 0.5 else None
        tokens, pico = [int(10 ** draw.uniform(0, 5)) for _ in "io"], int(10 ** draw.uniform(7, 12))
        if wider := call("chat", rung, overrun=known).overrun(Usage(*tokens, billed_pico=pico), 100):
            assert all(new >= old for (_, new), (_, old) in zip(wider, known or Overrun(), strict=True))
            grew = [new != old for (_, new), (_, old) in zip(wider, known or Overrun(), strict=True)]
            more = [part + part // 20 * passed for part, passed in zip((*tokens, pico), grew, strict=True)]
            known, repeat = wider, Usage(*more[:2], billed_pico=more[2])
            assert covers(call("chat", rung, overrun=known), repeat, 100)
        assert covers(call("chat", rung, overrun=known), Usage(*tokens, billed_pico=pico), 100)


def test_output_that_ignored_the_cap_is_held_for_under_a_lower_cap_too():
    known = call("chat").overrun(Usage(10, 6000), 5000)
    assert covers(call("chat", overrun=known), Usage(10, 6000), 16)


def test_one_token_past_the_cap_barely_widens_the_hold():
    assert call("chat").overrun(Usage(10, 32_001), 32_000).output_tokens < 100


def test_a_repricing_is_learnt_before_a_call_fills_its_hold():
    rung = target("openrouter")
    at_list_price = call("chat", rung).cost(Usage(20, 10))
    known = call("chat", rung).overrun(Usage(20, 10, billed_pico=4 * at_list_price), 1000)
    assert (known.input_tokens, known.output_tokens, known.price_percent) == (0, 0, 500)


def test_an_overrun_of_input_outlasts_the_providers_own_count():
    prepared = call("messages", overrun=Overrun(input_tokens=5000))
    prepared.take_count(10)
    assert prepared.input_bound > 5000
