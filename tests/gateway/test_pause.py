"""A call that the budget cannot pay waits, and is sent once when the run is extended."""

import json
import time

import httpx
import openai
import pytest

from gateway.calls import CLEAN_ENDS, GENERATING, PATHS, begin_chat, body_of, call, events, finish, refusal
from support.held_calls import extend, later, paused, waiting
from support.lab import chat_body, condition

slow = pytest.mark.slow


@pytest.fixture
def spent(lab):
    """A run that has made its only call."""
    lab.ladder(worker=["big"])
    run = lab.external(calls=1, pause="1h")
    assert run.chat().status_code == 200
    return run


def test_an_extension_sends_the_call_that_waited(lab, spent):
    answer = later(spent.chat)
    status = paused(spent)
    assert (status["phase"], status["reason"]) == ("Exhausted", "CallsExhausted")
    assert condition(status, "Exhausted")["status"] == "True" and spent.event("CallsExhausted")
    assert not answer.done() and lab.sim.bill().calls == 1

    extend(spent, calls=2)
    assert answer.result().json()["choices"][0]["finish_reason"] == "stop"
    status = finish(spent)
    assert (status["phase"], status["start"]["number"], lab.sim.bill().calls) == ("Succeeded", 1, 2)
    assert condition(status, "Paused")["status"] == "False" and not status["provenance"]["refusedCalls"]


def _impatient(run, path, body):
    """It gives up after three seconds of silence, and never tries again."""
    return run.request("POST", path, json=body, timeout=3.5)


def _every_kind_of_call(run):
    calls = {
        (protocol, stream): (PATHS[protocol], body_of(protocol, stream=stream))
        for protocol in GENERATING
        for stream in (False, True)
    }
    contents = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
    calls["gemini", False] = ("/v1beta/models/worker:generateContent", contents)
    calls["gemini", True] = ("/v1beta/models/worker:streamGenerateContent?alt=sse", contents)
    return {kind: later(_impatient, run, *sent) for kind, sent in calls.items()}


@slow
def test_clients_with_a_short_timeout_are_kept_listening_in_every_protocol(lab, spent):
    answers = _every_kind_of_call(spent)
    contents = {"contents": [{"role": "user", "parts": [{"text": "In a list"}]}]}
    listed = later(_impatient, spent, "/v1beta/models/worker:streamGenerateContent", contents)
    waiting(spent, len(answers) + 1)
    time.sleep(6)
    extend(spent, calls=100)
    assert listed.result().json()[0]["candidates"]
    for (protocol, stream), future in answers.items():
        answer = future.result()
        assert answer.status_code == 200
        if stream:
            assert (CLEAN_ENDS | {"gemini": "finishReason"})[protocol] in answer.text
        else:
            assert answer.headers["content-type"] == "application/json" and not answer.json().get("error")
    assert lab.sim.bill().calls == 2 + len(answers)


@slow
def test_a_refusal_after_a_keepalive_never_reads_as_an_answer(lab, spent):
    answers = _every_kind_of_call(spent)
    waiting(spent, len(answers))
    time.sleep(3)
    spent.patch(suspend=True)
    for (protocol, stream), future in answers.items():
        if stream:
            text = future.result().text
            assert (
                "CallsExhausted" in text and (CLEAN_ENDS | {"gemini": "finishReason"})[protocol] not in text
            )
        else:
            with pytest.raises(httpx.RemoteProtocolError):
                future.result()
    assert refusal(spent.chat()) == (429, "CallsExhausted") and lab.sim.bill().calls == 1


@slow
def test_a_python_sdk_is_kept_listening_with_no_status_and_so_hears_the_real_refusal(lab, spent):
    spent.patch(pause="6s")
    with openai.OpenAI(
        base_url=spent.url() + "/v1", api_key=spent.token, timeout=3.5, max_retries=0
    ) as client:
        answer = later(client.chat.completions.create, **chat_body(stream=True))
        paused(spent)
        with pytest.raises(openai.RateLimitError, match="CallsExhausted"):
            answer.result()
    assert condition(spent.wait(lambda s: "stopAskedAt" in s["start"]), "Paused")["status"] == "False"


@slow
def test_a_call_and_its_retries_are_sent_once_and_only_to_a_client_that_is_there(lab, spent):
    with begin_chat(spent, text="gone"):
        waiting(spent, 1)
    waiting(spent, 0)
    tries = []
    for count in (1, 2, 3):
        tries.append(later(spent.chat, "the same"))
        waiting(spent, count)
        time.sleep(0.6)
    samples = [later(spent.chat, "a sample", headers={"x-stainless-retry-count": "0"}) for _ in range(2)]
    waiting(spent, 5)
    extend(spent, calls=100)
    assert len({each.result().json()["id"] for each in tries}) == 1
    assert len({each.result().json()["id"] for each in samples}) == 2
    assert lab.sim.bill().calls == 4 and spent.event("PausedCallDropped")
    assert "a paused call was dropped" in finish(spent)["message"]


