"""Loops are caught within about 20 calls in every protocol, and honest work that repeats itself is not."""

import itertools
import json
import pickle
import random
import uuid

import pytest

from boundedrun.providers.conversation.exchanges import last_exchange
from boundedrun.providers.conversation.loops import LoopWatch
from providers.rig import request
from providers.turns import WIRES, said, tool_turn

rng = random.Random(0)
TESTS = {"command": "pytest"}


def an_id():
    return str(uuid.UUID(int=rng.getrandbits(128)))


def clock(n):
    return f"2027-01-04T{9 + n // 60:02}:{n % 60:02}:{n * 7 % 60:02}.{n * 37}Z"


def conversation(wire, step):
    """`step(n)` gives a tool's name, its arguments and its result."""
    items = [said(wire, "Fix it")]
    for n in itertools.count():
        items = [*items, *tool_turn(wire, f"call_{n}", step(n))]
        yield request(wire, items)


def answered(requests, most=60, pause=0.0, replicas=1, max_repeats=None):
    """How many calls are answered before one is stopped, and why it is. None if there is no stop."""
    watches, chance = [LoopWatch() for _ in range(replicas)], random.Random(1)
    for n, each in enumerate(itertools.islice(requests, most)):
        watch, now = chance.choice(watches), n * (1 + pause)
        step = watch.step_of(each, last_exchange(each), now)
        if why := watch.caught(step, max_repeats):
            return n, why
        watch.note_answer(step, each.digest, now, now + 1)
    return None


