"""`boundedrun ui --local`."""

import sys

import pytest

from support.cluster import eventually
from support.console import console

ASKS_TWICE = """
import os, httpx
from boundedrun.agent import Run
with Run() as run:
    for step in range(run.last.step, 2):
        run.checkpoint(step)
        body = {"model": "writer", "messages": [{"role": "user", "content": str(step)}], "max_tokens": 50}
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        httpx.post(url, json=body, headers=headers).raise_for_status()
"""


@pytest.mark.slow
def test_a_local_run_that_is_extended_goes_on_while_the_console_is_open(cli, shut_down, sim, monkeypatch):
    monkeypatch.delenv("BOUNDEDRUN_HISTORY")
    flags = ["-f", "ladder.yaml", "--key", "cloud=MY_KEY", "--role", "writer", "--cost", "1", "--calls", "1"]
    first = cli("run", "twice", "--local", *flags, "--", sys.executable, "-c", ASKS_TWICE, code=3)
    assert "CallsExhausted" in first.stderr, first.output

    with console("ui", "--local") as ui:
        eventually(lambda: "twice" in ui.read("runs"))
        assert "This machine" in ui.read() and "Out of calls" in ui.read()
        assert "twice extended" in ui.press("runs/default/twice/extend", calls="1")

        eventually(lambda: "Succeeded" in ui.read("runs/default/twice"))
    eventually(lambda: cli("calls", "twice", "--local").stdout.count("Answered") == 2)
    assert sim.bill().calls == 2
