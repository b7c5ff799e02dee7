"""A live ladder picks the model, and says so when it steps down."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from boundedrun.dev.simulator import Fault, Simulator
from gateway.calls import TOOLS, assert_exact, call, events, finish, refusal, served_by
from support.cluster import eventually


def busy(seconds, times=1):
    return Fault(status=429, headers={"Retry-After": str(seconds)}, times=times)


def test_a_step_down_is_loud_and_the_top_rung_is_taken_again(lab):
    lab.sim.model("small", input_usd_per_million=1, output_usd_per_million=2)
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=busy(1))

    answer = run.chat()

    assert served_by(answer) == "small" and "big" not in answer.text
    assert answer.headers["x-boundedrun-skipped"] == "sim/big (RateLimited)"
    eventually(lambda: served_by(run.chat()) == "big")
    refused, again = lab.sim.calls("big")
    assert again.time - refused.time >= 1
    status = finish(run)
    assert_exact(status, lab.sim)
    assert [change["to"] for change in status["provenance"]["rungChanges"]] == ["sim/small", "sim/big"]
    lower = lab.sim.bill("small").calls
    assert status["provenance"]["lowerRungCalls"] == lower
    assert "RateLimited" in run.event("SteppedDown")["message"] and run.event("RungChanged")
    labels = {"namespace": lab.namespace, "rung": "sim/big", "reason": "RateLimited"}
    assert lab.cluster.metrics().total("boundedrun_fallbacks_total", **labels) == lower
    failed, served, *_ = run.dispatches()
    assert (failed["model"], failed["outcome"], failed["costUSD"]) == ("big", "RateLimited", 0)
    assert served["skipped"] == [{"rung": "sim/big", "reason": "RateLimited"}]


def test_a_rest_that_one_replica_began_is_kept_by_the_other(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=busy(600))
    run.chat(gateway=0)
    eventually(lambda: not lab.rung_status("big")["up"])

    assert [served_by(run.chat(gateway=1)) for _ in range(3)] == ["small"] * 3
    assert len(lab.sim.calls("big")) == 1


@pytest.mark.slow
def test_a_rung_whose_calls_outlast_a_rest_comes_back_under_steady_traffic(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=busy(1))
    run.chat()
    lab.sim.model("big", latency=7)

    with ThreadPoolExecutor(64) as pool:

        def is_back():
            pool.submit(run.chat)
            return lab.sim.concurrency > 3

        assert eventually(is_back, timeout=30)
        lab.sim.down()


def test_a_call_waits_out_a_short_rest_of_its_only_rung(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    lab.sim.model("big", fault=busy(0.3))

    assert served_by(run.chat()) == "big"
    assert finish(run)["phase"] == "Succeeded"


@pytest.mark.slow
def test_with_every_rung_away_the_answer_names_them_and_exit_0_is_no_success(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lab.sim.model("big", fault=busy(600))
    lab.sim.model("small", fault=Fault("out_of_credit"))

    answer = run.chat()

    assert answer.status_code == 503 and int(answer.headers["Retry-After"]) <= 60
    assert "sim/big: RateLimited" in answer.text and "sim/small: OutOfCredit" in answer.text
    assert len(lab.sim.calls()) <= 4
    run.exit(0)
    assert run.wait(lambda status: status["history"])["history"][0]["outcome"] == "NoRung"


def test_a_ladder_edit_and_a_rotated_key_reach_a_running_pod(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    assert served_by(run.chat()) == "big"

    lab.ladder(worker=["new"], probed=False)
    assert eventually(lambda: [served_by(run.chat(gateway=n)) for n in (0, 1)] == ["new", "new"])
    lab.sim.key = "sk-the-rotated-key"
    lab.secret(f"{lab.namespace}-sim", key=f"{lab.sim.key}\n")

    assert [served_by(run.chat(gateway=n)) for n in (0, 1)] == ["new", "new"]
    assert_exact(finish(run), lab.sim)


def test_a_queued_call_does_not_step_down_because_the_key_was_rotated(lab):
    with Simulator() as spare:
        lab.ladder(
            providers=[lab.provider(limits={"requestsPerMinute": 1}), lab.provider("spare", spare)],
            worker=["big", lab.rung("small", "spare", spare)],
        )
        run = lab.external()
        run.chat().raise_for_status()
        with ThreadPoolExecutor() as pool:
            queued = pool.submit(run.chat)
            run.agrees_with(lab.sim.bill())
            lab.sim.key = "sk-the-rotated-key"
            lab.secret(f"{lab.namespace}-sim", key=lab.sim.key)

            assert served_by(queued.result()) == "big"


def test_an_embedding_role_moves_only_to_the_same_model(lab):
    with Simulator() as mirror:
        lab.ladder(
            providers=[lab.provider(), lab.provider("mirror", mirror)],
            worker=["vectors", "other-vectors", lab.rung("vectors", "mirror", mirror)],
        )
        run = lab.external()
        lab.sim.model("vectors", fault=busy(600))

        answer = call(run, "embeddings")

        assert answer.headers["x-boundedrun-model"] == "mirror/vectors"
        assert "sim/other-vectors (Pinned)" in answer.headers["x-boundedrun-skipped"]
        assert_exact(finish(run), lab.sim, mirror)


@pytest.mark.parametrize(
    ("fallback", "rest", "model", "waits"),
    [("Immediately", 600, "small", 0), ("1s", 600, "small", 1), ("2m", 1, "big", 1), ("Never", 1, "big", 1)],
)
def test_fallback_says_how_long_to_wait_for_the_top_rung(lab, fallback, rest, model, waits):
    lab.ladder(worker=["big", "small"])
    run = lab.external(fallback=fallback)
    lab.sim.model("big", fault=busy(rest))
    began = time.time()

    assert served_by(run.chat()) == model
    assert lab.sim.calls()[-1].time - began >= waits and len(lab.sim.calls()) == 2


def test_rungs_that_cannot_take_the_request_are_skipped_with_the_reason(lab):
    lab.sim.model("cramped", context_window=100)
    rungs = [
        lab.rung("unpriced", price=None),
        lab.rung("plain", tools=False),
        lab.rung("narrow", contextWindow=100),
        "cramped",
        "big",
    ]
    lab.ladder(worker=rungs)
    run = lab.external()

    answer = run.chat("word " * 1000, tools=TOOLS["chat"])

    assert served_by(answer) == "big"
    assert answer.headers["x-boundedrun-skipped"].split(", ") == [
        "sim/unpriced (PriceUnknown)",
        "sim/plain (ToolsUnsupported)",
        "sim/narrow (ContextWindow)",
        "sim/cramped (ContextWindow)",
    ]
    assert [sent.model for sent in lab.sim.calls()] == ["cramped", "big"] and lab.rung_status("cramped")["up"]
    assert_exact(finish(run), lab.sim)


@pytest.mark.parametrize("known", [True, False], ids=["by the rung", "by the provider"])
def test_an_overflow_is_told_in_the_form_that_makes_each_client_shorten(lab, known):
    lab.sim.model("big", context_window=100)
    lab.ladder(worker=[lab.rung("big", contextWindow=100 if known else None)])
    run, long = lab.external(), "word " * 1000

    for protocol in ("chat", "responses"):
        answer = call(run, protocol, long)
        assert (answer.status_code, answer.json()["error"]["code"]) == (400, "context_length_exceeded")
    answer = call(run, "messages", long, stream=True)
    assert answer.status_code == 400 and "prompt is too long" in answer.json()["error"]["message"]
    answer = call(run, "responses", long, stream=True)
    failed = events(answer)[0]
    assert refusal(answer) == (200, "ContextWindow") and failed["type"] == "response.failed"
    assert failed["response"]["error"]["code"] == "context_length_exceeded"


@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_signed_thinking_survives_a_step_down_and_the_climb_back(lab, protocol):
    for name in ("big", "small"):
        lab.sim.model(name, signs_thinking=True)
    lab.ladder(worker=["big", "small"])
    run, conversation = lab.external(), []

    def turn():
        conversation.append({"role": "user", "content": f"turn {len(conversation)}"})
        answer = call(run, protocol, **{"messages" if protocol == "messages" else "input": conversation})
        model, said = served_by(answer), answer.json()
        conversation.extend(said.get("output") or [{"role": "assistant", "content": said["content"]}])
        return model

    assert turn() == "big"
    lab.sim.model("big", fault=busy(0.5))
    assert turn() == "small"
    eventually(lambda: turn() == "big")
    assert turn() == "big"
    assert_exact(finish(run), lab.sim)
