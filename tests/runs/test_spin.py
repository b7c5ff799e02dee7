"""An agent that repeats itself is stopped; one that retries or samples is not."""

from concurrent.futures import ThreadPoolExecutor

import pytest


def tool_turn(number, result):
    call = {"id": f"call_{number}", "type": "function", "function": {"name": "run_tests", "arguments": "{}"}}
    return [
        {"role": "user", "content": f"secret task, turn {number}"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


@pytest.fixture
def run(lab):
    lab.ladder(worker=["big"])
    return lab.idle()


@pytest.mark.parametrize(("temperature", "room"), [(1, 50), (0, 20)])
def test_the_same_request_over_and_over_even_from_the_cache(run, temperature, room):
    statuses = [run.chat("again", temperature=temperature).status_code for _ in range(room + 2)]

    assert statuses == [200] * room + [429] * 2
    assert (
        f"same request was made {room} times" in run.wait(phase="Exhausted", reason="NoProgress")["message"]
    )


def test_the_same_tool_call_with_the_same_result(run):
    assert all(run.chat(messages=tool_turn(n, f"{n} failed")).is_success for n in range(55))

    statuses = [run.chat(messages=tool_turn(n, "secret failure")).status_code for n in range(21)]

    assert statuses == [200] * 20 + [429]
    run.exit(0)
    status = run.ended(phase="Exhausted", reason="NoProgress")
    assert "run_tests gave the same result 20 times" in status["handoff"]["blocker"]
    assert status["handoff"]["done"] == ["made 75 calls", "used the tools run_tests"]
    assert "secret" not in str(status)


def test_sampling_one_prompt_is_no_spin(run, sim):
    sim.model("big", latency=0.2)

    with ThreadPoolExecutor(40) as pool:
        assert all(pool.map(lambda _: run.chat("sample").is_success, range(120)))