LOOPS = {
    "the same call": lambda n: ("bash", TESTS, "1 failed"),
    "two in turn": lambda n: [("edit", {"new": "a"}, "ok"), ("edit", {"new": "b"}, "ok")][n % 2],
    "undo and redo": lambda n: (
        ("bash", TESTS, f"{2 + n // 2 % 2} failed in 0.{n}s")
        if n % 2
        else ("edit", {"new": n // 2 % 2}, "ok")
    ),
    "no fixed order": lambda n: ("read", {"path": "abc"[n * n // 7 % 3]}, "text"),
    "times": lambda n: ("bash", TESTS, f"[{clock(n)}] no such table, after {n * 13}ms at {1799077446 + n}"),
    "ids": lambda n: ("get", {}, json.dumps({"error": "denied", "ref": an_id(), "requestId": f"r{n}"})),
    "counters": lambda n: ("get", {"attempt": n}, f"Error:\nattempt {n} failed (retry #{n}), pid {n * 31}"),
    "a new id for a call that fails": lambda n: ("post", {"key": an_id()}, "Error: bad schema"),
    "a new request id for a call that fails": lambda n: ("post", {"request_id": n}, "Error: bad schema"),
    "a new id in a header": lambda n: ("bash", {"command": f"curl -H 'X-Request-Id: {n}' api"}, "[]"),
    "new words for one command": lambda n: (
        "bash",
        TESTS | {"description": "Try" + " again," * n},
        "1 failed",
    ),
    "Claude Code": lambda n: (
        "Bash",
        TESTS,
        "Exit code 1" + f"\n\n<system-reminder>\n{9000 - n} tokens left\n</system-reminder>" * (1 + n % 3),
    ),
    "Codex": lambda n: ("exec", TESTS, f"Chunk ID: {n * 99991:06x}\nWall time: 0.{n} seconds\nOutput:\nno"),
    "Gemini CLI": lambda n: (
        "shell",
        TESTS,
        f"Output: (empty)\nExit Code: 1\nProcess Group PGID: {11628 + n}",
    ),
    "a long log": lambda n: (
        "bash",
        TESTS,
        f"{clock(n % 10)[:19]} began\n{'a line, ' * 4000}\ntook 1.{n % 10}s",
    ),
}
HONEST = {
    "fewer tests fail": lambda n: ("bash", TESTS, f"{99 - n} failed, {n} passed in 1.{n}s"),
    "new fixes, one failure": lambda n: ("bash", TESTS, "1 failed") if n % 2 else ("edit", {"new": n}, "ok"),
    "a job advances": lambda n: ("status", {}, f"{clock(n)} {n}% done"),
    "rows are loaded": lambda n: ("status", {}, json.dumps({"rows": 100_000 + n * 997, "at": clock(n)})),
    "bytes are copied": lambda n: ("status", {}, f"{10**9 + n * 4096} bytes"),
    "pages": lambda n: ("fetch", {"page": n}, "saved"),
    "days": lambda n: ("fetch", {"day": f"2026-{1 + n // 28:02}-{1 + n % 28:02}"}, "Error: no data"),
    "records by id": lambda n: ("archive", {"id": an_id()}, '{"ok": true, "error": null}'),
    "records by number": lambda n: ("grade", {"id": n}, "fail"),
    "requests by their id": lambda n: ("approve", {"request_id": 100 + n}, f'{{"request_id": {100 + n}}}'),
    "numbered files": lambda n: ("next", {}, f"wrote chapter{n:04}.txt"),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_caught_in_every_protocol(name):
    for wire in WIRES:
        assert 20 <= answered(conversation(wire, LOOPS[name]))[0] <= 26, wire


@pytest.mark.parametrize("name", HONEST)
def test_work_that_gets_somewhere_is_not(name):
    for wire in WIRES:
        assert answered(conversation(wire, HONEST[name])) is None, wire


def test_the_reason_names_the_tools_and_quotes_nothing():
    _, why = answered(conversation("chat", LOOPS["undo and redo"]))
    assert why.endswith("went round a cycle of 4 (edit, bash) with nothing new (spec.maxRepeats is not set)")


def test_a_poll_has_room_and_a_slow_failure_has_none():
    def stop(step, most=60):
        return answered(conversation("chat", step), most, pause=2)

    assert stop(lambda n: ("status", {}, f"{clock(n)} pending")) is None
    assert stop(lambda n: ("bash", {"command": "sleep 2; curl db"}, "Error: no route")) is None
    assert stop(lambda n: [("wait", {}, ""), ("health", {}, "failed")][n % 2]) is None
    assert stop(LOOPS["the same call"])[0] == 20


@pytest.mark.parametrize(("temperature", "pause", "room"), [(0, 0, 20), (1, 0, 50), (1, 2, 500)])
def test_the_same_request_has_more_room_as_a_sample_and_as_a_poll(temperature, pause, room):
    assert answered(itertools.repeat(request("chat", temperature=temperature)), 600, pause)[0] == room


def test_a_limit_that_is_set_holds_for_loops_and_samples_alike():
    assert answered(itertools.repeat(request("chat")), max_repeats=2)[0] == 2
    assert answered(conversation("chat", LOOPS["the same call"]), max_repeats=40)[0] == 40


def test_a_replica_reads_the_turns_that_it_did_not_serve():
    assert answered(conversation("chat", LOOPS["two in turn"]), replicas=3)[0] <= 26
    assert answered(conversation("chat", HONEST["new fixes, one failure"]), 200, replicas=3) is None


def test_an_agent_without_tools_is_judged_by_its_code():
    def text_agent(command):
        items = [said("chat", "Fix it")]
        for n in itertools.count():
            thought = {"role": "assistant", "content": f"{'Hmm. ' * n}\n```bash\n{command(n)}\n```"}
            items = [*items, thought, said("chat", f"<returncode>1</returncode> after {n}ms")]
            yield request("chat", items)

    assert answered(text_agent(lambda n: "make"))[0] == 21
    assert answered(text_agent(lambda n: f"make part{n}")) is None


def test_side_calls_hide_no_loop_and_a_batch_of_like_tasks_is_none():
    prompts = (request("chat", [said("chat", f"Case {n}")]) for n in itertools.count())
    one_turn = itertools.repeat(next(conversation("chat", lambda n: ("schema", {}, "id, name"))))
    examples = [said("chat", "Case 0"), {"role": "assistant", "content": "Spam"}]

    def between_prompts(requests):
        return itertools.chain.from_iterable(zip(prompts, requests, strict=False))

    assert answered(between_prompts(conversation("chat", LOOPS["the same call"])))[0] == 41
    assert answered(between_prompts(one_turn), 200) is None
    assert answered(request("chat", [*examples, said("chat", an_id())]) for _ in range(60)) is None


@pytest.mark.parametrize("wire", WIRES)
def test_the_same_result_with_a_new_question_is_no_repeat(wire):
    turn = tool_turn(wire, "a", ("read", {}, "ok"))
    assert answered(request(wire, [*turn * (n + 1), said(wire, f"And {n}?")]) for n in range(30)) is None


@pytest.mark.parametrize(("tools", "name_length"), [(1, 100_000), (2000, 10)])
def test_what_is_kept_of_a_conversation_is_small_whatever_tools_it_calls(tools, name_length):
    """A replica keeps this for thousands of runs that it has forgotten, and does not count its memory."""
    watch, items = LoopWatch(), [said("chat", "Fix it")]
    for n in range(8):
        calls = ((f"{n}-{each}".ljust(name_length, "x"), {}, "ok") for each in range(tools))
        sent = request("chat", [*items, *tool_turn("chat", "call", *calls)])
        watch.note_answer(watch.step_of(sent, last_exchange(sent), n), sent.digest, n, n + 1)

    assert len(pickle.dumps(watch)) < 10_000
