"""Status and the handoff say why a run cost what it did. They need no history service for that."""

import pytest

from boundedrun.providers.plain_text import messages
from boundedrun.providers.plain_text.answers import AnswerText


@pytest.mark.slow
def test_the_dearest_call_the_growth_the_misses_and_the_repeats_are_named(lab, cli):
    lab.sim.model("big", cached_usd_per_million=0.3)
    lab.ladder(
        worker=[
            lab.rung(
                "big",
                price={"inputUSDPerMillion": 3, "outputUSDPerMillion": 15, "cacheReadUSDPerMillion": 0.3},
            )
        ]
    )
    run, talk = lab.external(calls=6), [{"role": "user", "content": "Go"}]
    assert run.chat(messages=talk).is_success
    for number, (tool, result) in enumerate(
        [("ls", "a"), ("cat", "x " * 40_000), ("ls", "a"), ("pwd", "/"), ("ls", "a")]
    ):
        call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        talk += [{"role": "assistant", "tool_calls": [call]}]
        talk += [{"role": "tool", "tool_call_id": call["id"], "content": result}]
        assert run.chat(messages=talk).is_success
    assert run.chat().status_code == 429
    run.exit(1)

    dearest, growth, misses, repeats = run.ended(phase="Exhausted")["handoff"]["spending"]

    assert dearest.startswith("The dearest call cost $") and "at sim/big" in dearest
    assert growth.startswith("The prompt grew from") and growth.endswith("with the result of cat.")
    assert misses.startswith("2 turns missed the prompt cache") and repeats.startswith("2 calls repeated")
    assert growth in cli("status", "run").stdout and repeats in cli("handoff", "run").stdout


@pytest.mark.parametrize(
    "item",
    [
        None,
        [[1, 2]],
        {},
        {
            "role": 3,
            "content": {"text": {"parts": [None, 1]}},
            "tool_calls": [{"function": 1}, {"custom": {}}],
        },
        {"type": ["x"], "role": None},
        {"type": "shell_call", "action": {"command": ["ls"]}},
        {"role": "user", "content": [{"type": "image", "source": {"data": "A" * 999}}, "x", 4.5]},
    ],
)
def test_a_message_of_any_shape_is_shown_short_and_never_fails_a_call(item):
    assert all(len(message["text"]) < 20 for message in messages.of_items([item]))


def test_an_endless_answer_is_cut():
    answer = AnswerText()
    for _ in range(40):
        answer.feed(b'data: {"choices": [{"delta": {"content": "%b"}}]}\n\n' % (b"x" * 100_000))

    [message] = answer.messages()

    assert len(message["text"]) < messages.LONGEST_TEXT + 100 and message["text"].endswith("not kept]")
