"""Notices and inbox items reach the model in every protocol, and leave each prompt a prefix of the next."""

import re
import time
from itertools import pairwise

import pytest

from boundedrun.dev.simulator import Fault, Reply, ToolCall
from gateway.calls import TOOLS
from gateway.test_random_conversations import ROLES, RUNGS, Script, ask, start
from providers.agents import AGENTS, MARK, ChatAgent, MessagesAgent
from providers.turns import said, tool_turn
from support.cluster import eventually
from support.held_calls import extend, later, paused

ITEM = 'Also fix "été".\n\n' + "漢" * 4000
CALLS = 20
CACHE_STEP = 128
NATIVE = {
    "chat": "gpt-4.1",
    "responses": "gpt-5.6",
    "messages": "claude-sonnet-4-6",
    "gemini": "gemini-3-pro",
}
PASSED_THROUGH = [(agent, NATIVE[agent.protocol]) for agent in AGENTS[:4]]
ON_EVERY_RUNG = [(AGENTS[number % 4], model) for number, model in enumerate(RUNGS)]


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


def send(run, *items):
    """Returns once the operator has seen it. The gateways watch the same changes."""
    run.patch(
        inbox=[*run.get()["spec"].get("inbox", []), *({"id": id_, "text": text} for id_, text in items)]
    )
    run.wait()


def converse(run, script, agent, model, item=None):
    """The other replica takes over half way. A Messages agent moves its cache mark on."""
    first = len(run.lab.sim.calls())
    agent.say(f"Read the files of {run.name}. " + "Take care. " * 600)
    for turn in range(CALLS):
        if item and turn == 3:
            send(run, ("more", item))
        if item and turn == 11:
            run.wait(lambda status: status["spent"]["calls"] == 11)
        script.reply = Reply("", [ToolCall("read", f'{{"path":"{turn}-{n}"}}') for n in range(1 + turn % 2)])
        last = agent.items[-1]["content"][-1] if isinstance(agent, MessagesAgent) and turn else {}
        last.update(MARK)
        answer = ask(run, agent, model, stream=turn % 3 == 0, gateway=int(turn >= 11))
        del last["cache_control"]
        assert answer.status_code == 200, answer.text
        agent.hear(answer.content, stream=turn % 3 == 0)
        agent.answer_calls(f"File {turn}. " + "abc " * 200)
    return run.lab.sim.calls()[first:]


@pytest.mark.parametrize(
    "pairs",
    [
        pytest.param([(ChatAgent, "claude-sonnet-4-6")], id="translated"),
        pytest.param(PASSED_THROUGH, id="passed through", marks=pytest.mark.slow),
        pytest.param(ON_EVERY_RUNG, id="on every rung", marks=pytest.mark.slow),
    ],
)
def test_what_was_added_stays_in_place_and_loses_no_cache(lab, pairs):
    script = Script()
    start(lab, script).exit(0)
    for model, cache in (("gpt-4.1", "openai"), ("gpt-5.6", "openai"), ("gemini-3-pro", "gemini")):
        lab.sim.model(model, cache=cache, cache_least_tokens=16)
    for number, (agent_type, model) in enumerate(pairs):
        where, fields = f"{agent_type.__name__} on {model}", {"roles": [ROLES[model]], "calls": CALLS}
        plain = converse(lab.external(f"plain-{number}", **fields), script, agent_type(), model)

        run = lab.external(f"extra-{number}", notices=True, **fields)
        calls = converse(run, script, agent_type(), model, item=ITEM)

        assert "[boundedrun]" not in text_of(plain[-1]), where
        assert [call.status for call in calls] == [200] * CALLS, where
        assert [len(percents(call)) for call in calls] == [0] * 10 + [1] * 6 + [2] * 3 + [3], where
        assert percents(calls[-1]) == ["50", "80", "95"] and "Save your work" in text_of(calls[-1]), where
        assert [text_of(call).count(ITEM) for call in calls[4:]] == [1] * 16, where
        for earlier, next_one in pairwise(map(prompt_of, calls)):
            assert next_one[: len(earlier)] == earlier, where
        for call, usual in zip(calls, plain, strict=True):
            assert call.usage.cached >= usual.usage.cached - CACHE_STEP, where
        if plain[-1].usage.cached > 0.8 * plain[-1].usage.input:
            assert calls[-1].usage.cached > 0.8 * calls[-1].usage.input, where


class Worker:
    """A tool loop over Chat, whose history is its own."""

    def __init__(self, run):
        self.run, self.items = run, [said("chat", "Fix it")]

    def step(self, *steps, **options):
        """Makes one call, and gives what the provider read."""
        number = len(self.items)
        self.items += tool_turn("chat", f"call{number}", *(steps or [("weather", {"city": number}, "Rain")]))
        answer = self.run.chat(messages=self.items, tools=TOOLS["chat"], **options)
        assert answer.status_code == 200, answer.text
        return text_of(self.run.lab.sim.calls()[-1])

    def wait_for_the_next_start(self):
        count = {"model": "worker", "input": "Hi"}
        eventually(lambda: self.run.request("POST", "/v1/responses/input_tokens", json=count).is_success)


@pytest.fixture
def worker(lab):
    lab.ladder(worker=["big"], grader=["small"])
    return lambda make=lab.external, **spec: Worker(make(**spec))


