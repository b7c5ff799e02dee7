"""Requests in each protocol, shaped like a coding agent's."""

import base64
import itertools
import random
from collections.abc import Iterator
from functools import cache

import orjson

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
"""The protocols that the peers speak too. Gemini's paths name the model."""
CAP = 1000
TURNS = 16
MARK = "@SERIAL@"
_CODE = 'def load(path):\n    """File → "rows"."""\n    return path.read_text().split("\\n")\n\n'
_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_serials = itertools.count()


def conversation(protocol: str, size: int) -> dict:
    """About so many bytes: a prompt, and past 1 kB ten tools and their results of 2 kB each."""
    if size <= 1000:
        return _request(protocol, [_user(MARK + _CODE * 9)])
    turns = (tool_turn(protocol, n, _CODE * 22) for n in range((size - 6000) // 2280))
    history = [_user(f"{MARK} Fix the tests."), *itertools.chain(*turns), *tool_turn(protocol, -1, MARK)]
    return _request(protocol, history, tools=[_tool(protocol, n) for n in range(10)])


def turns(protocol: str, size: int, first_turn: int) -> Iterator[dict]:
    """An agent's requests, of about this size on average. Each is the one before and a tool's result.

    A conversation ends after `TURNS` requests, and one that shares nothing with it begins. The history is
    written already, so that making a request costs the client little.
    """
    tools = [_tool(protocol, n) for n in range(10)]
    opening = (size - 6000) // 2280 - TURNS // 2
    past = orjson.Fragment(_history(protocol, opening))
    while True:
        history = [_user(f"{next(_serials):010} Fix the tests."), past]
        for turn in range(TURNS):
            history += tool_turn(protocol, opening + turn, _fresh_word() + _CODE * 22)
            if turn >= first_turn:
                yield _request(protocol, [*history[:-1], _cache_marked(protocol, history[-1])], tools=tools)
        first_turn = 0


def _fresh_word() -> str:
    return f"{next(_serials):010}".translate(_LETTERS)


@cache
def _history(protocol: str, count: int) -> bytes:
    return orjson.dumps([item for n in range(count) for item in tool_turn(protocol, n, _CODE * 22)])[1:-1]


def _cache_marked(protocol: str, message: dict) -> dict:
    """Claude's agents mark their last message, and so change it again in their next request."""
    if protocol != "messages":
        return message
    return message | {"content": [message["content"][0] | {"cache_control": {"type": "ephemeral"}}]}


def small_messages(protocol: str, count: int) -> dict:
    history = [{"role": ("user", "assistant")[n % 2], "content": f"line {n}"} for n in range(count)]
    return _request(protocol, [_user(MARK), *history, _user(MARK)])


def tool_schemas(protocol: str, count: int) -> dict:
    return _request(protocol, [_user(MARK)], tools=[_tool(protocol, n, fields=30) for n in range(count)])


def images(protocol: str, count: int) -> dict:
    """Each is 100 kB of noise."""
    data = base64.b64encode(random.Random(0).randbytes(75_000)).decode()
    url = f"data:image/png;base64,{data}"
    image = {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
    }[protocol]
    return _request(protocol, [_user(MARK), _user([image] * count)])


def numbered(request: dict) -> Iterator[bytes]:
    """No two are alike at either end, so no cache, spin guard or memory of a prefix has a say."""
    parts = orjson.dumps(request).split(MARK.encode())
    return ((b"%010d" % serial).join(parts) for serial in _serials)


def addressed(protocol: str, model: str, stream: bool, request: dict) -> tuple[str, dict]:
    """The path and the body that send this request to this model."""
    if protocol == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{model}:{verb}", request
    return PATHS[protocol], {"model": model, "stream": stream} | request


def _request(protocol: str, history: list[dict], **more) -> dict:
    if protocol == "gemini":
        contents = [
            {"role": "user", "parts": [{"text": item["content"]}]} if "content" in item else item
            for item in history
        ]
        tools = {"tools": [{"functionDeclarations": more["tools"]}]} if more else {}
        return {"contents": contents, "generationConfig": {"maxOutputTokens": CAP}, **tools}
    if protocol == "responses":
        return {"input": history, "max_output_tokens": CAP, **more}
    return {"messages": history, "max_tokens": CAP, **more}


def _user(content: object) -> dict:
    return {"role": "user", "content": content}


def tool_turn(protocol: str, n: int, result: str) -> list[dict]:
    call, given = f"call_{n}", {"field_0": f"src/module_{n}.py"}
    function = {"name": "tool_0", "arguments": orjson.dumps(given).decode()}
    named = {"id": call, "name": "tool_0"}
    return {
        "chat": [
            {"role": "assistant", "tool_calls": [{"id": call, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call, "content": result},
        ],
        "responses": [
            {"type": "function_call", "call_id": call, **function},
            {"type": "function_call_output", "call_id": call, "output": result},
        ],
        "messages": [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": call, "name": "tool_0", "input": given}],
            },
            _user([{"type": "tool_result", "tool_use_id": call, "content": result}]),
        ],
        "gemini": [
            {"role": "model", "parts": [{"functionCall": named | {"args": given}}]},
            {"role": "user", "parts": [{"functionResponse": named | {"response": {"output": result}}}]},
        ],
    }[protocol]


def _tool(protocol: str, n: int, fields: int = 5) -> dict:
    field = {"type": "string", "description": "A path inside the workspace."}
    schema = {"type": "object", "properties": {f"field_{k}": field for k in range(fields)}}
    named = {"name": f"tool_{n}", "description": "Reads a file, and gives its lines with their numbers."}
    return {
        "chat": {"type": "function", "function": named | {"parameters": schema}},
        "responses": {"type": "function", **named, "parameters": schema},
        "messages": named | {"input_schema": schema},
        "gemini": named | {"parametersJsonSchema": schema},
    }[protocol]
