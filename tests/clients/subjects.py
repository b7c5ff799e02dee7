"""The agents that the trials interrupt, and the task that a simulated model walks each of them through.

The model reads its place in the task from the conversation alone, so an agent that lost its conversation is
given the first step again. Each step appends to a file, so a step that is done twice shows there.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from boundedrun.dev.simulator import Reply
from clients.scripts import call
from examples.manifests import load

STEPS_FILE = "steps.txt"
CLAUDE = ("anthropic", "claude-sonnet-4-5")
GPT = ("openai", "gpt-5.4")
GEMINI = ("gemini", "gemini-3-pro")

PLAIN_SCRIPT = """
import json, os, urllib.request

messages = [{"role": "user", "content": "Count. " * 2000}]
while messages[-1]["content"] != "All done.":
    messages.append({"role": "user", "content": "Go on."})
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "worker", "messages": messages, "max_tokens": 4000}).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
    )
    answer = json.load(urllib.request.urlopen(request, timeout=10))
    messages.append({"role": "assistant", "content": answer["choices"][0]["message"]["content"]})
"""


@dataclass(frozen=True)
class Subject:
    maker: str
    model: str
    step: Callable[[int], Reply]
    """Once the step with this number is done, the conversation says `finished NUMBER`."""
    last: Reply | None = Reply("All done.")  # noqa: RUF009 - it is frozen
    steps: int = 6
    package: str = ""
    """Its own environment among the frameworks of install.sh."""
    container: dict | None = None
    """Fields that replace those of its example's container."""

    @property
    def turns(self):
        return self.steps + bool(self.last)

    def reply(self, number):
        return self.step(number) if number < self.steps else self.last


def steps_finished(body):
    return len(set(re.findall(r"finished (\d+)", str(body))))


def using(tool, argument, **others):
    def step(number):
        line = f"echo {number} | tee -a {STEPS_FILE} | sed 's/^/finished /'"
        return Reply(tool_calls=[call(tool, **{argument: line}, **others)])

    return step


def aiders_edit(number):
    block = f"{STEPS_FILE}\n```\n<<<<<<< SEARCH\n=======\n{number}\n>>>>>>> REPLACE\n```\n"
    return Reply(f"I have finished {number}.\n\n{block}")


# aider goes round again only while its test fails, and at most three times.
AIDERS_LOOP = ["--no-git", "--auto-test", "--test-cmd", f"grep -x 3 {STEPS_FILE}", STEPS_FILE]

SUBJECTS = {
    "claude-code": Subject(*CLAUDE, using("Bash", "command")),
    "codex": Subject(*GPT, using("exec_command", "cmd", login=False)),
    "opencode": Subject(*CLAUDE, using("bash", "command", description="Do a step")),
    "gemini-cli": Subject(*GEMINI, using("run_shell_command", "command")),
    "aider": Subject(
        *CLAUDE, aiders_edit, last=None, steps=4, package="aider-chat", container={"args": AIDERS_LOOP}
    ),
    "mini-swe-agent": Subject(
        *CLAUDE,
        using("bash", "command"),
        last=Reply(tool_calls=[call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")]),
        package="mini-swe-agent",
    ),
    "smolagents": Subject(
        *GPT,
        lambda number: Reply(f'<code>print("finished", {number})</code>'),
        last=Reply('<code>final_answer("All done.")</code>'),
        package="smolagents",
    ),
    "plain-script": Subject(
        *CLAUDE,
        lambda number: Reply(f"I have finished {number}."),
        container={"command": ["python3", "-c", PLAIN_SCRIPT]},
    ),
}
WITH_SESSIONS = ["claude-code", "codex", "opencode", "gemini-cli", "aider"]


def manifest(name):
    """The subject's example. The plain script has none, and borrows one that has no preset."""
    body = load("smolagents" if name == "plain-script" else name)
    body["metadata"]["name"] = name
    body["spec"]["template"]["spec"]["containers"][0] |= SUBJECTS[name].container or {}
    return body
