"""A message is `{role, text, calls}`. An answer and its echo in the next request give equal messages."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import orjson

from boundedrun.providers.jsonio.lenient import Json, as_object, as_text, objects_in, parsed, plain
from boundedrun.providers.request import Request

LONGEST_TEXT = 2**20
_ROLES = {"developer": "system", "model": "assistant", "function": "tool"}
_SYSTEM_FIELDS = ("system", "instructions", "systemInstruction")
_BY_THE_MODEL = ("assistant", "reasoning")
_CUT = "[{:,} more characters are not kept]"


def of_request(request: Request) -> tuple[list[list[object]], list[Json]]:
    """The items up to the model's last turn, as they are, and the messages that follow it.

    The items of one turn of the model are in one list, and every other item is in a list of its own.
    """
    body, items = request.payload.body, request.payload.items
    standing: list[object] = [
        {"role": "system", "content": body[key]} for key in _SYSTEM_FIELDS if body.get(key)
    ]
    if body.get("tools"):
        standing.append({"role": "tools", "content": body["tools"]})
    latest: list[list[Json]] = []
    for item in reversed(items):
        said = of_item(item)
        if any(each["role"] in (*_BY_THE_MODEL, "system") for each in said):
            break
        latest.append(said)
    turns: list[list[object]] = []
    for is_models, group in groupby(standing + items[: len(items) - len(latest)], _is_models):
        alike = list(group)
        turns += [alike] if is_models else [[item] for item in alike]
    return turns, [each for said in reversed(latest) for each in said]


def of_item(item: object) -> list[Json]:
    """One entry of a conversation. It gives several messages if it holds reasoning or results too."""
    if not isinstance(item, dict):
        return [_message("user", _text(item))]
    role = as_text(item.get("role")) or "user"
    if role == "tools":
        return [_message(role, _dumped(item.get("content")))]
    content = item.get("content", item.get("parts"))
    if "role" not in item and "type" in item:  # In Responses, calls and results are items of their own.
        role, content = "assistant", [item]
    role, texts, calls, asides = _ROLES.get(role, plain(role)), [], [], []
    if thought := as_text(item.get("reasoning_content") or item.get("reasoning")):
        asides.append(_message("reasoning", thought))
    for part in [*(content if isinstance(content, list) else [content]), *objects_in(item.get("tool_calls"))]:
        if call := _call(as_object(part)):
            calls.append(call)
        elif aside := _aside(as_object(part)):
            asides.append(aside)
        else:
            texts.append(_text(part))
    between = "" if role == "assistant" else "\n"  # A stream does not show where the model's parts meet.
    own = _message(role, between.join(filter(None, [*texts, as_text(item.get("refusal"))])), calls)
    return [each for each in (*asides, own) if each["text"] or each["calls"] or each["role"] == "tool"]


def of_items(items: Iterable[object]) -> list[Json]:
    """A turn of the model is one message, in however many items its protocol or its client has it."""
    said: list[Json] = []
    for role, group in groupby((each for item in items for each in of_item(item)), itemgetter("role")):
        pieces = list(group)
        if role in _BY_THE_MODEL:
            calls = [call for piece in pieces for call in piece["calls"]]
            pieces = [_message(role, "".join(piece["text"] for piece in pieces), calls)]
        said += pieces
    return said


def fit(said: list[Json], room: int) -> None:
    """Cuts texts and arguments to `room` characters in all. The first messages are served first."""
    for message in said:
        for holder, key in [(message, "text"), *((call, "arguments") for call in message["calls"])]:
            text, limit = holder[key], max(min(room, LONGEST_TEXT), 0)
            if len(text) > limit:
                holder[key] = text[:limit] + _CUT.format(len(text) - limit)
            room -= min(len(text), limit)


def _is_models(item: object) -> bool:
    fields = as_object(item)
    return fields.get("role") in ("assistant", "model") or (
        "type" in fields and not fields.keys() & {"role", "output"}
    )


def _message(role: str, text: str, calls: list[Json] | None = None) -> Json:
    return {"role": role, "text": text, "calls": calls or []}


def _call(part: Json) -> Json | None:
    inner = as_object(part.get("function") or part.get("custom") or part.get("functionCall"))
    kind = as_text(part.get("type"))
    if not inner and not kind.endswith(("tool_use", "_call")):
        return None
    call = inner or part
    arguments: object = next(
        (call[key] for key in ("arguments", "input", "args", "action") if key in call), {}
    )
    # Clients write the same arguments out again with other spacing.
    value = (parsed(arguments) or arguments) if isinstance(arguments, str) else arguments
    return {"name": as_text(call.get("name"))[:256] or plain(kind), "arguments": _dumped(value)}


def _aside(part: Json) -> Json | None:
    kind = as_text(part.get("type"))
    if kind.endswith(("tool_result", "_output")):
        return _message("tool", _text(part.get("content", part.get("output"))))
    if part.get("functionResponse"):
        return _message("tool", _dumped(as_object(part["functionResponse"]).get("response")))
    if kind == "item_reference":  # It stands for a part of an earlier answer.
        return _message("assistant", "")
    if kind in ("thinking", "redacted_thinking", "reasoning") or part.get("thought"):
        words = part.get("thinking") or part.get("summary") or part.get("content") or part.get("text")
        return _message("reasoning", _text(words))
    return None


def _text(node: object) -> str:
    return "\n".join(_pieces(node))


def _pieces(node: object) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from _pieces(each)
    elif isinstance(node, dict):
        if key := next((key for key in ("text", "refusal", "parts") if node.get(key) is not None), None):
            yield from _pieces(node[key])
        elif kind := node.get("type") or next(
            (key for key in node if node[key] and key != "thoughtSignature"), None
        ):
            yield f"[{plain(kind)}]"  # An image, a sound or a file is named, and not kept.
    elif node is not None:
        yield str(node)


def _dumped(value: object) -> str:
    try:
        return value if isinstance(value, str) else orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return "[nested too deeply to show]"
