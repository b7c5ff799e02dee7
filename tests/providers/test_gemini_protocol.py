"""Gemini's protocol: what is bounded, what is charged, and what each translation carries."""

import base64

import orjson
import pytest

from boundedrun.api.ladder import Provider, Rung
from boundedrun.providers.backends.targets import Endpoint, Target
from boundedrun.providers.conversation.exchanges import last_exchange
from boundedrun.providers.errors import BadRequest, Unfit
from boundedrun.providers.protocols.usage import Usage
from boundedrun.providers.translate.rules import UNSIGNED
from providers.agents import PNG, SCHEMA, events
from providers.rig import KEY, NOWHERE, PRICE, call, error, request, sent, stream, target, user

WINDOW = 500_000
FUNCTIONS = {"functionDeclarations": [{"name": "read"}]}
PDF = base64.urlsafe_b64encode(b"\xfb\xff\xbf\xfb\xef\x00%PDF-1.7 and many pages").decode()
SOUND = base64.b64encode(b"RIFF0000WAVEfmt ").decode()


def said(*parts, role="user"):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def calling(name, **fields):
    return {"functionCall": {"name": name, "args": {}, **fields}}


def result(name, output, **fields):
    return {"functionResponse": {"name": name, "response": {"output": output}, **fields}}


def gemini(model="gemini-3-pro", **provider):
    endpoint = Endpoint.of(
        Provider(name="cloud", type="gemini", **{"base_url": NOWHERE} | provider), KEY, None
    )
    return Target.of(endpoint, Rung(provider="cloud", model=model, price=PRICE, context_window=WINDOW), None)


def ask(*contents, to=None, **fields):
    return call("gemini", to or gemini(), list(contents) or [said("Hello")], **fields)


def chunk(text, finish=None, index=0, **counts):
    candidate = {"content": said(text, role="model"), "index": index} | (
        {"finishReason": finish} if finish else {}
    )
    return {"candidates": [candidate], "usageMetadata": {f"{key}TokenCount": n for key, n in counts.items()}}


def read(prepared, *chunks):
    reader = prepared.reader()
    return reader, reader.feed(stream(*chunks)) + reader.close()


@pytest.mark.parametrize(
    ("path", "protocols", "route", "header"),
    [
        ("", None, "/v1beta/models/gemini-3-pro:generateContent", "x-goog-api-key"),
        ("/v1beta/", None, "/v1beta/models/gemini-3-pro:generateContent", "x-goog-api-key"),
        ("/v1beta/openai", None, "/v1beta/openai/chat/completions", "authorization"),
        ("/v1beta/openai", ["gemini"], "/v1beta/models/gemini-3-pro:generateContent", "x-goog-api-key"),
        ("/proxy/v1", None, "/proxy/v1/chat/completions", "authorization"),
    ],
)
def test_the_address_says_which_protocol_google_is_asked_in(path, protocols, route, header):
    prepared = call("chat", gemini(base_url=NOWHERE + path, protocols=protocols))
    assert prepared.url == NOWHERE + route
    assert [name for name, value in prepared.headers.items() if KEY in value] == [header]


@pytest.mark.parametrize("fields", [{"n": 2}, {"extra_body": {"google": {"thinking_config": {}}}}])
def test_what_only_googles_chat_route_takes_goes_there(fields):
    prepared = call("chat", gemini(), **fields)
    assert prepared.url.endswith("/v1beta/openai/chat/completions")
    assert prepared.headers["authorization"] == f"Bearer {KEY}"


def test_one_cap_is_sent_and_the_callers_own_keys_keep_their_spelling():
    config = {"max_output_tokens": 9000, "candidate_count": 3, "thinking_config": {"thinking_budget": 8000}}
    history = said({"function_call": {"name": "read", "args": {"file_name": None}}}, role="model")
    prepared = ask(
        said("Go"), history, said(result("read", "")), generation_config=config | {"routing_config": {"a": 1}}
    )
    body = sent(prepared, 2000)
    assert body.keys() == {"contents", "generationConfig"}
    fitted = {"maxOutputTokens": 2000, "candidateCount": 3, "thinkingConfig": {"thinkingBudget": 1000}}
    assert body["generationConfig"] == fitted
    signed = {"functionCall": {"name": "read", "args": {"file_name": None}}, "thoughtSignature": UNSIGNED}
    assert body["contents"][1]["parts"] == [signed]
    assert prepared.output_bound(2000) > 3 * 2000


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"generationConfig": {"maxOutputTokens": "9"}}, "whole number"),
        ({"generationConfig": {"candidateCount": 1, "candidate_count": 8}}, "given twice"),
        ({"generationConfig": [{"maxOutputTokens": 9}]}, "must be an object"),
        ({"generation_config": {"response_modalities": ["TEXT", 2]}}, "other than text"),
        ({"generationConfig": {"responseFormat": [{"image": {}}]}}, "other than text"),
        ({"tools": {"google_search": {}}}, "only tool, `googleSearch`"),
    ],
)
def test_a_request_with_no_bound_is_refused_by_name(fields, cause):
    with pytest.raises(BadRequest, match=cause):
        ask(**fields)


