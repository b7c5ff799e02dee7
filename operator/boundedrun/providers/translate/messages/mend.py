"""Fits a Messages history that other models had a hand in to the rung that it now passes through to."""

from typing import Any

from boundedrun.providers.jsonio.lenient import as_text, objects_in
from boundedrun.providers.translate import seals
from boundedrun.providers.translate.review import Review
from boundedrun.providers.translate.rules import Rules
from boundedrun.providers.translate.shape import Json
from boundedrun.providers.translate.toolbox import fitted
from boundedrun.providers.translate.transcript import as_users_words

_MAX_ID = 256


def mend_history(body: Json, rules: Rules, changed: set[str], review: Review) -> Json:
    used: set[str] = set()
    renamed: dict[str, str] = {}
    messages, rest = review.split(body["messages"], rules, used, changed)
    for message in rest:
        role = message.get("role") if type(message) is dict else None
        if role == "assistant" and type(message.get("content")) is list:
            renamed = {}
            content = _models_blocks(message["content"], rules, used, renamed, changed)
            if content is not None and not content:
                continue
            message = message if content is None else message | {"content": content}
        elif role == "user" and renamed and type(message.get("content")) is list:
            message = message | {
                "content": [_result(each, renamed) for each in objects_in(message["content"])]
            }
        elif role == "system" and rules.leading_system_only:
            changed.add("role.system")
            message = as_users_words(message)
        messages.append(message)
    return body | {"messages": messages} if changed else body


def _models_blocks(
    blocks: list[Any], rules: Rules, used: set[str], renamed: dict[str, str], changed: set[str]
) -> list[Any] | None:
    """None if the rung takes them as they are."""
    kept, differs = [], False
    for block in blocks:
        kind = block.get("type") if type(block) is dict else None
        if kind in ("thinking", "redacted_thinking"):
            signature = block.get("signature") or block.get("data")
            if seals.is_seal(signature) or (rules.is_claude and not signature):
                changed.add("messages.reasoning")
                differs = True
                continue
        elif kind == "text" and rules.is_claude and not as_text(block.get("text")).strip():
            changed.add("messages.blank")
            differs = True
            continue
        elif kind == "tool_use" and rules.is_claude:
            # Other servers of this protocol repeat their ids on each turn, or put dots and colons in them.
            given = as_text(block.get("id"))
            call_id = fitted(f"{given}_{len(used)}" if given in used else given, _MAX_ID)
            used.update((given, call_id))
            if call_id != given:
                changed.add("messages.tool_use.id")
                renamed[given], block, differs = call_id, block | {"id": call_id}, True
        kept.append(block)
    return kept if differs else None


def _result(block: Json, renamed: dict[str, str]) -> Json:
    call_id = renamed.get(as_text(block.get("tool_use_id")))
    return block | {"tool_use_id": call_id} if call_id else block
