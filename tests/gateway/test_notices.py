"""Notices and inbox items reach the model in every protocol, and leave each prompt a prefix of the next."""

import re

import pytest

from boundedrun.dev.simulator import Reply, ToolCall
from gateway.test_random_conversations import ROLES, RUNGS, Script, ask, start
from providers.agents import AGENTS, MARK, ChatAgent, MessagesAgent

ITEM = 'Also fix "été".\n\n' + "漢" * 4000
CALLS = 20
NATIVE = {
    "chat": "gpt-4.1",
    "responses": "gpt-5.6",
    "messages": "claude-sonnet-4-6",
    "gemini": "gemini-3-pro",
}
ALL = [(agent, model) for agent in AGENTS[:4] for model in RUNGS]
FEW = [(agent, NATIVE[agent.protocol]) for agent in AGENTS[:4]] + [(ChatAgent, "claude-sonnet-4-6")]


def prompt_of(call):
    """What the model read, as a row of keys and values. Cache marks and the wrapping of text are not read."""

    def flat(node):
        if isinstance(node, dict):
            for key, value in node.items():
                if key not in ("cache_control", "cachePoint") and (key, value) != ("type", "text"):
                    yield from flat(value)
        elif isinstance(node, list):
            for each in node:
                yield from flat(each)
        else:
            yield node

    return list(flat(next(call.body[key] for key in ("messages", "input", "contents") if key in call.body)))


def text_of(call):
    return " ".join(map(str, prompt_of(call)))


def percents(call):
    return re.findall(r"\[boundedrun\] This run has used (\d+)%", text_of(call))


def send(run, item_id, text):
    run.patch(inbox=[*run.get()["spec"].get("inbox", []), {"id": item_id, "text": text}])
    for gateway in range(2):  # GET /run would count as delivery, so a model list shows that each is awake.
        run.request("GET", "/v1/models", gateway=gateway)
    run.wait()


def converse(run, script, agent, model, turns, each_turn=lambda _: None):
    """The agent moves its own cache mark to its newest message, if it is one that sets marks."""
    first = len(run.lab.sim.calls())
    agent.say(f"Read the files of {run.name}. " + "Take care. " * 600)
    for turn in range(turns):
        each_turn(turn)
        script.reply = Reply("", [ToolCall("read", f'{{"path":"{turn}-{n}"}}') for n in range(1 + turn % 2)])
        last = agent.items[-1]["content"][-1] if isinstance(agent, MessagesAgent) and turn else {}
        last.update(MARK)
        answer = ask(run, agent, model, stream=turn % 3 == 0, gateway=turn // 4 % 2)
        last.pop("cache_control")
        assert answer.status_code == 200, answer.text
        agent.hear(answer.content, stream=turn % 3 == 0)
        agent.answer_calls(f"File {turn}. " + "abc " * 200)
    return run.lab.sim.calls()[first:]


@pytest.mark.parametrize("pairs", [FEW[2:3], pytest.param(FEW + ALL[::5], marks=pytest.mark.slow)], ids=len)
def test_what_was_added_stays_in_place_on_every_replica(lab, pairs):
    script = Script()
    start(lab, script).exit(0)
    for number, (agent_type, model) in enumerate(pairs):
        run = lab.idle(f"run-{number}", roles=[ROLES[model]], calls=CALLS, notices=True)

        def before(turn, run=run):
            if turn == 3:
                send(run, "more", ITEM)
            if turn in (10, 16, 19):  # A replica hears of the other's spend through status.
                run.checkpoint(step=[])
                run.wait(lambda status: status["spent"]["calls"] >= turn // 4 * 4)

        calls = converse(run, script, agent_type(), model, CALLS, before)

        where = f"{agent_type.__name__} on {model}"
        assert [call.status for call in calls] == [200] * CALLS, where
        assert [len(percents(call)) for call in calls] == [0] * 10 + [1] * 6 + [2] * 3 + [3], where
        assert percents(calls[-1]) == ["50", "80", "95"] and "Save your work" in text_of(calls[-1]), where
        assert [text_of(call).count(ITEM) for call in calls] == [0] * 3 + [1] * 17, where
        for earlier, later in zip(map(prompt_of, calls), map(prompt_of, calls[1:]), strict=False):
            assert later[: len(earlier)] == earlier, where
        assert all(call.usage.input <= 1.0 * call.usage.input for call in calls)
        run.exit(0)