@slow
def test_an_extension_that_is_too_small_pauses_the_same_call_again(lab):
    lab.ladder(worker=["big"])
    run = lab.external(tokens=10, pause="1h")
    answer = later(run.chat)
    paused(run)
    extend(run, tokens=11)
    run.wait(lambda s: s["start"]["pauses"] == 1 and s["exhaustion"]["ceiling"] == 11)
    extend(run, tokens=10_000)
    assert "choices" in answer.result().json() and lab.sim.bill().calls == 1


@slow
def test_a_caught_loop_goes_on_when_it_is_resumed(lab):
    lab.ladder(worker=["big"])
    run = lab.external(maxRepeats=5, pause="1h")
    answers = later(lambda: [run.chat("again").json() for _ in range(8)])
    assert paused(run)["reason"] == "NoProgress" and lab.sim.bill().calls < 8
    run.patch(resumes=1)
    assert all("choices" in answer for answer in answers.result()) and lab.sim.bill().calls == 8


@slow
def test_a_call_to_an_upstream_waits_too(lab):
    api = lab.provider("api", type="http", baseURL=f"{lab.sim.url}/api", protocols=None)
    lab.ladder(providers=[lab.provider(), api], worker=["big"])
    run = lab.external(calls=1, upstreams=["api"], pause="1h")
    assert run.request("GET", "/upstream/api/first").status_code == 200
    answer = later(run.request, "POST", "/upstream/api/second", timeout=3.5)
    paused(run)
    time.sleep(4)
    extend(run, calls=2)
    assert answer.result().status_code == 200 and "second" in answer.result().text


@slow
def test_an_answer_that_would_probably_be_cut_is_not_bought(lab):
    lab.sim.model("big", output_tokens=400)
    lab.ladder(worker=["big"])
    run = lab.external(tokens=1400, pause="1h")
    answers = later(lambda: [run.chat(max_tokens=5000).json() for _ in range(3)])
    assert "room for a whole answer" in paused(run)["message"] and lab.sim.bill().calls == 2
    extend(run, tokens=5000)
    assert [answer["choices"][0]["finish_reason"] for answer in answers.result()] == ["stop"] * 3
    assert lab.sim.bill().calls == 3


@slow
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_is_cut_all_the_same_is_never_passed_off_as_whole(lab, stream):
    lab.sim.model("big", output_tokens=900, tokens_per_chunk=100, chunk_delay=0.01)
    lab.ladder(worker=["big"])
    run = lab.external(tokens=600, pause="1h")
    answer = later(call, run, "chat", max_tokens=5000, stream=stream)
    assert "only part of an answer" in paused(run)["message"] and lab.sim.bill().total_tokens <= 600
    extend(run, tokens=5000)
    if stream:
        assert "retry" in json.dumps(events(answer.result())[-1]) and "[DONE]" not in answer.result().text
    else:
        assert answer.result().json()["choices"][0]["finish_reason"] == "stop"


@slow
def test_a_paused_call_leaves_the_providers_only_slot_to_others(lab):
    lab.ladder(
        providers=[lab.provider(limits={"concurrentRequests": 1, "requestsPerMinute": 100_000})],
        worker=["big"],
    )
    run, other = lab.external(tokens=10, pause="1h"), lab.external("other")
    answer = later(run.chat)
    paused(run)
    assert other.chat().status_code == 200 and not answer.done()
    assert refusal(run.request("POST", "/v1/messages/count_tokens", json=chat_body()))[0] == 200
    lab.cluster.delete("runs", lab.namespace, run.name)
    waiting(run, 0)


@slow
def test_paused_bodies_have_an_allowance_and_past_it_the_run_stays_paused(lab, spent):
    held = later(spent.chat, "x" * 14_000_000)
    waiting(spent, 1)
    turned_away = spent.chat("y" * 14_000_000)
    assert refusal(turned_away) == (503, "Paused") and turned_away.headers["x-should-retry"] == "true"
    assert paused(spent) and not held.done()
    spent.patch(suspend=True)
    waiting(spent, 0)


@slow
def test_a_start_that_has_saved_a_checkpoint_is_refused_at_once(lab, spent):
    assert spent.checkpoint(step=1).status_code == 200
    assert refusal(spent.chat()) == (429, "CallsExhausted")
    assert condition(spent.wait(phase="Exhausted"), "Paused")["status"] == "False"


@slow
def test_a_call_stays_paused_while_the_quota_has_no_room_for_the_extension(lab):
    lab.ladder(worker=["big"], spec={"quota": {"costUSDPerDay": 1}})
    run = lab.external(costUSD=0.00001, pause="1h")
    answer = later(run.chat)
    paused(run)
    extend(run, costUSD=5)
    assert paused(run)["overQuota"] and not answer.done() and lab.sim.bill().calls == 0
    extend(run, costUSD=0.5)
    assert "choices" in answer.result().json()


@slow
def test_a_pause_may_last_a_day_at_most(lab):
    for allowed in ("24h", "1d", "0.5d", "23h60m"):
        lab.cluster.apply(lab.manifest(["true"], pause=allowed, suspend=True), namespace=lab.namespace)
    for refused in ("24h1s", "2d", "1441m"):
        with pytest.raises(Exception, match="must be at most 24h"):
            lab.cluster.apply(lab.manifest(["true"], pause=refused), namespace=lab.namespace)
