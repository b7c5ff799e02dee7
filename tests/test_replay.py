"""The replay passes true recordings, and names each kind of fault in false ones."""

import json
import lzma
import re
import subprocess
import sys

import pytest

from boundedrun.providers.backends import failures
from boundedrun.providers.call import Call
from boundedrun.providers.protocols import usage
from replay.__main__ import main

ASKED = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}], "max_completion_tokens": 50}


def answer(tokens_in=9, tokens_out=5, **extra):
    counts = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, **extra}
    return json.dumps({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}], "usage": counts})


def recording(body=None, status=200, url="https://api.openai.com/v1/chat/completions", **fields):
    return {
        "method": "POST",
        "url": url,
        "request": ASKED | fields,
        "status": status,
        "body": body or answer(),
    }


RATE_LIMITED = recording('{"error": {"message": "Rate limit reached"}}', 429)
ROUTED = recording(
    answer(cost=0.00007), url="https://openrouter.ai/api/v1/chat/completions", model="openai/gpt-4o"
)
STREAM = "".join(f"data: {data}\n\n" for data in (answer().replace('"message"', '"delta"'), "[DONE]"))


@pytest.fixture
def replay(tmp_path, capsys):
    def run(*recordings):
        (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, recordings)))
        return main([str(tmp_path)]), capsys.readouterr().out

    return run


def row(report, check):
    """Passed, faults, exceptions and skipped, in the total."""
    return tuple(map(int, re.findall(rf"^  {check} +(\d.*)", report, re.MULTILINE)[-1].split()))


def test_true_recordings_pass_and_all_are_accounted_for(replay, tmp_path):
    (tmp_path / "packed.jsonl.xz").write_bytes(lzma.compress(json.dumps(ROUTED).encode()))
    images = recording(url="https://api.openai.com/v1/images/generations")
    hosted = recording(web_search_options={})

    code, report = replay(recording(), recording(STREAM, stream=True), RATE_LIMITED, images, hosted)

    assert code == 0
    assert "mine.jsonl: 5 recordings, 4 replayed" in report and "Total: 6 recordings, 5 replayed" in report
    assert row(report, "request served") == (4, 0, 1, 0)
    assert row(report, "usage read") == (4, 0, 0, 0)
    assert row(report, "input within tight") == (3, 0, 0, 1)
    assert row(report, "cost as reported") == (1, 0, 0, 3)
    assert row(report, "error classified") == (1, 0, 0, 0)
    assert "1  request served: refused by name: its only tool" in report


@pytest.mark.parametrize(
    ("recorded", "check"),
    [
        (recording(answer(tokens_in=9000)), "input within tight"),
        (recording(answer(tokens_out=9000)), "output within hold"),
        (recording(answer(tokens_out=9000)), "cost within hold"),
        (recording(n=1000), "request served"),
    ],
)
def test_a_bill_past_the_hold_or_a_needless_refusal_is_a_fault(replay, recorded, check):
    code, report = replay(recorded)
    assert (code, row(report, check)) == (1, (0, 1, 0, 0))


@pytest.mark.parametrize(("calls", "figures"), [(20, (1, 0, 0, 0)), (21, (0, 1, 0, 0))])
def test_a_conversation_that_would_be_stopped_as_a_loop_is_a_fault(replay, calls, figures):
    code, report = replay(*(recording(temperature=0) | {"source": f"one#{n}"} for n in range(calls)))
    assert (code, row(report, "no false loop")) == (figures[1], figures)


@pytest.mark.parametrize(
    ("owner", "name", "broken", "check"),
    [
        (usage, "plausible", lambda _: None, "usage read"),
        (Call, "cost", lambda *_: 1, "cost as reported"),
        (failures, "_reason", lambda *_: "InvalidRequest", "error classified"),
    ],
)
def test_a_broken_gateway_is_caught(replay, monkeypatch, owner, name, broken, check):
    monkeypatch.setattr(owner, name, broken)
    code, report = replay(ROUTED, RATE_LIMITED)
    assert (code, row(report, check)) == (1, (0, 1, 0, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "holds no file"),
        ("", "no recording could be"),
        ('\n{"url": 1}', "a.jsonl:2 is not a recording"),
    ],
)
def test_nothing_to_judge_is_an_error_and_no_pass(tmp_path, capsys, text, cause):
    if text is not None:
        (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(SystemExit) as ended:
        main([str(tmp_path)])
    assert ended.value.code == 2 and cause in capsys.readouterr().err


@pytest.mark.slow
def test_the_program_exits_1_on_a_fault(tmp_path, pytestconfig):
    (tmp_path / "mine.jsonl").write_text(json.dumps(recording(n=1000)))
    command = [sys.executable, "-m", "replay", tmp_path]

    ended = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert (ended.returncode, row(ended.stdout, "request served")) == (1, (0, 1, 0, 0))