def test_hosted_tools_are_removed_from_beside_functions():
    prepared = ask(tools=[FUNCTIONS | {"code_execution": {}, "urlContext": None}, {"futureTool": {}}])
    assert sent(prepared)["tools"] == [FUNCTIONS]
    assert prepared.dropped == ("tools.codeExecution", "tools.futureTool")


@pytest.mark.parametrize(
    ("part", "is_sized"),
    [
        ({"inline_data": {"mime_type": "image/png", "data": PNG}}, True),
        ({"inlineData": {"mimeType": "audio/wav", "data": SOUND}}, True),
        ({"inlineData": {"mimeType": "image/png", "data": PDF}}, False),
        ({"inlineData": {"mimeType": "video/mp4", "data": PNG}}, False),
        ({"text": "A", "file_data": {"file_uri": "https://example.com/a.png"}}, False),
        (
            {"function_response": {"parts": {"inline_data": {"mime_type": "application/pdf", "data": PDF}}}},
            False,
        ),
        ({"hologram": {}}, False),
    ],
)
def test_only_the_window_bounds_a_part_of_unknown_size(part, is_sized):
    for prepared in (ask(said(part)), ask(system_instruction=said(part))):
        assert (prepared.input_bound < 20_000) if is_sized else (prepared.input_bound >= WINDOW)


@pytest.mark.parametrize(
    "name",
    [
        "gs://ours/a.pdf",
        "files/abc",
        "https://generativelanguage.googleapis.com/v1beta/files/abc",
        "cachedContents/a",
    ],
)
def test_what_google_stores_is_read_only_under_an_allowed_prefix(name):
    is_cache = name.startswith("cached")
    contents = said("Hello" if is_cache else {"file_data": {"file_uri": name}})
    fields = {"cached_content": name} if is_cache else {}
    with pytest.raises(Unfit, match="allowedPrefixes"):
        ask(contents, **fields)
    allowing = gemini(allowed_prefixes=[name.rpartition("/")[0] + "/"])
    assert ask(contents, to=allowing, **fields).input_bound >= WINDOW


def test_thoughts_and_a_tools_results_come_on_top_of_the_counts():
    counts = {"prompt": 100, "cachedContent": 60, "toolUsePrompt": 20, "candidates": 5, "thoughts": 30}
    reader, _ = read(
        ask(stream=True), chunk("A", prompt=100, candidates=1), chunk("", "MAX_TOKENS", **counts)
    )
    assert reader.finished and reader.truncated
    assert reader.usage == Usage(120, 35, cache_read=60, reasoning=30)


