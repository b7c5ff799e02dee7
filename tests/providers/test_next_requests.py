"""A request that goes on from an earlier one is read sooner, and must come out exactly the same."""

import json
import random

import orjson
import pytest

from boundedrun.providers.beginning import match
from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.providers.request import BadRequest, read_next_request

PAD = 'print("→")\n' * 400
IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
STYLES = {
    "compact": orjson.dumps,
    "spaced": lambda body: json.dumps(body).encode(),
    "indented": lambda body: json.dumps(body, indent=2, ensure_ascii=False).encode(),
}


def item(wire, n):
    role, text = ("user", "assistant")[n % 2], f"{n} {PAD}"
    if wire == "gemini":
        file = [{"fileData": {"fileUri": f"gs://bucket/{n}"}}] if n % 3 == 0 else []
        return {"role": role.replace("assistant", "model"), "parts": [{"text": text}, *file]}
    media = [IMAGE, {"type": "document", "source": {"url": f"gs://bucket/{n}"}}] if n % 3 == 0 else []
    return {"role": role, "content": [{"type": "text", "text": text, "weight": n / 8}, *media]}


def request(wire, length, **fields):
    tool = {"name": "f", "description": PAD} | ({"type": "function"} if wire == "responses" else {})
    tools = [{"functionDeclarations": [tool]} if wire == "gemini" else tool]
    items = [item(wire, n) for n in range(length)]
    return {"model": "worker", PROTOCOLS[wire].conversation: items, "tools": tools} | fields


def seen(wire, raw, known):
    """All that the gateway goes by, and the beginning that it would keep."""
    try:
        read, head = read_next_request(PROTOCOLS[wire], raw, None, match(PROTOCOLS[wire], raw, known)[0])
    except BadRequest as error:
        return str(error), None
    payload = read.payload
    facts = (read.role, read.cap, read.removed, read.digest, payload.size, repr(payload.survey))
    return (*facts, payload.encode(payload.settings), orjson.dumps(payload.items)), head


@pytest.fixture
def afresh(monkeypatch):
    def read(wire, raw):
        with monkeypatch.context() as patch:
            patch.setattr("boundedrun.providers.beginning.read", lambda *_: None)
            return seen(wire, raw, [])[0]

    return read


def beginning_of(wire, raw):
    return seen(wire, raw, [])[1].beginning


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("wire", ["chat", "responses", "messages", "gemini"])
def test_a_growing_conversation_is_parsed_once(wire, style, afresh):
    known, field = [], PROTOCOLS[wire].conversation
    for length in range(5, 16, 2):
        body = request(wire, length)
        body[field][-1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
        raw = STYLES[style](body)
        facts, head = seen(wire, raw, known)
        assert facts == afresh(wire, raw)
        for earlier in known:
            assert head.values[field][0] is earlier.prefixes[field].items[0]
            assert head.values["tools"][0] is earlier.prefixes["tools"].items[0]
        known = [head.beginning]


def test_a_released_request_keeps_nothing_of_its_conversation():
    read, head = read_next_request(PROTOCOLS["chat"], orjson.dumps(request("chat", 8)), None, None)
    assert read.payload.review is head.beginning.review
    read.release()
    assert not (read.payload.review or read.payload.items or read.payload.body)


def test_known_text_counts_only_where_it_is_the_conversation(afresh):
    raw = orjson.dumps(request("chat", 8))
    known = beginning_of("chat", raw)
    text, other = known.prefixes["messages"].text, orjson.dumps([{"role": "user", "content": [IMAGE]}])
    for body in (
        b'{"model":"a","metadata":{"messages":[%b]},"messages":%b}' % (text, other),
        b'{"model":"a","messages":[%b],"messages":%b}' % (text, other),
        b'{"model":"a","messages":[%b],"m\\u0065ssages":%b}' % (text, other),
        b'{"model":"a","x\\"messages":[%b],"messages":%b}' % (text, other),
        b'{"model":"a","messages":%b,"tools":[{"messages":[%b]}]}' % (other, text),
        b'{"model":"a","messages":[%b%b]}' % (text, other),
        b'[{"model":"a","messages":[%b]}]' % text,
    ):
        assert seen("chat", body, [known])[0] == afresh("chat", body)


@pytest.mark.parametrize(
    "value", [b"1" * 30, b"0.1234567890123456789012", b"1e999", b"1e-999", b'"\\ud83d"', b"NaN", b'"\xff"']
)
@pytest.mark.parametrize("place", [b'"weight":0.125', b'"weight":0.875', b'"max_tokens":9', b'"seed":9'])
def test_awkward_values_are_read_as_ever(value, place, afresh):
    raw = orjson.dumps(request("chat", 8, max_tokens=9, seed=9))
    assert place in raw
    raw = raw.replace(place, place.partition(b":")[0] + b":" + value)
    facts, head = seen("chat", raw, [])
    assert facts == afresh("chat", raw) == seen("chat", raw, [head.beginning] if head else [])[0]


@pytest.mark.parametrize("depth", [250, 254, 255, 2000])
def test_deep_nesting_is_refused_as_ever(depth, afresh):
    raw = orjson.dumps(request("chat", 8)).replace(b"0.125", b"[" * depth + b"]" * depth)
    assert seen("chat", raw, [])[0] == afresh("chat", raw)


def test_taking_a_hosted_tool_out_of_an_item_leaves_the_shared_item_alone(afresh):
    body, known = request("responses", 8), []
    tools = [{"type": "function", "name": "g", "defer_loading": True}, {"type": "web_search"}]
    body["input"].insert(1, {"type": "additional_tools", "tools": tools})
    for more in ([{"type": "tool_search"}], [], []):
        raw = orjson.dumps(body | {"tools": [{"type": "function", "name": "f"}, *more]})
        facts, head = seen("responses", raw, known)
        assert facts == afresh("responses", raw) and b"web_search" not in facts[-2]
        known = [head.beginning]


@pytest.mark.parametrize("wire", ["chat", "gemini"])
def test_damaged_requests_are_read_as_ever(wire, afresh):
    rng = random.Random(wire)
    known = [beginning_of(wire, orjson.dumps(request(wire, 6)))]
    raw = orjson.dumps(request(wire, 9))
    marks = [at for at, byte in enumerate(raw) if byte in b"[]{},:"]
    pieces = [b"", b" ", b",", b"]", b"[", b'"', b"\\", b"1,", b'],"tools":[', b'],"messages":[', b"],["]
    for _ in range(150):
        at = rng.choice(marks) + rng.randrange(2)
        damaged = raw[:at] + rng.choice(pieces) + raw[at + rng.randrange(2) :]
        facts, head = seen(wire, damaged, known)
        assert facts == afresh(wire, damaged)
        known = [known[0], head.beginning] if head and head.beginning else known
