"""Adds text of the gateway's to a conversation, at a place that can be found again on each later turn.

The agent never sees that text, so it cannot send it back. But a provider caches a prompt by its prefix, and
Claude refuses thinking whose prefix has changed. So whatever was added once is added again, in the same way.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
import xxhash

from boundedrun.providers.conversation.exchanges import ASIDES, is_models
from boundedrun.providers.jsonio.lenient import Json, as_object, as_text, objects_in
from boundedrun.providers.payload import Payload
from boundedrun.providers.request import Request, words_in


class Addition(NamedTuple):
    after: int
    """The index of the item that it follows."""
    text: str
    is_users: bool
    """A user's message begins a new turn, on which some models forget their reasoning. A result does not."""


def last_place(request: Request) -> int | None:
    """The item after which text can be added now. None if the model is to go on with words of its own."""
    items = request.payload.items
    for index in reversed(range(len(items))):
        item = items[index]
        if as_object(item).get("role") not in ASIDES:
            is_readable = isinstance(item, dict) or (item is request.payload.body.get("input") and item)
            return index if is_readable and not is_models(item) else None
    return None


def anchor(request: Request, index: int) -> str | None:
    """A hash by which an item is known later, when its cache mark has moved or its result has been cut."""
    items = request.payload.items
    if index >= len(items):
        return None
    known_by = _result_ids(as_object(items[index])) or list(words_in(items[max(index - 1, 0) : index + 1]))
    return xxhash.xxh3_64_hexdigest(
        orjson.dumps([request.protocol.continues(request.payload.body), known_by])
    )


def with_additions(request: Request, additions: Iterable[Addition]) -> Request:
    """A copy of the request, to be bounded and sent in its place. The request itself is not changed."""
    protocol, add = request.protocol, _ADDERS[request.protocol.name]
    items, places = list(request.payload.items), dict[int, list[Json]]()
    digest = xxhash.xxh3_128(b"%x" % request.digest)
    for addition in additions:
        item = items[addition.after]
        item = item if isinstance(item, dict) else {"role": "user", "content": item}
        place = places.setdefault(addition.after, [item])
        place[-1:] = add(place[-1], addition)
        digest.update(orjson.dumps(tuple(addition)))
    for index in sorted(places, reverse=True):
        items[index : index + 1] = places[index]
    payload = Payload(protocol, request.payload.body | {protocol.conversation: items})
    return replace(request, payload=payload, digest=digest.intdigest(), copy_of=request)


def _result_ids(item: Json) -> list[str]:
    ids = [item.get("tool_call_id"), item.get("call_id")]
    ids += [block.get("tool_use_id") for block in objects_in(item.get("content"))]
    ids += [as_object(part.get("functionResponse")).get("id") for part in objects_in(item.get("parts"))]
    return list(filter(None, map(as_text, ids)))


def _joined(content: object, text: str, kind: str) -> str | list[Any]:
    """Agents send text as a list while it has their cache mark, and as a string later. Both must match."""
    if not isinstance(content, list):
        return f"{as_text(content)}\n\n{text}"
    last = as_object(content[-1]) if content else {}
    if last.get("type") == kind:
        return [*content[:-1], last | {"text": _joined(last.get("text"), text, kind)}]
    return [*content, {"type": kind, "text": text}]


def _is_text(content: object) -> bool:
    return isinstance(content, str | list)


def _to_chat(item: Json, addition: Addition) -> list[Json]:
    if _is_text(item.get("content")) and (item.get("role") == "user" or not addition.is_users):
        return [item | {"content": _joined(item["content"], addition.text, "text")}]
    return [item, {"role": "user", "content": addition.text}]


def _to_responses(item: Json, addition: Addition) -> list[Json]:
    is_result = item.get("type") in ("function_call_output", "custom_tool_call_output")
    field = (
        "content" if item.get("role") == "user" else "output" if is_result and not addition.is_users else ""
    )
    if field and _is_text(item.get(field)):
        return [item | {field: _joined(item[field], addition.text, "input_text")}]
    return [item, {"type": "message", "role": "user", "content": addition.text}]


def _to_messages(item: Json, addition: Addition) -> list[Json]:
    content = item.get("content")
    blocks = (
        [{"type": "text", "text": content}] if content and isinstance(content, str) else objects_in(content)
    )
    last = blocks[-1] if blocks else {}
    # A result that loads tools or gives search results may hold nothing else.
    takes_text = all(each.get("type") in ("text", "image") for each in objects_in(last.get("content")))
    if last.get("type") == "tool_result" and takes_text and not addition.is_users:
        result = last | {"content": _joined(last.get("content"), addition.text, "text")}
        return [item | {"content": [*blocks[:-1], result]}]
    return [item | {"content": [*blocks, {"type": "text", "text": addition.text}]}]


def _to_gemini(item: Json, addition: Addition) -> list[Json]:
    parts = objects_in(item.get("parts"))
    if not any("functionResponse" in part for part in parts):
        return [item | {"parts": [*parts, {"text": addition.text}]}]
    if addition.is_users or "functionResponse" not in parts[-1]:
        return [item, {"role": "user", "parts": [{"text": addition.text}]}]
    result = parts[-1]["functionResponse"]
    response = as_object(result.get("response"))
    field = "output" if isinstance(response.get("output"), str) else "boundedrun"
    result = result | {"response": response | {field: _joined(response.get(field), addition.text, "text")}}
    return [item | {"parts": [*parts[:-1], parts[-1] | {"functionResponse": result}]}]


_ADDERS: dict[str, Callable[[Json, Addition], list[Json]]] = {
    "chat": _to_chat,
    "responses": _to_responses,
    "messages": _to_messages,
    "gemini": _to_gemini,
}
