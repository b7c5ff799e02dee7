"""Requests and answers that real agents and providers send, through a real gateway."""

import itertools

from boundedrun.dev.simulator import Fault
from gateway.calls import CLEAN_ENDS, GENERATING, TOOLS, assert_exact, call, finish, served_by


def test_odd_answers_are_served_and_charged_what_was_billed(lab):
    lab.ladder(providers=[lab.provider(protocols=["chat"])], worker=["big"])
    run = lab.external()

    for oddity in ("early_usage", "infinite_logprob", "half_emoji", "cached_above_prompt"):
        lab.sim.model("big", oddities=[oddity])
        for protocol, stream in itertools.product(GENERATING, [False, True]):
            answer = call(run, protocol, stream=stream)
            assert served_by(answer) == "big" and (CLEAN_ENDS[protocol] in answer.text) == stream

    assert_exact(finish(run), lab.sim)


def test_a_request_is_sent_faithfully_or_refused(lab):
    lab.ladder(worker=[lab.rung("big", contextWindow=2000)])
    run = lab.external()
    search = {"type": "web_search"}

    refused = call(run, "responses", tools=[search])
    assert refused.status_code == 400 and "`web_search`" in refused.text and "upstreams" in refused.text
    assert lab.sim.bill().calls == 0
    assert served_by(call(run, "responses", tools=[*TOOLS["responses"], search])) == "big"

    for _ in range(5):
        assert served_by(call(run, "responses", "Next", temperature=0, conversation="conv_1")) == "big"
    assert lab.sim.bill().calls == 6


def test_one_model_under_two_hosts_names_cannot_both_build_and_grade(lab):
    lab.ladder(builder=["llama3.3:70b"], grader=["llama-3.3-70b-versatile", "other"])
    run = lab.external(roles=["builder", "grader"])

    assert served_by(run.chat(model="builder")) == "llama3.3:70b"
    assert served_by(run.chat(model="grader")) == "other"


def test_a_feature_that_one_model_lacks_steps_down_and_the_last_refusal_reaches_the_client(lab):
    lab.ladder(worker=["big", "small"])
    run = lab.external()
    lacks = Fault(status=400, body={"error": {"message": "Logprobs are not enabled for this model"}})

    lab.sim.model("big", fault=lacks)
    assert served_by(run.chat(logprobs=True)) == "small"

    lab.sim.model("small", fault=lacks)
    refused = run.chat(logprobs=True)
    assert refused.status_code == 400 and "Logprobs are not enabled" in refused.text
