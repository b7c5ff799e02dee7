"""Real agents on every back end. Each simulated model reasons, and refuses what its maker refuses.

By default each agent makes one run, which steps down through all five back ends. With EVERY_PAIR=1, each
also does a whole task on each back end alone.
"""

import os
import re
from dataclasses import replace
from typing import NamedTuple

import pytest

from boundedrun.dev.simulator import Fault, signatures
from boundedrun.dev.simulator.answer import THOUGHT
from clients.outcomes import assert_task_is_done, served_by
from clients.scripts import FILE_TOOLS, census

pytestmark = pytest.mark.clients


class BackEnd(NamedTuple):
    type: str
    rules: str
    models: tuple[str, ...]  # the second is for agents that speak this protocol
    route: str


BACK_ENDS = {
    "chat": BackEnd("compatible", "deepseek", ("deepseek-v4-pro", "deepseek-v4-flash"), "/chat/completions"),
    "responses": BackEnd("openai", "gpt-5.6", ("gpt-5.6", "gpt-5.6-mini"), "/responses"),
    "messages": BackEnd("anthropic", "anthropic", ("claude-sonnet-4-6", "claude-haiku-4-5"), "/messages"),
    "gemini": BackEnd("gemini", "gemini", ("gemini-3-pro", "gemini-3-flash"), ":streamGenerateContent"),
    "converse": BackEnd("bedrock", "converse", ("us.amazon.nova-2-lite-v1:0",), "/converse-stream"),
}


class Agent(NamedTuple):
    example: str
    protocol: str
    env: dict[str, str] | None = None

    def script(self, parts):
        """A task of two tool turns for each part."""
        return FILE_TOOLS[self.example].chapters(parts) if self.example in FILE_TOOLS else census(parts)


AGENTS = {
    "claude-code": Agent("claude-code", "messages"),
    "codex": Agent("codex", "responses"),
    "gemini-cli": Agent("gemini-cli", "gemini"),
    "opencode": Agent("opencode", "chat"),
    "ai-sdk-openai": Agent("ai-sdk", "responses", {"PROVIDER": "openai"}),
    "ai-sdk-anthropic": Agent("ai-sdk", "messages", {"PROVIDER": "anthropic"}),
    "ai-sdk-google": Agent("ai-sdk", "gemini", {"PROVIDER": "google"}),
}
each_agent = pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)


def provider(lab, protocol):
    kind = BACK_ENDS[protocol].type
    fields = {"baseURL": lab.sim.url} if kind in ("gemini", "bedrock") else {}
    return lab.provider(
        protocol, type=kind, protocols=None, region="us-east-1" if kind == "bedrock" else None, **fields
    )


def ladder(lab, rungs, reply):
    """`rungs` gives each model's protocol, best model first."""
    for price, (model, protocol) in enumerate(rungs.items(), start=1):
        knobs = {"rules": BACK_ENDS[protocol].rules, "signs_thinking": True, "reasoning_tokens": 30}
        lab.sim.model(model, reply=reply, input_usd_per_million=price, **knobs)
    lab.ladder(
        providers=[provider(lab, protocol) for protocol in set(rungs.values())],
        worker=[lab.rung(model, protocol) for model, protocol in rungs.items()],
    )


def refused(lab):
    return [call.model for call in lab.sim.calls() if call.status != 200 and not call.fault]


def given_back(lab, model):
    """What the model's second turn held of its first."""
    first, sent, *_ = (str(call.body) for call in lab.sim.calls(model) if call.bill)
    knobs = lab.sim.model(model)
    # OpenAI stores what it said, so a client may give it only the items' ids.
    named = {
        key.partition("_")[0]
        for key in re.findall(r"'item_reference', 'id': '(\w+)'", sent)
        if key not in first
    }
    is_signed = any(signatures.is_from(knobs, word) for word in re.findall(r"Eq\+/[\w+/=]+", sent))
    found = {
        "words": f"Next, says {model}." in sent or "msg" in named,
        "reasoning": THOUGHT in sent if knobs.rules == "deepseek" else is_signed or "rs" in named,
    }
    return {name for name, is_there in found.items() if is_there}


def assert_served_in_own_protocols(lab, run, rungs):
    for model, protocol in rungs.items():
        answered = [call for call in lab.sim.calls(model) if call.bill]
        assert all(call.path.endswith(BACK_ENDS[protocol].route) for call in answered)
    assert run.agrees_with(lab.sim.bill())


@each_agent
def test_it_steps_down_through_every_back_end_in_one_task(agent, lab, launch):
    """It ends where it began, so its own protocol passes through with both its own history and others'."""
    first, last = BACK_ENDS[agent.protocol].models
    others = {each.models[0]: protocol for protocol, each in BACK_ENDS.items() if protocol != agent.protocol}
    rungs = {first: agent.protocol, **others, last: agent.protocol}
    script = agent.script(len(rungs))

    def reply(turn):
        if turn.model != last and lab.sim.bill(turn.model).calls == 2:
            # A rung that is tried again would reject its sibling's signatures too.
            lab.sim.model(turn.model, fault=Fault(status=503, headers={"Retry-After": "600"}))
        return replace(answer := script(turn), text=answer.text or f"Next, says {turn.model}.")

    ladder(lab, rungs, reply)

    run = launch(agent.example, agent.env, tokens="5M", costUSD=50)

    assert_task_is_done(run, script)
    assert served_by(run) == [model for model in rungs for _ in range(2)] + [last]
    # The first model's signatures passed through unmarked, so only a rejection shows that they are foreign.
    assert refused(lab) in ([], [last])
    assert {model: given_back(lab, model) for model in rungs} == {
        model: {"words", "reasoning"} for model in rungs
    }
    assert_served_in_own_protocols(lab, run, rungs)


@pytest.mark.skipif(not os.environ.get("EVERY_PAIR"), reason="set EVERY_PAIR=1")
@pytest.mark.parametrize("protocol", BACK_ENDS)
@each_agent
def test_it_does_a_whole_task_on_one_back_end(agent, protocol, lab, launch):
    rungs, script = {BACK_ENDS[protocol].models[0]: protocol}, agent.script(2)
    ladder(lab, rungs, script)

    run = launch(agent.example, agent.env, tokens="5M", costUSD=50)

    assert_task_is_done(run, script)
    assert lab.sim.bill().calls == script.turns and refused(lab) == []
    assert_served_in_own_protocols(lab, run, rungs)
