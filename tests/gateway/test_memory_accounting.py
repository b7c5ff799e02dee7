"""The weights and shares by which memory is counted. test_memory.py checks them against a real replica."""

import json

import pytest

from boundedrun.gateway.http.request_body import reserve_for_parsing
from boundedrun.gateway.limits.memory import MIB, Memory, Reservation, in_memory
from boundedrun.gateway.refusals import Refusal
from boundedrun.providers.jsonio.weight import Weight
from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.providers.request import read_next_request


def weigh(body, chunk):
    weight = Weight()
    for at in range(0, len(body), chunk):
        weight = weight.plus(body, at, min(at + chunk, len(body)))
    return in_memory(weight)


@pytest.mark.parametrize("escaped", [False, True])
def test_an_emoji_is_found_wherever_the_body_is_cut(escaped):
    wide = json.dumps({"text": "word " * 20 + "😀"}, ensure_ascii=escaped).encode()
    plain = json.dumps({"text": "w" * (len(wide) - 12)}).encode()
    (weight,) = {weigh(wide, chunk) for chunk in (1, 2, 3, 7, 1000)}
    assert weight == weigh(plain, 1000) + 4 * len(wide)


@pytest.mark.parametrize("emoji_in", [None, 0, 6, 11])
async def test_each_turn_of_a_conversation_weighs_what_it_would_if_it_were_the_first(emoji_in):
    memory, chat, messages, reused = Memory(), PROTOCOLS["chat"], [], 0
    for turn in range(12):
        text = "{a: [1, 2]} " * 1000 + "😀" * (turn == emoji_in)
        messages += [{"role": "user", "content": text}] * (30 if turn == 0 else 2)
        body = json.dumps({"model": "a,b", "messages": messages, "metadata": {"turn": [1] * turn}}).encode()
        reservation = Reservation(memory, "run")
        await reserve_for_parsing(body, reservation, chat)
        assert reservation.request_bytes == weigh(body, len(body))
        _, head = read_next_request(chat, body, None, reservation.earlier)
        reservation.keep_conversation(head.beginning, reservation.earlier, len(body))
        reservation.close()
        reused += head.beginning.weight.size > 0
    assert reused == 11


def fill(memory, run_uid, size):
    held = []
    with pytest.raises(Refusal) as refused:
        while True:
            held.append(Reservation(memory, run_uid))
            held[-1].grow_request(size)
    return held, refused.value.reason


def test_heavy_runs_always_leave_room_for_a_light_one_and_give_everything_back():
    memory = Memory()
    held = [each for n in range(50) for each in fill(memory, f"heavy-{n}", 5 * MIB)[0]]
    light, reason = fill(memory, "light", 100_000)
    assert len(light) > 10 and reason == "TooManyRequests" and memory.used < memory.capacity
    for each in held + light:
        each.close()
    assert memory.used == 0


def test_sessions_take_room_from_requests_until_they_are_forgotten():
    memory, run = Memory(), {"status": "x" * MIB}
    for n in range(30):
        memory.count_session(f"idle-{n}", run)
    assert memory.has_too_many_sessions and fill(memory, "run", 50 * MIB)[1] == "Overloaded"
    for n in range(30):
        memory.forget_session(f"idle-{n}")
    assert not memory.has_too_many_sessions and memory.used == 0


def test_a_limit_too_small_to_run_in_is_refused():
    with pytest.raises(ValueError, match="256Mi"):
        Memory(128 * MIB)
