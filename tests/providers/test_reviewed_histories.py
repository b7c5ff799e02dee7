"""A history whose first items were sound on an earlier turn is mended exactly as if it were new."""

import random
from dataclasses import replace

import pytest

from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.providers.translate import Rules, mend_history, seals
from boundedrun.providers.translate.review import Review

SEAL = seals.sealed(seals.maker_of("other"), [{"signature": "s"}])
FACTS = {
    "id_shape": "nine",
    "signs_calls": True,
    "wants_reasoning": True,
    "unknown_fields": ("reasoning",),
    "leading_system_only": True,
    "answers_results": True,
    "holds_items": False,
    "is_claude": True,
}
SETTINGS = [{}, {}, {"tools": [{"name": "f"}]}, {"instructions": "Be brief."}]


def said(role):
    return {"role": role, "content": "Hello."}


def chat_items(call_id):
    calling = {"role": "assistant", "tool_calls": [{"id": call_id}]}
    usual = [said("user"), said("assistant"), calling, {"role": "tool", "tool_call_id": call_id}]
    return usual, [said("system"), calling | {"reasoning": "Hm."}, None]


def messages_items(call_id):
    calling = {"role": "assistant", "content": [{"type": "tool_use", "id": call_id}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id}]}
    sealed = {"role": "assistant", "content": [{"type": "thinking", "signature": SEAL}]}
    return [said("user"), calling, result], [said("system"), sealed, None]


def responses_items(call_id):
    usual = [said("user"), {"type": "function_call", "id": f"fc_{call_id}"}]
    odd = [said("system"), {"type": "reasoning", "encrypted_content": SEAL}, {"id": "rs_1"}, None]
    return usual, odd


def gemini_items(_):
    def models(**part):
        return {"role": "model", "parts": [{"functionCall": {"name": "f"}} | part]}

    usual = [{"role": "user", "parts": [{"text": "Hello."}]}, models(thoughtSignature="s")]
    return usual, [models(), models(thoughtSignature=SEAL)]


ITEMS = {"chat": chat_items, "messages": messages_items, "responses": responses_items, "gemini": gemini_items}


@pytest.mark.parametrize("wire", ITEMS)
def test_each_turn_is_mended_as_a_first_one_would_be(wire):
    rng, spared, mended_after = random.Random(wire), 0, 0

    def some_items(count):
        pools = (ITEMS[wire](f"call{rng.randrange(6):05}") for _ in range(count))
        return [rng.choice(odd if rng.random() < 0.2 else usual) for usual, odd in pools]

    def some_rules():
        return replace(Rules(), **dict(rng.sample(sorted(FACTS.items()), 3)))

    for _ in range(1000):
        shared, review, rules, settings = [], Review(), some_rules(), rng.choice(SETTINGS)
        for _ in range(6):
            if rng.random() < 0.2:
                rules, settings = rng.choice([(some_rules(), settings), (rules, rng.choice(SETTINGS))])
            shared += some_items(rng.randrange(3))
            earlier, review = review, review.lengthened(len(shared))
            body = settings | {PROTOCOLS[wire].conversation: shared + some_items(rng.randrange(3))}
            expected = mend_history(body, wire, rules)
            assert mend_history(body, wire, rules, review) == expected
            spared += earlier.sound.length > 0
            mended_after += earlier.sound.length > 0 and bool(expected[1])
    assert spared > 1000 and mended_after > 200
