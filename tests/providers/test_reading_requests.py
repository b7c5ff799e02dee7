"""A request is capped, rid of what has no bound, and otherwise sent as it came."""

import anthropic
import httpx2
import openai
import orjson
import pytest

from boundedrun.api.ladder import Rung
from boundedrun.dev.simulator import Reply, ToolCall
from boundedrun.providers.backends.targets import Target
from boundedrun.providers.call import Unfit
from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.providers.request import BadRequest, read_request
from providers.rig import (
    GENERATING,
    HTTP,
    KEY,
    NATIVE,
    NOWHERE,
    PRICE,
    call,
    endpoint,
    exchange,
    request,
    sent,
    target,
    user,
)

FUNCTION = {"type": "function", "name": "read", "parameters": {}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


@pytest.mark.parametrize(
    ("wire", "fields", "cause"),
    [
        *(("chat", {"max_tokens": cap}, "max_tokens") for cap in (-1, 0, "9", 1.5, True, [])),
        *(("chat", {"n": n}, "`n`") for n in (0, 129, "2")),
        ("chat", {"model": 7}, "model"),
        ("chat", {"messages": "hi"}, "messages"),
        ("chat", {"stream": "false"}, "stream"),
        ("chat", {"tools": [7]}, "tools"),
        ("embeddings", {"input": [{"image": "a"}]}, "input"),
        ("responses", {"background": True}, "background"),
        ("responses", {"prompt": {"id": "pmpt_1"}}, "`prompt`"),
        ("messages", {"compaction": {"type": "summary"}}, "`compaction`"),
        ("messages", {"thread": {"type": "continue", "previous_message_id": "m"}}, "threads"),
        ("responses", {"tools": [{"type": "web_search"}], "tool_choice": "required"}, "only tool"),
        (
            "messages",
            {"tools": [SEARCH, {"name": "a"}], "tool_choice": SEARCH | {"type": "tool"}},
            "tool_choice",
        ),
        (
            "messages",
            {"items": [user([{"type": "tool_addition", "tool": {"definition": SEARCH}}])]},
            "adds a tool",
        ),
    ],
)
def test_a_refusal_names_its_cause(wire, fields, cause):
    with pytest.raises(BadRequest, match=cause):
        request(wire, **fields)


@pytest.mark.parametrize("kind", ["anthropic", "vllm"])
def test_what_only_anthropic_could_hold_or_run_is_removed_for_every_rung(kind):
    fields = {"container": "c", "mcp_servers": [{}], "resumption": "r", "thread": {"type": "create"}}
    prepared = call("messages", target(kind), tools=[{"name": "read", "input_schema": {}}], **fields)
    assert set(prepared.dropped) == fields.keys() and not fields.keys() & sent(prepared).keys()


@pytest.mark.parametrize("depth", [300, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(BadRequest, match=r"nested|depth"):
        read_request(PROTOCOLS["chat"], b'{"model":"a","messages":[%b%b]}' % (b"[" * depth, b"]" * depth))


@pytest.mark.parametrize(
    ("wire", "kind", "field"),
    [
        ("chat", "openai", "max_completion_tokens"),
        ("chat", "ollama", "max_tokens"),
        ("chat", "llamacpp", "max_tokens"),
        ("responses", "azure", "max_output_tokens"),
        ("responses", "openrouter", "max_tokens"),
        ("messages", "anthropic", "max_tokens"),
        ("messages", "openai", "max_completion_tokens"),
    ],
)
def test_only_the_providers_own_cap_field_is_sent(wire, kind, field):
    caps = dict.fromkeys(
        ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "n_cmpl"), 999
    )
    body = sent(call(wire, target(kind), **caps), 50)
    assert {key: body[key] for key in caps if key in body} == {field: 50}


def test_a_cap_under_a_name_that_the_server_ignores_still_holds(sim):
    sim.model("big", cap_fields=("max_tokens",), output_tokens=52)
    reader, _ = exchange(call("chat", target("ollama", url=sim.url), max_completion_tokens=10), 10)
    assert reader.usage.output_tokens == sim.bill().output_tokens == 10


def test_an_ignored_cap_is_charged_as_written(sim):
    sim.model("big", ignores_cap=True, output_tokens=52)
    assert exchange(call("chat", target(url=sim.url)), 10)[0].usage.output_tokens == 52


def test_a_cap_of_zero_goes_only_where_it_means_zero():
    assert sent(call("messages", max_tokens=0), 0)["max_tokens"] == 0
    with pytest.raises(Unfit):
        call("messages", target("ollama"), max_tokens=0)


@pytest.mark.parametrize(
    ("cap", "budget"), [(20_000, 8000), (8000, 4096), (7000, 4096), (1025, 1024), (1024, None)]
)
def test_the_thinking_budget_follows_the_cap_down(sim, cap, budget):
    thinking = {"type": "enabled", "budget_tokens": 8000}
    exchange(call("messages", target("anthropic", url=sim.url), max_tokens=20_000, thinking=thinking), cap)
    assert sim.calls()[0].body.get("thinking", {}).get("budget_tokens") == budget


def test_unknown_fields_pass_and_nothing_is_invented():
    body = sent(call("chat", novel={"a": [1]}))
    assert body == {
        "messages": [user("Hello")],
        "novel": {"a": [1]},
        "model": "big",
        "max_completion_tokens": 100,
    }


def test_what_has_no_bound_is_removed_and_recorded():
    tools = [FUNCTION | {"defer_loading": True}, {"type": "web_search"}, {"type": "tool_search"}]
    items = [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]
    prepared = call("responses", items=items, tools=tools, models=["dearer"])
    assert prepared.dropped == ("models", "tools.web_search", "tools.tool_search", "tools.mcp")
    assert (sent(prepared)["tools"], sent(prepared)["input"][0]["tools"]) == ([FUNCTION], [])

    keeps = {"type": "clear_thinking_20251015"}
    edits = {"edits": [keeps, {"type": "compact_20260112"}]}
    body = sent(call("messages", tools=[SEARCH], tool_choice={"type": "none"}, context_management=edits))
    assert (body["context_management"], body.keys() & {"tools", "tool_choice"}) == ({"edits": [keeps]}, set())


def test_only_harmless_headers_go_on():
    given = {
        "Authorization": "Bearer run-token",
        "x-api-key": "run-token",
        "Cookie": "a",
        "OpenAI-Project": "other",
        "anthropic-workspace-id": "other",
        "Anthropic-Beta": "effort",
    }
    json = {"content-type": "application/json"}
    assert call("chat", headers=given).headers == json | {"authorization": f"Bearer {KEY}"}
    expected = json | {"anthropic-beta": "effort", "anthropic-version": "2023-06-01", "x-api-key": KEY}
    assert call("messages", headers=given).headers == expected
    newer = call("messages", headers={"anthropic-version": "2026-10-21"}).headers
    assert (newer["authorization"], "x-api-key" in newer) == (f"Bearer {KEY}", False)


def test_a_rung_that_cannot_take_the_request_says_why():
    only_messages = Target.of(
        endpoint(protocols=["messages"]), Rung(provider="a", model="b", price=PRICE), None
    )
    for reason, wire, to, fields in [
        ("Untranslatable", "chat", only_messages, {"n": 2}),
        ("ProtocolUnsupported", "embeddings", target("anthropic"), {}),
        ("Untranslatable", "responses", target("vllm"), {"previous_response_id": "resp_1"}),
        ("ToolsUnsupported", "responses", target(tools=False), {"tools": [FUNCTION]}),
    ]:
        with pytest.raises(Unfit) as unfit:
            call(wire, to, **fields)
        assert unfit.value.reason == reason


def tool_turn(wire, call_id, result):
    function = {"name": "read", "arguments": "{}"}
    stamped = f"Chunk ID: {call_id}\nWall time: 0.{ord(call_id)} seconds\n{result}"
    return {
        "chat": [
            {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ],
        "responses": [
            {"type": "function_call", "call_id": call_id, **function},
            {"type": "function_call_output", "call_id": call_id, "output": stamped},
        ],
        "messages": [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": call_id, "name": "read", "input": {}}],
            },
            user([{"type": "tool_result", "tool_use_id": call_id, "content": result}]),
        ],
    }[wire]


@pytest.mark.parametrize("wire", GENERATING)
def test_a_transcript_keeps_the_task_and_the_end(wire):
    items = [user("Fix the tests"), *tool_turn(wire, "a", "é" * 5000), *tool_turn(wire, "b", "3 passed")]
    text = request(wire, items).transcript(400)
    assert text.startswith("user: Fix the tests")
    assert text.endswith("3 passed")
    assert len(text.encode()) <= 400


@pytest.mark.parametrize("wire", ["responses", "messages"])
def test_the_free_count_is_the_providers_and_the_estimate_is_near_it(sim, wire):
    items = [user("Count these words, please. " * 100)]
    prepared = call(wire, target(NATIVE[wire], url=sim.url), items, stream=True)
    counted = HTTP.post(prepared.count_url, content=prepared.encode_count(), headers=prepared.headers).json()
    assert counted["input_tokens"] == pytest.approx(request(wire, items).estimate(), rel=0.1)
    assert sim.bill().calls == 0


@pytest.mark.parametrize("wire", GENERATING)
def test_a_prompt_of_our_own_gets_its_text_back(sim, wire):
    sim.model("big", reply=lambda turn: turn.user_text.upper())
    body = orjson.loads(PROTOCOLS[wire].prompt("builder", "sum up", 50))
    assert (
        PROTOCOLS[wire].text(exchange(call(wire, target(NATIVE[wire], url=sim.url), **body))[1]) == "SUM UP"
    )


def sdk_call(wire, handler):
    options = {"api_key": "a", "base_url": NOWHERE, "max_retries": 0}
    options["http_client"] = httpx2.Client(transport=httpx2.MockTransport(handler))
    if wire == "messages":
        return anthropic.Anthropic(**options).messages.create(
            model="a", messages=[], max_tokens=1, stream=True
        )
    if wire == "chat":
        return openai.OpenAI(**options).chat.completions.create(model="a", messages=[], stream=True)
    return openai.OpenAI(**options).responses.create(model="a", input="", stream=True)


@pytest.mark.parametrize("wire", GENERATING)
def test_the_official_sdks_raise_on_our_errors(wire):
    event = PROTOCOLS[wire].error_event("StreamCut", "it broke")
    with pytest.raises((openai.APIError, anthropic.APIError), match="it broke"):
        list(sdk_call(wire, lambda _: httpx2.Response(200, content=event)))
    body = PROTOCOLS[wire].error_body(429, "insufficient_quota", "spent")
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as raised:
        sdk_call(wire, lambda _: httpx2.Response(429, content=body))
    assert raised.value.type == ("billing_error" if wire == "messages" else "insufficient_quota")


def test_the_sdks_tool_runner_goes_on_without_a_thread(sim):
    @anthropic.beta_tool
    def population(city: str) -> str:
        """Look a city up."""
        return "720,000"

    def gateway(incoming):
        try:
            prepared = call("messages", target("anthropic", url=sim.url), **orjson.loads(incoming.content))
        except BadRequest as refusal:
            return httpx2.Response(
                400, content=PROTOCOLS["messages"].error_body(400, refusal.code, str(refusal))
            )
        return httpx2.Response(200, json=orjson.loads(exchange(prepared)[1]))

    asks = Reply(tool_calls=[ToolCall("population", '{"city": "Oslo"}')])
    sim.model("big", reply=lambda turn: turn.tool_results[0] if turn.tool_results else asks)
    http = httpx2.Client(transport=httpx2.MockTransport(gateway))
    client = anthropic.Anthropic(api_key="a", base_url=NOWHERE, http_client=http)
    runner = client.beta.messages.tool_runner(
        model="a", max_tokens=99, tools=[population], messages=[user("Oslo?")]
    )
    assert runner.until_done().content[0].text == "720,000"
    assert ["thread" in each.body for each in sim.calls()] == [False, False]