def test_exit_zero_after_the_request_to_wrap_up_is_exhausted_with_the_agents_own_list(worker):
    agent = worker(calls=20, notices=True)
    plan = [{"step": "Parse", "status": "completed"}, {"step": "Print", "status": "in_progress"}]
    for _ in range(19):
        agent.step()

    assert "Save your work" in agent.step(("update_plan", {"plan": plan}, "Plan updated"))
    agent.run.exit(0)

    status = agent.run.ended(phase="Exhausted", reason="CallsExhausted")
    assert "asked to wrap up" in status["message"] and status["spent"]["attempts"] == 0
    assert (status["handoff"]["done"], status["handoff"]["remaining"]) == (["Parse"], ["Print"])
    assert "checkpoint" not in status
    extend(agent.run, calls=100)
    agent.wait_for_the_next_start()
    assert re.search("Save your work.*Do not wrap up", agent.step(), re.DOTALL)
    agent.run.exit(0)
    agent.run.wait(phase="Succeeded")


@pytest.mark.slow
def test_an_extension_takes_back_the_request_in_the_very_call_that_waited(worker):
    agent = worker(calls=2, notices=True, pause="1h")
    agent.step(("todowrite", {"todos": [{"content": "Parse", "status": "pending"}]}, "ok"))
    agent.step()
    held = later(agent.step)
    assert paused(agent.run)["start"]["wrapUp"]

    extend(agent.run, calls=10)

    assert "Do not wrap up" in held.result(30) and "Save your work" not in held.result()
    agent.run.exit(0)
    agent.run.wait(phase="Succeeded")


@pytest.mark.slow
@pytest.mark.parametrize(("check", "phase"), [("true", "Succeeded"), ("false", "Exhausted")])
def test_verify_decides_after_the_request_to_wrap_up(lab, worker, check, phase):
    agent = worker(lab.idle, calls=20, notices=True, verify={"command": [check]})
    assert "Save your work" in [agent.step() for _ in range(20)][-1]
    agent.run.exit(0)
    assert agent.run.ended(phase=phase)["spent"]["attempts"] == 0


@pytest.mark.slow
def test_a_notice_is_inside_the_hold(lab, worker):
    agent = worker(tokens=6000, notices=True, inbox=[{"id": "long", "text": "漢" * 4096}])
    for _ in range(100):
        if not agent.run.chat(messages=[said("chat", "Go")] * (1 + len(lab.sim.calls()))).is_success:
            break
    assert agent.run.wait(phase="Exhausted")["reason"] == "TokensExhausted"
    assert lab.sim.bill().total_tokens <= 6000


@pytest.mark.slow
def test_an_item_goes_to_the_main_agent_and_counts_only_once_it_is_answered(lab, worker):
    agent = worker(roles=["worker", "grader"], notices=False)
    agent.step()
    send(agent.run, ("more", "Add an index"))

    agent.run.chat("Give this a title").raise_for_status()
    Worker(agent.run).step(headers={"x-claude-code-agent-id": "explorer"})
    Worker(agent.run).step(model="grader")
    assert not any("Add an index" in text_of(call) for call in lab.sim.calls())
    lab.sim.model("big").fault = Fault(status=400, times=1)
    assert agent.run.chat(messages=[said("chat", "Lost")], tools=TOOLS["chat"]).status_code == 400

    assert [agent.step().count("Add an index") for _ in range(3)] == [1, 1, 1]
    agent.run.exit(0)
    assert agent.run.wait(phase="Succeeded")["acknowledged"] == ["more"]


@pytest.mark.slow
def test_a_large_inbox_comes_whole_and_in_order_over_several_turns(worker):
    items = [(f"item-{n}", f"<{n}>".ljust(4096, "x")) for n in range(30)]
    agent = worker()
    send(agent.run, *items)

    read = [agent.step() for _ in range(9)]

    assert read[1].count("[boundedrun]") <= 8
    assert re.findall(r"<\d+>x+", read[-1]) == [text for _, text in items]
    agent.run.exit(0)
    agent.run.wait(phase="Succeeded")


def test_a_run_does_not_succeed_with_an_item_undelivered(worker):
    agent = worker()
    agent.step()
    send(agent.run, ("late", "Add an index"))
    agent.run.exit(0)

    status = agent.run.ended(phase="Exhausted", reason="InboxUndelivered")

    assert "inbox item late: Add an index" in status["handoff"]["remaining"]
    agent.run.patch(resumes=1)
    agent.wait_for_the_next_start()
    assert "Add an index" in agent.step()
    agent.run.exit(0)
    agent.run.wait(phase="Succeeded")


@pytest.mark.slow
def test_an_agent_that_checkpoints_is_started_again_for_a_late_item_and_its_model_is_not_told(lab, worker):
    agent = worker(lab.idle)
    agent.run.checkpoint(step=1)
    send(agent.run, ("late", "Add an index"))
    assert "Add an index" not in agent.step()
    agent.run.exit(0)

    assert agent.run.started(2).request("GET", "/run").json()["inbox"][0]["id"] == "late"
    agent.run.wait(lambda status: status["delivered"] == ["late"])
    assert "Add an index" not in agent.step()
    agent.run.exit(0)
    assert agent.run.wait(phase="Succeeded")["spent"]["attempts"] == 0


@pytest.mark.slow
def test_the_freezer_takes_no_item_away_from_the_model(lab, worker):
    agent = worker(lab.idle, pause="1h", freeze=True)
    send(agent.run, ("late", "Add an index"))
    time.sleep(5)  # The sidecar asks the gateway every second.

    assert "Add an index" in agent.step()


def test_a_loop_pauses_the_run_and_a_resume_gives_it_all_its_room_again(worker):
    agent = worker(pause="1h")

    def flail(calls):
        for n in range(calls):
            agent.step(("edit", {"to": n % 2}, f"Error at 12:00:{n:02}, request id {n * 7919}"))

    stuck = later(flail, 40)
    assert paused(agent.run)["reason"] == "NoProgress"
    assert 20 <= len(agent.run.lab.sim.calls()) <= 24

    agent.run.patch(resumes=1)

    stuck.result(30)
    assert len(agent.run.lab.sim.calls()) == 40
