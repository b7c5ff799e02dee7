"""A cap that the budget lowers leaves interleaved thinking alone, because a change loses the prompt cache."""

import pytest

pytestmark = pytest.mark.slow

MODEL = "claude-sonnet-4-5"
BODY = {
    "model": "worker",
    "max_tokens": 32_000,
    "thinking": {"type": "enabled", "budget_tokens": 31_999},
    "tools": [{"name": "look", "input_schema": {"type": "object"}}],
    "messages": [{"role": "user", "content": "Think."}],
}


@pytest.mark.parametrize(
    ("beta", "model_takes_it", "kept"),
    [
        ("interleaved-thinking-2025-05-14", True, [True, True]),
        ("interleaved-thinking-2025-05-14", False, [True, False, False]),
        ("effort-2025-11-24", True, [False, False]),
    ],
)
def test_the_thinking_budget_is_lowered_only_where_it_must_be(lab, beta, model_takes_it, kept):
    lab.sim.model(MODEL, interleaves_thinking=model_takes_it)
    lab.ladder(providers=[lab.provider(type="anthropic", protocols=None)], worker=[MODEL])
    run = lab.external(costUSD=0.1)

    for _ in range(2):
        run.request("POST", "/v1/messages", json=BODY, headers={"anthropic-beta": beta}).raise_for_status()

    sent = [call.body for call in lab.sim.calls() if call.path == "/v1/messages"]
    assert [body["thinking"] == BODY["thinking"] for body in sent] == kept
    assert all(body["max_tokens"] * 15e-6 < 0.1 for body in sent)
