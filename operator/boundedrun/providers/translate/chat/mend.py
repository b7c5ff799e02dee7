"""Fits a Chat history that other models had a hand in to the rung that it now passes through to."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from boundedrun.providers.jsonio.lenient import as_object, as_text, objects_in, without
from boundedrun.providers.translate import seals
from boundedrun.providers.translate.chat.reasoning import placeholders
from boundedrun.providers.translate.review import Review
from boundedrun.providers.translate.rules import MAX_CALL_ID, Rules
from boundedrun.providers.translate.shape import Json
from boundedrun.providers.translate.toolbox import fitted
from boundedrun.providers.translate.transcript import AFTER_RESULTS, as_users_words, system_text

_SYSTEM = ("system", "developer")


def mend_history(body: Json, rules: Rules, changed: set[str], review: Review) -> Json:
    forces = body.get("tool_choice") not in (None, "auto", "none")
    if rules.forces_without_thinking and forces and "thinking" not in body:
        changed.add("thinking")
        body = body | {"thinking": {"type": "disabled"}}
    if rules.wants_reasoning and as_object(body.get("thinking")).get("type") == "disabled":
        rules = replace(rules, wants_reasoning=False)
    given = _one_system(body["messages"], changed) if rules.leading_system_only else body["messages"]
    ids, has_tools = _Ids(rules), bool(body.get("tools"))
    messages, rest = review.split(given, (rules, has_tools), ids.used, changed)
    previous = as_object(messages[-1]).get("role") if messages else None
    for message in rest:
        role = message.get("role") if type(message) is dict else None
        if role == "assistant":
            message = _models_turn(message, ids, rules, changed, has_tools=has_tools)
        elif role == "tool":
            if ids.renamed and (call_id := ids.of_result(as_text(message.get("tool_call_id")))):
                message = message | {"tool_call_id": call_id}
        elif rules.leading_system_only and role in _SYSTEM and messages:
            changed.add("role.system")
            role, message = "user", as_users_words(message)
        if role == "user" and previous == "tool" and rules.answers_results:
            changed.add("messages.order")
            messages.append({"role": "assistant", "content": AFTER_RESULTS})
        messages.append(message)
        previous = role
    return body | {"messages": messages} if changed else body


def _one_system(messages: list[Any], changed: set[str]) -> list[Any]:
    leading = list(takewhile(lambda message: as_object(message).get("role") in _SYSTEM, messages))
    if len(leading) < 2:
        return messages
    changed.add("role.system")
    return [{"role": "system", "content": "\n\n".join(map(system_text, leading))}, *messages[len(leading) :]]


class _Ids:
    """Leaves every id as it is, unless it carries a seal or the rung would reject it."""

    def __init__(self, rules: Rules) -> None:
        self.renamed: dict[str, list[str]] = {}
        self._rules = rules
        self._shaped = rules.call_ids() if rules.id_shape == "nine" else None
        self.used = self._shaped.given if self._shaped else set()

    def of_call(self, given: str) -> str:
        call_id = seals.split_seal(given)[0] if len(given) > MAX_CALL_ID else given
        if self._shaped:
            call_id = self._shaped.next(call_id, "")
        elif self._rules.openai_fields and len(call_id) > MAX_CALL_ID:
            call_id = fitted(call_id, MAX_CALL_ID)
        if call_id != given:
            self.renamed.setdefault(given, []).append(call_id)
        return call_id

    def of_result(self, given: str) -> str:
        waiting = self.renamed.get(given)
        return waiting.pop(0) if waiting else ""


def _models_turn(message: Json, ids: _Ids, rules: Rules, changed: set[str], *, has_tools: bool) -> Json:
    unknown = rules.unknown_fields
    calls = objects_in(message.get("tool_calls"))
    for at, call in enumerate(calls):
        given = as_text(call.get("id"))
        if (call_id := ids.of_call(given)) != given:
            changed.add("messages.tool_calls.id")
            calls[at] = call | {"id": call_id}
        if unknown and not call.keys().isdisjoint(unknown):
            changed.add("messages.reasoning")
            calls[at] = without(calls[at], *unknown)
        if calls[at] is not call:
            message = message | {"tool_calls": calls}
    if unknown and not message.keys().isdisjoint(unknown):
        changed.add("messages.reasoning")
        message = without(message, *unknown)
    may_lack_state = (rules.signs_calls or rules.wants_reasoning) and (calls or has_tools)
    if may_lack_state and (fields := placeholders(message, rules)):
        changed.add("messages.placeholder")
        message = message | fields
    return message
