"""The agent of `boundedrun demo --ui`: a tool loop whose conversation grows until it is compacted."""

import argparse
import os
import random
import time
from typing import Any

import httpx

from boundedrun.agent import Run

STUMBLE = "The test run timed out."
"""The simulated provider's top model fails on a conversation that holds this."""

_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("read_file", "edit_file", "run_tests")
]
_INSTRUCTIONS = "You are a careful engineer. Read before you edit, and run the tests after each change.\n"
_TURNS_BEFORE_COMPACTING = 28


def work(run: Run, options: argparse.Namespace, gateway: httpx.Client) -> None:
    goal, chance = run.read().goal, random.Random(options.turns)
    opening: list[dict[str, Any]] = [
        {"role": "system", "content": _INSTRUCTIONS},
        {"role": "user", "content": goal},
    ]
    messages = [*opening]
    for turn in range(run.last.step + 1, options.turns + 1):
        body = {"model": "worker", "messages": messages, "tools": _TOOLS, "max_tokens": 1500}
        response = gateway.post("/chat/completions", json=body)
        if response.is_error:
            raise SystemExit(f"turn {turn}: {response.text}")
        answer = response.json()
        message = answer["choices"][0]["message"]
        print(f"turn {turn} [{answer['model']}] {message['content']}")
        messages.append(message)
        for call in message.get("tool_calls") or []:
            output = STUMBLE if turn == options.stumble_at else _output(chance, turn)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
        if turn % _TURNS_BEFORE_COMPACTING == 0:
            messages = [*opening, {"role": "user", "content": f"So far: {turn} steps are done. Go on."}]
        if options.steps and (turn % 4 == 0 or turn == options.turns):
            done = turn * len(options.steps) // options.turns
            if run.checkpoint(turn, done=options.steps[:done], remaining=options.steps[done:]).stop:
                return
        time.sleep(options.pace if turn > options.hurry else 0.1)


def _output(chance: random.Random, turn: int) -> str:
    lines = int(chance.lognormvariate(4, 0.8))
    return "".join(
        f"{n:4} total = add(total, price_of(items[{n}], step={turn}))\n" for n in range(1, lines + 2)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--turns", type=int, required=True)
    parser.add_argument(
        "--hurry", type=int, default=10**6, help="the turns that it takes before it slows down"
    )
    parser.add_argument("--pace", type=float, default=6, help="the seconds between turns after that")
    parser.add_argument("--stumble-at", type=int)
    parser.add_argument("steps", nargs="*", help="what its checkpoints list; with none, it saves none")
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with (
        Run() as run,
        httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], headers=headers, timeout=60) as client,
    ):
        work(run, parser.parse_args(), client)
