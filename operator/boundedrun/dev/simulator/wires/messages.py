"""Anthropic Messages."""

from collections.abc import Iterator
from dataclasses import replace

from boundedrun.dev.simulator import signatures
from boundedrun.dev.simulator.answer import THOUGHT, Answer, parsed
from boundedrun.dev.simulator.bill import Usage
from boundedrun.dev.simulator.errors import Json, Rejection
from boundedrun.dev.simulator.knobs import Model
from boundedrun.dev.simulator.prompt import Prompt, check_tool_pairs, text_of, whole_number
from boundedrun.dev.simulator.wires.wire import SSE, named

STREAM_TYPE = SSE
TOOL_ARGUMENTS = b'"type":"input_json_delta"'


def read(request: Json, model: Model) -> Prompt:
    messages, tools = request["messages"], request.get("tools") or []
    cap = whole_number(request, "max_tokens", 0)
    if thinking := request.get("thinking"):
        # Interleaved, the budget is for all the answers of a tool loop together, so it may exceed one's cap.
        is_asked = tools and "interleaved-thinking-2025-05-14" in request.get("anthropic_beta", ())
        check_thinking(thinking, None if is_asked and model.interleaves_thinking else cap, model)
    if model.signs_thinking or model.rules == "anthropic":
        _check_signatures(messages, model)
    results = _blocks(messages, "tool_result")
    check_tool_pairs(
        (call["id"] for call in _blocks(messages, "tool_use")), (result["tool_use_id"] for result in results)
    )
    said = (text_of(message["content"]) for message in reversed(messages) if message["role"] == "user")
    return Prompt(
        [request.get("system"), *messages],
        tools,
        model=model,
        cap=cap,
        user_text=next(filter(None, said), ""),
        tools=[tool.get("name") or tool["type"] for tool in tools],
        tool_results=[text_of(result.get("content")) for result in results],
        thinks=thinks(thinking, model),
    )


def thinks(thinking: Json | None, model: Model) -> bool:
    is_asked = thinking is not None and thinking["type"] != "disabled"
    return model.signs_thinking or (model.rules == "anthropic" and is_asked)


def too_long(tokens: int, window: int) -> Rejection:
    return Rejection(f"prompt is too long: {tokens} tokens > {window} maximum")


def whole(request: Json, answer: Answer) -> Json:
    content: list[Json] = []
    if answer.signature:
        content.append({"type": "thinking", "thinking": THOUGHT, "signature": answer.signature})
    if answer.text:
        content.append({"type": "text", "text": answer.text})
    content += [_tool_use(key, call.name, parsed(call.arguments)) for key, call in answer.calls.items()]
    return {**_head(answer), "content": content, "stop_reason": stop_reason(answer), **_usage(answer.usage)}


def events(request: Json, answer: Answer) -> Iterator[bytes]:
    return map(named, steps(answer))


def steps(answer: Answer) -> Iterator[Json]:
    # As at Anthropic, the first count of output is a placeholder, and the last one repeats the input.
    first = answer.usage and replace(answer.usage, output=min(answer.usage.output, 1), reasoning=0)
    opening = {**_head(answer), "content": [], "stop_reason": None, **_usage(first)}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(_streamed_blocks(answer)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": stop_reason(answer), "stop_sequence": None}
    closing = _usage(answer.usage)
    closing.get("usage", {}).pop("cache_creation", None)  # only the first event splits writes by lifetime
    yield {"type": "message_delta", "delta": stop, **closing}
    yield {"type": "message_stop"}


def error_event(error: Rejection) -> bytes:
    return named(error.body("anthropic"))


def _blocks(messages: list[Json], kind: str) -> list[Json]:
    contents = (message["content"] for message in messages if not isinstance(message["content"], str))
    return [block for content in contents for block in content if block["type"] == kind]


def check_thinking(thinking: Json, cap: int | None, model: Model) -> None:
    kind = thinking["type"]
    if kind not in model.thinking_types:
        if kind == "adaptive":
            raise Rejection("adaptive thinking is not supported on this model")
        raise Rejection(f'"thinking.type.{kind}" is not supported for this model.')
    if kind == "enabled" and thinking["budget_tokens"] < 1024:
        raise Rejection("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
    if kind == "enabled" and cap is not None and cap <= thinking["budget_tokens"]:
        raise Rejection("`max_tokens` must be greater than `thinking.budget_tokens`.")


def _check_signatures(messages: list[Json], model: Model) -> None:
    for index, message in enumerate(messages):
        if not all(
            signatures.is_from(model, block.get("signature")) for block in _blocks([message], "thinking")
        ):
            raise Rejection(f"messages.{index}.content.0: Invalid `signature` in `thinking` block")


def _streamed_blocks(answer: Answer) -> Iterator[tuple[Json, list[Json]]]:
    if answer.signature:
        thought = {"type": "thinking_delta", "thinking": THOUGHT}
        signed = {"type": "signature_delta", "signature": answer.signature}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [thought, signed]
    if answer.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in answer.pieces(answer.text)]
        yield {"type": "text", "text": ""}, deltas
    for key, call in answer.calls.items():
        deltas = [
            {"type": "input_json_delta", "partial_json": piece} for piece in answer.pieces(call.arguments)
        ]
        yield _tool_use(key, call.name, {}), deltas


def _head(answer: Answer) -> Json:
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": answer.model.name,
        "stop_sequence": None,
    }


def _tool_use(key: str, name: str, arguments: object) -> Json:
    return {"type": "tool_use", "id": key.replace("call_", "toolu_"), "name": name, "input": arguments}


def stop_reason(answer: Answer) -> str:
    if answer.capped:
        return "max_tokens"
    return "tool_use" if answer.calls else "end_turn"


def _usage(usage: Usage | None) -> Json:
    if usage is None:
        return {}
    counts: Json = {
        "input_tokens": usage.uncached,
        "cache_read_input_tokens": usage.cached,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
        "output_tokens_details": {"thinking_tokens": usage.reasoning},
    }
    if usage.cache_write:
        counts["cache_creation"] = {
            "ephemeral_5m_input_tokens": usage.cache_write - usage.cache_write_1h,
            "ephemeral_1h_input_tokens": usage.cache_write_1h,
        }
    return {"usage": counts}
