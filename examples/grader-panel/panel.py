"""A builder's work goes to a panel of graders. Each is a child run, with its own model and its own ceiling.

A child runs its parent's command, so this one file is both the builder and a grader.
"""

import os
import sys
from pathlib import Path

from openai import OpenAI

from boundedrun.agent import Run

GRADERS = ["grader-a", "grader-b", "grader-c"]
USD_FOR_A_GRADE = 0.25
ROUNDS = 3


def ask(role: str, prompt: str) -> str:
    messages = [{"role": "user", "content": prompt}]
    answer = OpenAI().chat.completions.create(model=role, messages=messages, max_completion_tokens=2000)
    return answer.choices[0].message.content or ""


def grade(run: Run) -> str:
    """A grader's only role is its own, and all that it sees of the work is its goal."""
    return ask(os.environ["BOUNDEDRUN_ROLE"], run.info.goal)


def objections(run: Run, round_: int, draft: str) -> list[str]:
    """A grader that failed or ran out of money has not approved."""
    goal = f"Task: {run.info.goal}\n\nWork:\n{draft}\n\nAnswer APPROVE, or say what is wrong."
    names = [f"round-{round_}-{role}" for role in GRADERS]
    for name, role in zip(names, GRADERS, strict=True):
        run.start_child(name, goal, cost_usd=USD_FOR_A_GRADE, roles=[role])
    verdicts = [(each.result or "") if each.succeeded else each.message for each in map(run.wait_for, names)]
    return [verdict for verdict in verdicts if verdict.strip() != "APPROVE"]


def build(run: Run) -> str:
    """The draft is saved before it is graded, so a later start finds the grades that were paid for."""
    round_, draft = run.last.step or 1, run.last.state or ask("builder", run.info.goal)
    while True:
        if run.checkpoint(step=round_, state=draft).stop:
            sys.exit(0)
        against = objections(run, round_, draft)
        if len(against) * 2 < len(GRADERS):
            return draft
        if round_ == ROUNDS:
            sys.exit(f"The panel still objects: {against}")
        notes = "\n".join(against)
        round_, draft = (
            round_ + 1,
            ask("builder", f"{run.info.goal}\n\nYou wrote:\n{draft}\n\nFix this:\n{notes}"),
        )


with Run() as run:
    result = grade(run) if "BOUNDEDRUN_CHILD" in os.environ else build(run)
Path(os.environ["BOUNDEDRUN_RESULT"]).write_text(result)
