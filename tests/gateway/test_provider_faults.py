"""A provider that misbehaves is charged safely, is never shown as a clean finish, and leaks nothing."""

import itertools
import json

import pytest

from boundedrun.dev.simulator import Fault, Reply, Simulator, ToolCall
from gateway.calls import (
    CLEAN_ENDS,
    GENERATING,
    TOOLS,
    assert_covered,
    assert_exact,
    begin_chat,
    call,
    finish,
    served_by,
)
from support.cluster import eventually
from support.lab import charged

PROMPT, ANSWER = "a-confidential-prompt", "a-confidential-answer"


def with_a_role_each(lab, count, **provider):
    """Each case has a top rung of its own, since a failure rests it."""
    roles = {f"case{n}": [f"top{n}", "small"] for n in range(count)}
    for n in range(count):
        lab.sim.model(f"top{n}", reply=lambda _: ANSWER * 5)
    lab.ladder(providers=[lab.provider(**provider)], **roles)
    return lab.external(roles=list(roles))


def assert_nothing_leaked(lab, run, *texts):
    cluster = lab.cluster
    logs = [cluster.log(name) for name in ("operator", "gateway-0", "gateway-1")]
    objects = [run.get(), cluster.get("ladders", None, lab.ladder_name), cluster.list("events")]
    everything = "".join([*logs, json.dumps(objects), str(cluster.metrics()), *texts])
    assert not [secret for secret in (lab.sim.key, run.token, PROMPT, ANSWER) if secret in everything]


@pytest.mark.parametrize("stream", [False, True])
def test_a_plain_rejection_steps_down_for_free(lab, stream):
    with Simulator(key="") as elsewhere:
        cases = [
            (Fault(status=500), "ServerError"),
            (Fault(status=529), "Overloaded"),
            (Fault(status=404), "ModelNotFound"),
            (Fault("echo_key"), "Unauthorized"),
            (Fault("out_of_credit", form="anthropic_400"), "OutOfCredit"),
            (Fault("html", status=503), "Overloaded"),
            (Fault("redirect", location=f"{elsewhere.url}/v1/chat/completions"), "Redirect"),
            (Fault("error", status=429), "RateLimited"),
        ]
        run = with_a_role_each(lab, len(cases))
        for n, (fault, reason) in enumerate(cases):
            lab.sim.model(f"top{n}", fault=fault)
            answer = call(run, GENERATING[n % 3], PROMPT, model=f"case{n}", stream=stream)
            assert served_by(answer) == "small" and "error" not in answer.text.replace('"error":null', "")
            assert answer.headers["x-boundedrun-skipped"] == f"sim/top{n} ({reason})"

        assert not elsewhere.requests
    assert_exact(finish(run), lab.sim)
    assert_nothing_leaked(lab, run)


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_that_may_have_been_billed_steps_down_and_is_charged_its_hold(lab, stream):
    cases = [
        (Fault("reset", delay=2.2), "ConnectionLost"),
        (Fault("stall"), "Timeout"),
        (Fault("cut", after=1), "ConnectionLost"),
        (Fault("end", after=1), "StreamCut" if stream else "BadAnswer"),
        (Fault(status=504, billed=True), "Timeout"),
        (Fault("html", status=200, billed=True), "BadAnswer"),
        (
            Fault(status=200, body="not gzip", headers={"Content-Encoding": "gzip"}, billed=True),
            "ConnectionLost",
        ),
    ]
    run = with_a_role_each(lab, len(cases), timeout="2.6s")
    for n, (fault, reason) in enumerate(cases):
        lab.sim.model(f"top{n}", fault=fault)
        answer = call(run, GENERATING[n % 3], PROMPT, model=f"case{n}", stream=stream)
        assert served_by(answer) == "small"
        assert answer.headers["x-boundedrun-skipped"] == f"sim/top{n} ({reason})"

    status = finish(run)
    assert_covered(status, lab.sim)
    assert status["ledger"]["unconfirmed"]["calls"] == len(cases)
    assert_nothing_leaked(lab, run)


