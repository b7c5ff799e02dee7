"""One answer in each protocol, whole and as events."""

import base64

import orjson

from boundedrun.dev.simulator.wires import eventstream

WORDS = 100


def _event(data: dict, named: bool = True) -> bytes:
    name = b"event: %s\n" % data["type"].encode() if named else b""
    return b"%sdata: %s\n\n" % (name, orjson.dumps(data))


def _chat(model: str, read: int, written: int) -> tuple[dict, list[bytes]]:
    head = {"id": "chatcmpl-0123456789abcdef", "created": 1700000000, "model": model}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def chunk(delta: dict, finish: str | None = None, **more) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return _event(head | {"object": "chat.completion.chunk", "choices": choices} | more, named=False)

    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": "word " * written},
        "finish_reason": "stop",
    }
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, [
        chunk({"role": "assistant", "content": ""}),
        chunk({"content": "word "}),
        chunk({}, "stop") + chunk({}, choices=[], usage=usage) + b"data: [DONE]\n\n",
    ]


def _responses(model: str, read: int, written: int) -> tuple[dict, list[bytes]]:
    part = {"type": "output_text", "text": "word " * written, "annotations": []}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
    usage = {
        "input_tokens": read,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": read + written,
    }
    whole = {"id": "resp_0123456789abcdef", "object": "response", "created_at": 1700000000, "model": model}
    whole |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole |= {"status": "completed", "output": [item], "usage": usage}
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}

    def event(kind: str, **fields) -> bytes:
        return _event({"type": f"response.{kind}", "sequence_number": 0, **fields})

    return whole, [
        event("created", response=begun)
        + event("output_item.added", output_index=0, item=item | {"status": "in_progress", "content": []})
        + event("content_part.added", **place, part=part | {"text": ""}),
        event("output_text.delta", **place, delta="word ", logprobs=[]),
        event("output_text.done", **place, text="word " * written, logprobs=[])
        + event("content_part.done", **place, part=part)
        + event("output_item.done", output_index=0, item=item)
        + event("completed", response=whole),
    ]


def _messages(model: str, read: int, written: int) -> tuple[dict, list[bytes]]:
    head = {"id": "msg_0123456789abcdef", "type": "message", "role": "assistant", "model": model}
    stop = {"stop_reason": "end_turn", "stop_sequence": None}
    begun = head | {"content": [], "stop_reason": None, "usage": {"input_tokens": read, "output_tokens": 1}}
    usage = {"input_tokens": read, "output_tokens": written}
    return head | stop | {"content": [{"type": "text", "text": "word " * written}], "usage": usage}, [
        _event({"type": "message_start", "message": begun})
        + _event({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        _event({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word "}}),
        _event({"type": "content_block_stop", "index": 0})
        + _event({"type": "message_delta", "delta": stop, "usage": {"output_tokens": written}})
        + _event({"type": "message_stop"}),
    ]


def _gemini(model: str, read: int, written: int) -> tuple[dict, list[bytes]]:
    def answer(text: str, **finish) -> dict:
        usage = {"promptTokenCount": read, "totalTokenCount": read}
        if finish:
            usage |= {"candidatesTokenCount": written, "totalTokenCount": read + written}
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "index": 0, **finish}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model, "responseId": "01"}

    events = (answer(""), answer("word "), answer("", finishReason="STOP"))
    return answer("word " * written, finishReason="STOP"), [_event(each, named=False) for each in events]


def _invoke(model: str, read: int, written: int) -> tuple[dict, list[bytes]]:
    """Claude on Bedrock, which wraps each event of Messages in one of its own."""

    def wrapped(events: bytes) -> bytes:
        payloads = (
            line.removeprefix(b"data: ") for line in events.splitlines() if line.startswith(b"data: ")
        )
        return b"".join(
            eventstream.event("chunk", {"bytes": base64.b64encode(each).decode()}) for each in payloads
        )

    whole, stream = _messages(model, read, written)
    return whole, list(map(wrapped, stream))


def _converse(_model: str, read: int, written: int) -> tuple[dict, list[bytes]]:
    usage = {"usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}}
    message, stop = (
        {"role": "assistant", "content": [{"text": "word " * written}]},
        {"stopReason": "end_turn"},
    )
    event, block = eventstream.event, {"contentBlockIndex": 0}
    return {"output": {"message": message}} | stop | usage, [
        event("messageStart", {"role": "assistant"}),
        event("contentBlockDelta", block | {"delta": {"text": "word "}}),
        event("contentBlockStop", block) + event("messageStop", stop) + event("metadata", usage),
    ]


ANSWERS = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
    "gemini": _gemini,
    "invoke": _invoke,
    "converse": _converse,
}
"""From the model and the tokens in and out: the whole answer, and a stream's opening, word and end."""
