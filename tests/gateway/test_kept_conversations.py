"""Conversations that are kept for their next turn stay with their run, and within the replica's memory."""

import time

from boundedrun.gateway.limits.conversations import Conversations
from boundedrun.gateway.limits.memory import MIB, Memory, Reservation


def test_a_run_is_shown_only_its_own():
    memory = Memory()
    mine, theirs = Reservation(memory, "mine"), Reservation(memory, "theirs")
    mine.grow_request(MIB)
    mine.keep_conversation("first", None, 1000)
    mine.keep_conversation("second", "first", 1000)
    assert (mine.known_conversations(), theirs.known_conversations()) == (["second"], [])


def test_a_run_displaces_only_its_own_and_leaves_room():
    kept = Conversations(900)
    kept.keep("quiet", "quiet", 300, None)
    for n in range(10):
        kept.keep("busy", n, 100, None)
    kept.keep("late", "too large", 200, None)
    assert (kept.of("quiet"), kept.of("busy"), kept.of("late")) == (["quiet"], [6, 7, 8, 9], [])
    assert kept.size == 700


def test_they_make_way_for_calls():
    memory = Memory()
    for n in range(20):
        memory.conversations.keep(f"run {n}", n, 8 * MIB, None)
    assert memory.conversations.size == 160 * MIB
    for n in range(50):
        memory.take(f"caller {n}", 12 * MIB, 2)
        assert memory.used + memory.conversations.size <= memory.capacity
    assert (memory.used, memory.conversations.size) == (600 * MIB, 24 * MIB)


def test_idle_ones_are_forgotten():
    kept = Conversations(900)
    kept.keep("run", "conversation", 100, None)
    kept.forget_idle(time.monotonic() + 60)
    assert kept.of("run") == ["conversation"]
    kept.forget_idle(time.monotonic() + 121)
    assert (kept.of("run"), kept.size) == ([], 0)