@pytest.mark.parametrize("protocols", [list(GENERATING), ["chat"]], ids=["native", "translated"])
def test_a_stream_that_breaks_after_output_ends_in_an_error_and_no_other_model(lab, protocols):
    cases = [*itertools.product(GENERATING, ["cut", "error"]), ("messages", "end"), ("responses", "stall")]
    run = with_a_role_each(lab, len(cases), protocols=protocols, timeout="1s")
    for n, (protocol, kind) in enumerate(cases):
        lab.sim.model(f"top{n}", fault=Fault(kind, after=8), chunk_delay=0.01)
        answer = call(run, protocol, model=f"case{n}", stream=True)
        assert served_by(answer) == f"top{n}" and CLEAN_ENDS[protocol] not in answer.text
        assert answer.text.strip().split("\n\n")[-1].startswith("event: error")

    assert not lab.sim.calls("small")
    assert_covered(finish(run), lab.sim)


def test_an_answer_with_no_usage_or_a_usage_of_zero_is_charged_its_hold(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    for protocol, kind, stream in itertools.product(GENERATING, ["no_usage", "zero_usage"], [False, True]):
        lab.sim.model("big", fault=Fault(kind, times=1))
        assert served_by(call(run, protocol, stream=stream)) == "big"

    status = finish(run)
    assert_covered(status, lab.sim)
    assert status["ledger"]["unconfirmed"] == charged(status)


@pytest.mark.parametrize(
    "broken", [ToolCall("weather", '{"city": Oslo'), ToolCall("", "{}")], ids=["arguments", "name"]
)
def test_a_translated_tool_call_that_is_malformed_is_an_error_at_its_true_cost(lab, broken):
    run = with_a_role_each(lab, 2, protocols=["chat"])
    for n, protocol in enumerate(["messages", "responses"]):
        lab.sim.model(f"top{n}", reply=lambda _: Reply("Looking it up.", [broken]), chunk_delay=0.01)
        answer = call(run, protocol, model=f"case{n}", stream=True, tools=TOOLS[protocol])
        assert "event: error" in answer.text and CLEAN_ENDS[protocol] not in answer.text

    assert_exact(finish(run), lab.sim)


def test_a_translated_stream_cut_inside_a_tool_call_gives_no_made_up_call(lab):
    run = with_a_role_each(lab, 2, protocols=["chat"])
    reply = Reply("Looking it up.", [ToolCall("weather", '{"city":"Oslo"}')])
    for n, protocol in enumerate(["messages", "responses"]):
        lab.sim.model(
            f"top{n}", reply=lambda _: reply, chunk_delay=0.01, fault=Fault("end", after="tool_call")
        )
        answer = call(run, protocol, model=f"case{n}", stream=True, tools=TOOLS[protocol])
        assert "event: error" in answer.text and CLEAN_ENDS[protocol] not in answer.text
        assert '"stop_reason":"tool_use"' not in answer.text and "arguments.done" not in answer.text

    assert_covered(finish(run), lab.sim)


def test_a_key_that_is_echoed_in_a_rejection_does_not_reach_the_pod(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    echo = {"error": {"message": f"Bad field, sent with {lab.sim.key}"}}
    lab.sim.model("big", fault=Fault(status=400, body=echo))

    answers = [call(run, protocol, PROMPT) for protocol in GENERATING]

    assert all(answer.status_code == 400 and "[redacted]" in answer.text for answer in answers)
    finish(run)
    assert_nothing_leaked(lab, run, *(answer.text for answer in answers))


def test_after_a_hang_up_the_answer_is_read_on_for_its_true_cost(lab):
    lab.sim.model("big", chunk_delay=0.02, latency=0.2)
    lab.ladder(worker=["big"])
    run = lab.external()

    with begin_chat(run, stream=True) as in_mid_stream, begin_chat(run):
        in_mid_stream.recv(1)
    eventually(lambda: len(run.dispatches()) == 2)

    assert_exact(finish(run), lab.sim)


def test_a_provider_that_ignores_the_cap_is_charged_in_full_and_flagged(lab):
    lab.sim.model("big", ignores_cap=True, output_tokens=3000)
    lab.ladder(worker=["big"])
    run = lab.external()

    run.chat(max_tokens=10).raise_for_status()

    assert_exact(finish(run), lab.sim)
    assert "3000 tokens under a cap of 10" in run.event("CapIgnored")["message"]
    assert eventually(lambda: lab.rung_status("big")["ignoresCap"])
