"""Whatever a client or a provider sends, only planned errors come out."""

import contextlib
import random

import orjson
import pytest

from boundedrun.dev.simulator import Reply, ToolCall
from boundedrun.providers.backends.failures import classify
from boundedrun.providers.call import Hints, Unfit, prepare
from boundedrun.providers.conversation import additions, agents
from boundedrun.providers.conversation.exchanges import last_exchange
from boundedrun.providers.protocols import PROTOCOLS, sse
from boundedrun.providers.request import BadRequest, read_request
from providers.rig import NATIVE, NOW, call, error, post, target, user

ROUNDS = 1500
MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
FUNCTION = {"name": "read", "arguments": "{}"}
BODIES = {
    "chat": {
        "messages": [
            user(
                [{"type": "image_url", "image_url": {"url": "data:,"}}, {"type": "text", "text": "a", **MARK}]
            ),
            {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}]},
            {"role": "tool", "tool_call_id": "a", "content": "b"},
        ],
        "tools": [{"type": "function", "function": {"name": "read"}}],
        "n": 2,
        "max_tokens": 50,
        "service_tier": "priority",
        "stream_options": {"include_usage": True},
    },
    "responses": {
        "input": [
            user([{"type": "input_image", "image_url": "data:,"}]),
            {"type": "reasoning", "id": "rs_1", "encrypted_content": "a"},
            {"type": "function_call", "call_id": "a", **FUNCTION},
            {"type": "function_call_output", "call_id": "a", "output": "b"},
        ],
        "tools": [{"type": "function", "name": "read", "parameters": {}}, {"type": "web_search"}],
        "tool_choice": {
            "type": "allowed_tools",
            "mode": "auto",
            "tools": [{"type": "web_search"}, {"type": "function", "name": "read"}],
        },
        "instructions": "a",
        "reasoning": {"effort": "low"},
        "previous_response_id": None,
    },
    "messages": {
        "messages": [
            user([{"type": "image", "source": {"type": "base64", "media_type": "a", "data": "b"}}]),
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "a", "signature": "b"},
                    {"type": "tool_use", "id": "a", "name": "read", "input": {}},
                ],
            },
            user(
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": "a",
                        "content": [{"type": "text", "text": "b"}],
                        **MARK,
                    }
                ]
            ),
        ],
        "system": [{"type": "text", "text": "a", **MARK}],
        "tools": [{"name": "read", "input_schema": {}}, {"type": "web_search_1", "name": "web_search"}],
        "context_management": {"edits": [{"type": "clear_thinking_1"}]},
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "output_config": {"effort": "low"},
    },
    "embeddings": {"input": ["a", [1, 2]]},
}
TYPES = ["tool_reference", "tool_addition", "item_reference", "document", "input_audio", "thinking", "error"]
ODD = [None, True, 0, -1, 1.5, 2**63, 1e300, "", "é\n", [], [[]], [None], [{}], {}, {"type": []}, *TYPES]
REJECTIONS = [
    error("Invalid `signature` in `thinking` block"),
    error("Expected `thinking` or `redacted_thinking`"),
    error("adaptive thinking is not supported"),
    error("effort is not supported"),
    error("max_tokens: 100 > 64"),
]


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def followed(request):
    if exchange := last_exchange(request):
        list(agents.todo_changes(exchange))
    if (place := additions.last_place(request)) is None:
        return request
    assert additions.anchor(request, place)
    return additions.with_additions(
        request, [additions.Addition(place, "Hi", each) for each in (False, True)]
    )


def mutated(rng, document):
    holder = orjson.loads(orjson.dumps([document]))
    for _ in range(rng.randint(1, 3)):
        places = list(slots(holder))
        (parent, key), (donor, donated) = rng.choice(places), rng.choice(places)
        if isinstance(parent, dict) and rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = orjson.loads(
                orjson.dumps(rng.choice(ODD) if rng.random() < 0.8 else donor[donated])
            )
    return orjson.dumps(holder[0])


@pytest.mark.parametrize("wire", BODIES)
def test_a_mutated_request_is_sent_or_refused(wire):
    rng, encoded = random.Random(wire), 0
    rungs = [
        target(NATIVE[wire], context_window=200_000),
        target("ollama", served=32_000),
        target("openrouter"),
    ]
    for _ in range(ROUNDS):
        with contextlib.suppress(BadRequest, Unfit):
            request = read_request(
                PROTOCOLS[wire], mutated(rng, BODIES[wire] | {"model": "a", "stream": True})
            )
            if request.protocol.generates:
                request = followed(request)
            assert len(request.transcript(60).encode()) <= 60
            prepared = prepare(request, rng.choice(rungs), {}, Hints(), 1000, 10**12, NOW)
            prepared = prepared.repaired(400, rng.choice(REJECTIONS), 100) or prepared
            prepared.encode_count()
            assert orjson.loads(prepared.encode(100))["model"] == "big"
            assert prepared.input_bound > 0
            encoded += 1
    assert encoded > ROUNDS / 10


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("wire", "kind"), [*NATIVE.items(), ("messages", "vllm"), ("responses", "vllm")])
def test_a_mutated_answer_is_finished_or_failed(sim, wire, kind, stream):
    sim.model("big", reply=lambda _: Reply("Hi", [ToolCall("read")]), cached_tokens=1, signs_thinking=True)
    rng, prepared = random.Random(wire), call(wire, target(kind, url=sim.url), stream=stream)
    answer = post(prepared).content
    events = list(sse.payloads(answer))
    for _ in range(ROUNDS // 3):
        reader = prepared.reader()
        if events:
            for data in events:
                changed = (
                    mutated(rng, orjson.loads(data)) if data != b"[DONE]" and rng.random() < 0.2 else data
                )
                reader.feed(b"data: %b\n\n" % changed)
            reader.close()
        else:
            PROTOCOLS[wire].text(reader.whole(mutated(rng, orjson.loads(answer))))
        prepared.remember(reader)
        assert reader.finished == (reader.failure is None)
        assert reader.usage is None or prepared.cost(reader.usage) >= 0


def test_a_mutated_rejection_is_judged():
    rng, prepared = random.Random(1), call("messages", target("vllm"))
    details = {"details": [{"retryDelay": "1s"}], "metadata": {"raw": "a"}}
    for _ in range(ROUNDS):
        body = mutated(rng, {"error": {"message": "a", "type": "b", "code": 400, **details}})
        assert classify(
            prepared.target.endpoint, rng.randrange(300, 600), {}, body, NOW
        ).message.isprintable()
        assert prepared.repaired(400, body, 100) is None
        assert orjson.loads(prepared.client_error(400, body))["type"] == "error"
