"""Gemini's protocol from the outside: Google's own client, the real gateway, and strict providers."""

import pytest
from google import genai
from google.genai import errors, types

from boundedrun.dev.simulator import Fault, Reply, ToolCall
from support.lab import sh

HELLO = [{"role": "user", "parts": [{"text": "Hello"}]}]
FILES = {"a": "first", "b": "second", "c": "third"}


def google(lab, name="google", **fields):
    return lab.provider(name, **{"type": "gemini", "baseURL": lab.sim.url, "protocols": None} | fields)


def on_gemini(lab, **fields):
    lab.sim.model("gemini-3-pro", rules="gemini")
    lab.ladder(providers=[google(lab)], worker=[lab.rung("gemini-3-pro", "google")])
    return lab.external(**fields)


def client_of(run):
    options = types.HttpOptions(base_url=run.url(), httpx_client=run.lab.web)
    return genai.Client(vertexai=False, api_key=run.token, http_options=options)


def post(run, verb, body):
    return run.request("POST", f"/v1beta/models/worker:{verb}", json=body)


def work(turn):
    paths = {0: "ab", 2: "c"}.get(len(turn.tool_results), "")
    calls = [ToolCall("read", f'{{"path":"{path}"}}') for path in paths]
    return Reply("" if calls else " ".join(turn.tool_results), calls)


def read(path: str) -> str:
    """Gives a file's text."""
    return FILES[path]


def test_googles_client_finishes_a_task_on_each_back_end_and_is_charged_the_bill(lab):
    makers = {
        "gemini-3-pro": ("google", "gemini"),
        "claude-sonnet-4-6": ("anthropic", "anthropic"),
        "gpt-5.6": ("openai", "gpt-5.6"),
        "deepseek-v4-pro": ("compatible", "deepseek"),
    }
    providers, roles = [google(lab)], {}
    for model, (maker, rules) in makers.items():
        knobs = {"reasoning_tokens": 7, "cached_tokens": 9, "cached_usd_per_million": 0.3}
        lab.sim.model(model, rules=rules, reply=work, **knobs)
        roles[maker] = [lab.rung(model, maker)]
        roles[maker][0]["price"]["cacheReadUSDPerMillion"] = 0.3
        if maker != "google":
            providers.append(lab.provider(maker, type=maker, protocols=None))
    lab.ladder(providers=providers, **roles)
    run = lab.external(roles=list(roles), tokens=10**6)
    config = {"tools": [read], "max_output_tokens": 3000, "thinking_config": {"include_thoughts": True}}
    with client_of(run) as client:
        for role in roles:
            whole = client.chats.create(model=role, config=config).send_message("Read the files.")
            assert whole.text == "first second third"
            chunks = list(client.chats.create(model=role, config=config).send_message_stream("Read them."))
            assert "".join(chunk.text or "" for chunk in chunks) == "first second third"
            assert chunks[-1].usage_metadata.cached_content_token_count == 9
    assert {each.status for each in lab.sim.calls()} == {200}
    assert "skip_thought" not in str([each.body for each in lab.sim.calls()])
    run.agrees_with(lab.sim.bill())


def test_a_task_goes_on_through_other_models_and_comes_back(lab):
    names = ("gemini-3-pro", "deepseek-v4-pro", "gemini-3-flash")
    for name in names:
        lab.sim.model(name, rules=name.partition("-")[0], reply=work)
    roles = {
        f"r{n}": [lab.rung(name, "google" if "gemini" in name else "sim")] for n, name in enumerate(names)
    }
    lab.ladder(providers=[google(lab), lab.provider(protocols=["chat"])], **roles)
    run, contents = lab.external(roles=list(roles), tokens=10**6), ["Read the files."]
    config = {"tools": [read], "max_output_tokens": 500, "automatic_function_calling": {"disable": True}}
    with client_of(run) as client:
        for role in roles:
            answer = client.models.generate_content(model=role, contents=contents, config=config)
            results = [
                types.Part.from_function_response(name="read", response={"output": read(**call.args)})
                for call in answer.function_calls or ()
            ]
            contents += [answer.candidates[0].content, types.UserContent(results or "Thanks.")]
    assert answer.text == "first second third"
    run.agrees_with(lab.sim.bill())


def test_no_spelling_gets_past_the_budget_and_its_end_is_final(lab):
    run = on_gemini(lab, tokens=3000)
    lab.sim.model("gemini-3-pro", reply=lambda _: "word " * 50_000)
    both = {"generationConfig": {"maxOutputTokens": 5}, "generation_config": {"max_output_tokens": 9000}}
    twice = post(run, "generateContent", {"contents": HELLO, **both})
    assert twice.status_code == 400 and "given twice" in twice.json()["error"]["message"]
    snake = {"max_output_tokens": 9000, "candidate_count": 4}
    post(run, "generateContent", {"contents": HELLO, "generation_config": snake})
    assert 1500 < lab.sim.bill().total_tokens <= 3000
    run.wait(phase="Exhausted")
    with client_of(run) as client, pytest.raises(errors.ClientError) as refused:
        client.models.generate_content(model="worker", contents="Again")
    assert (refused.value.code, refused.value.status) == (429, "RESOURCE_EXHAUSTED")
    assert "TokensExhausted" in refused.value.message and "limit: 0" in refused.value.message


def test_counts_lists_of_answers_keys_in_the_query_and_broken_streams(lab):
    run = on_gemini(lab, tokens=10**6)
    body = {"contents": HELLO, "generationConfig": {"temperature": 0, "maxOutputTokens": 99}}
    url = f"{run.url()}/v1beta/models/worker:streamGenerateContent"
    [whole] = lab.web.post(url, params={"key": run.token}, json=body).json()
    assert whole["candidates"][0]["finishReason"] == "STOP"
    # The same bytes at another path are not the same request.
    assert post(run, "streamGenerateContent?alt=sse", body).text.startswith("data: ")
    assert post(run, "generateContent", body).json() == whole
    assert len(lab.sim.calls()) == 2
    assert (
        lab.web.post(url, params={"key": "wrong"}, json=body).json()["error"]["status"] == "UNAUTHENTICATED"
    )
    assert run.token not in lab.cluster.log("gateway-0")
    counted = whole["usageMetadata"]["promptTokenCount"]
    assert post(run, "countTokens", {"generate_content_request": body}).json() == {"totalTokens": counted}
    with client_of(run) as client:
        assert client.models.count_tokens(model="worker", contents="Hello").total_tokens == counted
        lab.sim.model("gemini-3-pro", fault=Fault("error", after=1))
        with pytest.raises(errors.ServerError, match="boundedrun"):
            list(client.models.generate_content_stream(model="worker", contents="Go"))


def test_an_agent_needs_only_its_environment(lab):
    lab.sim.model("big", reply=lambda _: "Hello back")
    lab.ladder(worker=["big"])
    script = (
        'curl -sS --noproxy "*" -H "x-goog-api-key: $GEMINI_API_KEY" '
        '-d \'{"contents":{"parts":{"text":"Hi"}}}\' '
        '"$GOOGLE_GEMINI_BASE_URL/v1/models/$GEMINI_MODEL:generateContent"'
    )
    run = lab.run(sh(script))
    run.wait(phase="Succeeded")
    assert "Hello back" in run.logs()
