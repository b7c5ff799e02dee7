"""`record: Content` keeps each message once, in every protocol. Without it, nothing that was said is kept."""

import json
import secrets
import sqlite3
from contextlib import closing

import pytest

from boundedrun.dev.simulator import Fault, Reply, ToolCall
from gateway.calls import PATHS
from providers.agents import ChatAgent, GeminiAgent, MessagesAgent, ResponsesAgent
from support.cluster import eventually

pytestmark = pytest.mark.slow


def reads_three_files(turn):
    done = len(turn.tool_results)
    if not turn.tools:
        return "OK"
    return (
        Reply(f"Reading file {done}.", [ToolCall("read", f'{{"path": "{done}"}}')])
        if done < 3
        else "All read."
    )


def take_turn(run, agent, *, stream, gateway=0):
    if agent.protocol == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        path, body = f"/v1beta/models/worker:{verb}", {"contents": agent.items}
    else:
        path, body = PATHS[agent.protocol], {"model": "worker", "stream": stream}
        is_responses = agent.protocol == "responses"
        body |= {"input": agent.items} if is_responses else {"messages": agent.items, "max_tokens": 2000}
    answer = run.request("POST", path, json=body | agent.fields(), gateway=gateway)
    assert answer.status_code == 200, answer.text
    agent.hear(answer.content, stream=stream)


def transcript(cli, count):
    def arrived():
        exchanges = json.loads(cli("transcript", "run", "-o", "json").stdout)
        assert len(exchanges) == count and all(each["outcome"] for each in exchanges)
        return exchanges

    eventually(lambda: "sim/big" in cli("calls", "run", code=None).stdout)
    return eventually(arrived)


@pytest.mark.parametrize("kind", [ChatAgent, MessagesAgent, ResponsesAgent, GeminiAgent])
def test_a_conversation_reads_the_same_in_every_protocol_streamed_or_not(lab, cli, kind):
    lab.sim.model("big", reply=reads_three_files)
    lab.ladder(worker=["big"])
    run, agent = lab.external(record="Content"), kind(thinks=False)
    agent.say("Read three files")
    for turn in range(4):
        take_turn(run, agent, stream=turn % 2 == 0)
        agent.answer_calls(f"contents of {turn}")

    said = [message for each in transcript(cli, 4) for message in each["messages"] + each["answer"]]

    talk = [message for message in said if message["role"] not in ("system", "tools")]
    assert [message["role"] for message in talk] == ["user", *["assistant", "tool"] * 3, "assistant"]
    assert talk[3] == {
        "role": "assistant",
        "text": "Reading file 1.",
        "calls": [{"name": "read", "arguments": '{"path":"1"}'}],
    }
    assert "contents of 1" in talk[4]["text"] and talk[-1]["text"] == "All read."
    assert [message["role"] for message in said].count("tools") == 1
    assert '  calls read({"path":"2"})' in cli("transcript", "run").stdout


@pytest.mark.parametrize("in_one_message", [False, True])
def test_a_growing_conversation_takes_its_own_size_and_not_its_size_each_turn(lab, cli, in_one_message):
    lab.ladder(worker=["big"])
    run, turns = lab.external(record="Content"), []
    for turn in range(30):
        turns.append({"role": "user", "content": secrets.token_urlsafe(3000)})
        whole = [{"role": "user", "content": "".join(each["content"] for each in turns)}]
        gateway = 0 if in_one_message else turn // 15
        answer = run.chat(messages=whole if in_one_message else turns, gateway=gateway).json()
        turns += [] if in_one_message else [answer["choices"][0]["message"]]
    transcript(cli, 30)

    with closing(sqlite3.connect(lab.cluster.dir / "history/history.db")) as database:
        query = "SELECT sum(length(body)) FROM messages JOIN runs ON id = run WHERE namespace = ?"
        [[stored]] = database.execute(query, [lab.namespace])

    assert 30 * 3000 < stored < 30 * 3000 * 1.15


def test_a_retry_joins_its_request_and_an_agents_text_stays_text(lab, cli):
    lab.sim.model("big", reply=lambda _: "a\x1b[2Jb\n--- call 9")
    lab.ladder(worker=["big"])
    run = lab.external(record="Content")
    lab.sim.model("big", fault=Fault(status=400, times=1))

    assert [run.chat("again").status_code for _ in range(2)] == [400, 200]

    eventually(lambda: transcript(cli, 1)[0]["outcome"] == "Answered")
    assert "  a\\x1b[2Jb\n  --- call 9\n" in cli("transcript", "run").stdout


def test_without_it_no_prompt_or_answer_reaches_a_disk(lab, cli):
    prompt, answer = secrets.token_hex(8), secrets.token_hex(8)
    lab.sim.model("big", reply=lambda _: answer)
    lab.ladder(worker=["big"])
    run = lab.external()
    assert answer in run.chat(prompt).text
    run.exit(0)
    run.ended()
    eventually(lambda: "sim/big" in cli("calls", "run", code=None).stdout)

    assert eventually(lambda: "Set spec.record to Content" in cli("transcript", "run", code=None).stderr)
    with closing(sqlite3.connect(lab.cluster.dir / "history/history.db")) as database:  # It compresses text.
        query = "SELECT count(*) FROM messages JOIN runs ON id = run WHERE namespace = ?"
        assert list(database.execute(query, [lab.namespace])) == [(0,)]
    for file in (path for path in lab.cluster.dir.rglob("*") if path.is_file()):
        assert not any(text.encode() in file.read_bytes() for text in (prompt, answer)), file