@pytest.mark.parametrize(
    ("chunks", "is_whole", "output"),
    [
        ([chunk("A", prompt=9, candidates=1)], False, None),
        ([chunk("A", prompt=9, candidates=1), chunk("B", "STOP")], True, None),
        ([chunk("A", "STOP", prompt=9, candidates=1), chunk("B", prompt=9, candidates=2)], False, None),
        (
            [chunk("A", "STOP", prompt=9, candidates=1), chunk("B", "STOP", 1, prompt=9, candidates=2)],
            True,
            2,
        ),
        ([{"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 9}}], True, 0),
    ],
)
def test_a_running_count_is_never_taken_for_the_last(chunks, is_whole, output):
    reader, _ = read(ask(stream=True), *chunks)
    assert (reader.finished, reader.usage and reader.usage.output_tokens) == (is_whole, output)


def test_a_loop_shows_through_new_ids_and_signatures():
    def ending(number, output):
        step = said(calling("read", id=str(number)) | {"thoughtSignature": f"s{number}"}, role="model")
        items = [said("Go"), step, said("", role="model"), said(result("read", output, id=str(number)))]
        return last_exchange(request("gemini", items))

    assert ending(1, "same").tools == ("read",)
    assert ending(1, "same") == ending(2, "same") != ending(2, "other")


def test_only_a_request_at_temperature_zero_that_fetches_nothing_is_deterministic():
    cold, link = {"generation_config": {"temperature": 0}}, {"fileData": {"fileUri": "https://example.com/a"}}
    assert request("gemini", [said("Hi")], **cold).deterministic
    assert not request("gemini", [said("Hi")], temperature=0).deterministic
    assert not request("gemini", [said(link)], **cold).deterministic
    assert not request("gemini", [said("Hi")], cachedContent="cachedContents/a", **cold).deterministic


def test_results_without_ids_find_their_calls_by_name():
    calls = said(calling("a"), calling("b"), calling("a"), role="model")
    results = said(result("b", "2", id="made-up"), result("a", "1"), result("a", "3"))
    _, asked, *answers = sent(ask(said("Go"), calls, results, to=target("compatible")))["messages"]
    assert [each["function"]["name"] for each in asked["tool_calls"]] == ["a", "b", "a"]
    expected = zip((each["id"] for each in asked["tool_calls"]), "123", strict=True)
    assert [(each["tool_call_id"], each["content"]) for each in answers] == list(expected)


def test_a_gemini_requests_schema_media_and_effort_reach_another_model():
    tags = {"type": "ARRAY", "items": {"type": 1, "enum": ["a"], "nullable": True}, "max_items": "3"}
    schema = {"type": "OBJECT", "properties": {"my_tags": tags}, "property_ordering": ["my_tags"]}
    config = {"responseMimeType": "application/json", "responseSchema": schema, "topK": 4}
    config["thinkingConfig"] = {"thinkingLevel": "HIGH"}
    file = {"inlineData": {"mimeType": "application/pdf", "data": PDF.rstrip("=")}}
    prepared = ask(said(file), to=target("openai", "gpt-5.6", context_window=WINDOW), generationConfig=config)
    body = sent(prepared)
    items = {"anyOf": [{"type": "string", "enum": ["a"]}, {"type": "null"}]}
    properties = {"my_tags": {"type": "array", "items": items, "maxItems": 3}}
    assert body["text"]["format"]["schema"] == {"type": "object", "properties": properties}
    data = body["input"][0]["content"][0]["file_data"].partition(",")[2]
    assert base64.b64decode(data, validate=True) == base64.urlsafe_b64decode(PDF)
    assert body["reasoning"]["effort"] == "high" and prepared.dropped == ("generationConfig.topK",)


@pytest.mark.parametrize(
    ("model", "thinking", "enforces_format"),
    [
        ("gemini-3-pro", {"thinkingLevel": "LOW"}, True),
        ("gemini-2.5-flash", {"thinkingBudget": 2048}, False),
        ("gemini-2.0-flash", None, False),
    ],
)
def test_each_generation_is_asked_in_its_own_way(model, thinking, enforces_format):
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    wanted = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}
    body = sent(
        call("chat", gemini(model), tools=tools, reasoning_effort="low", response_format=wanted), 9000
    )
    assert body["tools"] == [{"functionDeclarations": [{"name": "read", "parametersJsonSchema": SCHEMA}]}]
    assert body["generationConfig"].get("thinkingConfig") == thinking
    assert (
        ("responseJsonSchema" in body["generationConfig"]) == enforces_format != ("systemInstruction" in body)
    )
    passed = ask(to=gemini(model), generationConfig={"thinkingConfig": {"thinkingLevel": "LOW"}})
    assert sent(passed, 9000)["generationConfig"].get("thinkingConfig") == thinking


def test_geminis_own_call_id_comes_back_with_its_result():
    part = calling("read", id="fc-1") | {"thoughtSignature": "Eq+/"}
    answer = {"candidates": [{"content": said(part, role="model"), "finishReason": "STOP"}]}
    message = orjson.loads(call("chat", gemini()).reader().whole(orjson.dumps(answer)))["choices"][0][
        "message"
    ]
    heard = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "text"}
    contents = sent(call("chat", gemini(), [user("Go"), message, heard]))["contents"]
    assert contents[1:] == [said(part, role="model"), said(result("read", "text", id="fc-1"))]


def test_a_malformed_call_is_a_failure_and_not_an_empty_answer():
    reader, _ = read(call("chat", gemini(), stream=True), chunk("", "MALFORMED_FUNCTION_CALL", prompt=9))
    assert "MALFORMED_FUNCTION_CALL" in reader.failure.message


def test_a_gemini_client_is_sent_no_comment():
    last = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}
    _, relayed = read(
        ask(to=target("openrouter"), stream=True), b": PROCESSING\n\n", last, b"data: [DONE]\n\n"
    )
    assert all(line.startswith(b"data: ") for line in relayed.split(b"\n") if line)
    assert events(relayed)[-1]["candidates"][0]["finishReason"] == "STOP"


def test_a_call_of_a_tool_that_was_not_offered_reaches_the_client():
    ending = {"content": said(calling("made_up"), role="model"), "finishReason": "UNEXPECTED_TOOL_CALL"}
    reader, relayed = read(call("chat", gemini(), stream=True), {"candidates": [ending]})
    assert reader.finished and b'"name":"made_up"' in relayed


def test_a_cap_outside_googles_range_is_lowered():
    words = "the supported range is from 1 (inclusive) to 8193 (exclusive)"
    repaired = ask().repaired(400, error(f"It has a maxOutputTokens value of 32000 but {words}."), 32_000)
    assert sent(repaired, 32_000)["generationConfig"] == {"maxOutputTokens": 8192}


def test_a_file_under_the_providers_key_is_not_read_through_chat_either():
    link = {"url": "https://generativelanguage.googleapis.com/v1beta/files/abc"}
    with pytest.raises(Unfit, match="allowedPrefixes"):
        call("chat", gemini(protocols=["chat"]), [user([{"type": "image_url", "image_url": link}])])
