"""Undoes rejections that the ladder caused: the client asked for a role, and could not know the model."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from boundedrun.core.budget.local_ledger import SMALLEST_CAP
from boundedrun.providers.bounds.survey import signature_of
from boundedrun.providers.hints import LearntLimits
from boundedrun.providers.jsonio.lenient import Json, as_count, as_object, as_text, objects_in, without
from boundedrun.providers.payload import Payload
from boundedrun.providers.protocols.messages import remove_edits
from boundedrun.providers.translate.gemini import thinking as gemini_thinking
from boundedrun.providers.translate.gemini.signatures import unsigned
from boundedrun.providers.translate.rules import UNSIGNED, Rules, lessons_in

_LEAST_THINKING = 1024
_MAX_SIGNATURES = 8192
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_ADAPTIVE = "thinking.budget_tokens"
_TURN_WITHOUT_THINKING = "thinking.turn"
_THINKING_BELOW_CAP = "thinking.cap"

_FOREIGN = re.compile(
    r"signature.*thinking|thinking.*signature|redacted_thinking. block|encrypted.content.*(verif|decrypt)"
    r"|invalid_encrypted_content|item.{1,12}rs_|blocks.*cannot be modified"
    r"|(corrupted|invalid) thought.?signature|thought.?signature is not valid"
)
_MISSING_THOUGHT = re.compile(r"expected .?thinking|must start with a thinking block")
_CAP_BELOW_THINKING = re.compile(r"max_tokens.{1,40}greater than.{1,20}budget_tokens")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|n't support|not permitted|not allowed|not available|unrecognized"
    r"|unknown (param|field)|deprecated|does not match any|only supported|cannot both"
)
# Settings that tune an answer without changing what is asked, and the words by which providers name them.
_TUNING = {
    "output_config.effort": "effort|output_config",
    "reasoning_effort": "reasoning.effort|thinking",
    "reasoning_config": "reasoning.config",
    "reasoning.summary": "reasoning.summar",
    "reasoning": "reasoning|thinking",
    "include": "encrypted.content",
    "thinking": "thinking|adaptive",
    "generationConfig.thinkingConfig": "thinking",
    "context_management": "context.management",
    "text.verbosity": "verbosity",
    "verbosity": "verbosity",
    "top_p": r"top_p|\btopp\b",
    "top_k": "top_k",
    "temperature": "temperature",
}
_CAP_NAME = re.compile(r"max_(completion_|output_)?tokens|maxoutputtokens|maximum tokens you requested")
_OUR_FIELDS = re.compile(rb"max_?(completion_?|output_?)?tokens|stream_options", re.IGNORECASE)
_LIMIT = re.compile(
    r"(?:> |at most |model limit of |<= ?|less than or equal to |\[1, ?|maximum (?:value )?(?:of|is) )"
    r"\W?(\d{1,9})"
)
_RANGE = re.compile(r"supported range is from \d+ \(inclusive\) to (\d{1,9}) \(exclusive\)")
_PER_MINUTE = re.compile(r"request too large.*limit:? (\d{1,9}), requested")
_OVERFLOWS = (
    re.compile(r"context limit: (?P<input>\d{1,9}) \+ \d+ > (?P<window>\d{1,9})"),
    re.compile(
        r"context length is (?P<window>\d{1,9}).*?\b(?P<input>\d{1,9}) "
        r"(in the messages|input tokens|of text input)"
    ),
)


def names_our_fields(rejection: bytes) -> bool:
    """Whether a provider complains of a field that we set in every request."""
    return bool(_OUR_FIELDS.search(rejection))


def room_left(text: str, likely_input: int) -> int | None:
    """The largest cap that would fit, if `text` says that input and cap together overflow the context."""
    found = next(filter(None, (pattern.search(text) for pattern in _OVERFLOWS)), None)
    if found is None:
        return None
    window, counted = int(found["window"]), int(found["input"])
    if f"at least {counted} " not in text:
        return window - counted
    # vLLM stops counting at the first token that does not fit, so its figure follows from our own cap.
    return max(window - max(2 * counted, likely_input * 4 // 3), (window - counted) // 4)


def learn(learnt: LearntLimits, text: str, payload: Payload, cap: int, cap_field: str) -> None:
    """Note in `learnt` what the rejection `text` shows about the rung, if anything."""
    learnt.rules |= lessons_in(text)
    if _MISSING_THOUGHT.search(text):
        learnt.repairs.add(_TURN_WITHOUT_THINKING)
    elif _CAP_BELOW_THINKING.search(text):
        learnt.repairs.add(_THINKING_BELOW_CAP)
    elif _FOREIGN.search(text):
        kept = learnt.foreign_signatures if len(learnt.foreign_signatures) < _MAX_SIGNATURES else set()
        learnt.foreign_signatures = kept | set(map(_signature, _reasoning(payload.items)))
    elif per_minute := _PER_MINUTE.search(text):  # Some providers count the whole cap against their limit.
        if SMALLEST_CAP <= int(per_minute[1]) // 4 < cap:
            learnt.output_limit = int(per_minute[1]) // 4
    elif _CAP_NAME.search(text) and (limit := _stated_limit(text)):
        if SMALLEST_CAP <= limit < cap:
            learnt.output_limit = limit
    elif _UNSUPPORTED.search(text) and not text.startswith(("messages.", "tools.")):
        # We never switch to an older name for the cap, which a server might ignore and write on.
        newest_name, *older_names = payload.protocol.cap_fields or ("",)
        if cap_field in older_names and newest_name in text:
            learnt.cap_field = newest_name
        elif as_object(payload.body.get("thinking")).get("type") == "enabled" and "adaptive" in text:
            learnt.repairs.add(_ADAPTIVE)
        elif payload.protocol.tier_field in text:  # We name the tier only to lower a hold.
            learnt.repairs.add(payload.protocol.tier_field)
        else:
            named = (path for path, words in _TUNING.items() if re.search(words, text))
            if path := next((path for path in named if _has(payload.body, path)), None):
                learnt.repairs.add(path)


def _stated_limit(text: str) -> int | None:
    if above := _RANGE.search(text):
        return int(above[1]) - 1
    return int(limit[1]) if (limit := _LIMIT.search(text)) else None


def mended(payload: Payload, learnt: LearntLimits, rules: Rules) -> tuple[Payload, list[str]]:
    """`payload` as this rung takes it, and the names of what changed."""
    has_budget = as_object(payload.body.get("thinking")).get("type") == "enabled"
    if not learnt.repairs and not learnt.foreign_signatures and not has_budget:
        return payload, []
    body, changed = dict(payload.body), []
    foreign = learnt.foreign_signatures
    if foreign and any(_signature(block) in foreign for block in _reasoning(payload.items)):
        body[payload.protocol.conversation] = _without_reasoning(payload.items, foreign)
        changed.append(f"{payload.protocol.conversation}.reasoning")
    must_have_thought = has_budget and rules.is_claude and payload.protocol.turns_open_with_thinking
    if _ADAPTIVE in learnt.repairs and has_budget:
        must_have_thought = False
        body["thinking"] = without(body["thinking"], "budget_tokens") | {"type": "adaptive"}
        changed.append(_ADAPTIVE)
    unwanted = learnt.repairs & _TUNING.keys()
    must_have_thought |= _TURN_WITHOUT_THINKING in learnt.repairs
    if must_have_thought and _lacks_thinking(objects_in(body.get("messages"))):
        unwanted.add("thinking")
    for path in sorted(unwanted):
        if _has(body, path):
            _remove(body, path)
            changed.append(path)
    return (Payload(payload.protocol, body) if changed else payload), changed


def may_think_past_cap(payload: Payload, betas: str, learnt: LearntLimits) -> bool:
    """With interleaved thinking, Anthropic lets the budget exceed the cap, which still bounds the answer.

    The budget can then stay as the agent set it, and so the prompt cache outlasts a cap that falls and rises.
    """
    is_interleaved = bool(payload.tools) and "interleaved-thinking-" in betas
    return is_interleaved and _THINKING_BELOW_CAP not in learnt.repairs


def fit_thinking(settings: Json, cap: int) -> None:
    """Anthropic wants a thinking budget below the cap, and of at least 1,024.

    Any change of the budget loses the prompt cache, so it halves now and then while the cap falls steadily.
    """
    gemini_thinking.fit_budget(settings, cap)
    thinking = as_object(settings.get("thinking"))
    budget = as_count(thinking.get("budget_tokens"))
    if budget is None or budget < cap:
        return
    if cap > _LEAST_THINKING:
        power_of_two = 1 << ((cap * 2 // 3).bit_length() - 1)
        settings["thinking"] = thinking | {"budget_tokens": max(power_of_two, _LEAST_THINKING)}
    else:
        _remove(settings, "thinking")


def _has(body: Json, path: str) -> bool:
    outer, _, inner = path.partition(".")
    return inner in as_object(body.get(outer)) if inner else outer in body


def _remove(body: Json, path: str) -> None:
    outer, _, inner = path.partition(".")
    value = body.pop(outer)
    if inner and len(value) > 1:
        body[outer] = without(value, inner)
    if path == "thinking":  # This edit is refused unless thinking is on.
        remove_edits(body, "clear_thinking")


def _reasoning(items: list[Any]) -> Iterator[Json]:
    for item in objects_in(items):
        for block in (item, *objects_in(item.get("content"))):
            if block.get("type") in _REASONING:
                yield block
        yield from (
            part
            for part in objects_in(item.get("parts"))
            if part.get("thoughtSignature", UNSIGNED) != UNSIGNED
        )


def _signature(block: Json) -> int:
    return hash(signature_of(block) or as_text(block.get("thoughtSignature") or block.get("id")))


def _without_reasoning(items: list[Any], signatures: set[int]) -> list[Json]:
    def foreign(block: Json) -> bool:
        return block.get("type") in _REASONING and _signature(block) in signatures

    def is_rejected(part: Json) -> bool:
        return "thoughtSignature" in part and _signature(part) in signatures

    kept, orphaned = [], False
    for item in objects_in(items):
        if parts := objects_in(item.get("parts")):
            item = item | {"parts": [unsigned(part) if is_rejected(part) else part for part in parts]}
        blocks = objects_in(item.get("content"))
        orphaned = foreign(item) or (orphaned and item.get("role") != "user")
        if foreign(item) or (blocks and all(map(foreign, blocks))):
            continue
        if any(map(foreign, blocks)):
            item = item | {"content": [block for block in blocks if not foreign(block)]}
        # By its id, OpenAI would look for the reasoning that came before the item.
        kept.append(without(item, "id") if orphaned and item.get("type") != "item_reference" else item)
    return kept


def _lacks_thinking(messages: list[Json]) -> bool:
    """Whether the model is amid tool calls that it began with no thinking block."""
    unthinking = False
    spoken = (message for message in reversed(messages) if message.get("role") != "system")
    for role, turn in groupby(spoken, key=lambda message: message.get("role")):  # Neighbours are one turn.
        contents = [objects_in(message.get("content")) for message in turn]
        if role == "assistant":
            unthinking = not contents[-1] or contents[-1][0].get("type") not in _REASONING
        elif not any(block.get("type") == "tool_result" for blocks in contents for block in blocks):
            break
    return unthinking
