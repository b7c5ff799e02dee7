"""Agents whose conversations grow, on a replica that is busy enough to gather their streams' events."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from boundedrun.dev.simulator import Reply
from gateway.calls import assert_exact, call, events, finish

AGENTS, WORDS = 12, " ".join(f"word{n}" for n in range(30))


@pytest.mark.slow
def test_each_gets_its_whole_answer_and_the_bill_is_exact(lab):
    lab.sim.model("big", reply=lambda _: Reply(WORDS), chunk_delay=0.02)
    lab.ladder(worker=[lab.rung("big")])
    run = lab.idle(tokens="100M", costUSD=1000)

    def converse(name):
        messages = []
        for turn in range(6):
            messages.append({"role": "user", "content": f"{name} {'abcdef'[turn]} " * 2000})
            answer = call(run, "chat", messages=messages, stream=True, max_tokens=500)
            deltas = (choice["delta"] for event in events(answer) for choice in event["choices"])
            assert "".join(delta.get("content") or "" for delta in deltas) == WORDS
            messages.append({"role": "assistant", "content": f"{name} {turn}"})
        return [messages[:end] for end in range(1, len(messages), 2)]

    with ThreadPoolExecutor(AGENTS) as agents:
        sent = [each for turns in agents.map(converse, "ghijklmnopqr") for each in turns]
    received = [each.body["messages"] for each in lab.sim.calls()]
    assert len(received) == len(sent) and all(each in received for each in sent)
    assert_exact(finish(run), lab.sim)
