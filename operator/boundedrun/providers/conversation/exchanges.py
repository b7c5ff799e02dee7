"""A conversation as a row of exchanges: what the model did, and what came of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from boundedrun.providers.jsonio.lenient import as_object, as_text, parsed, without
from boundedrun.providers.request import Request, words_in

ASIDES = ("system", "developer")
"""Agents put reminders under these roles, even at the very end."""

_CODE = re.compile(r"```.*?```|<code>.*?</code>", re.DOTALL)
_REMINDER = re.compile(rb"<system-reminder>.*?</system-reminder>")


@dataclass(slots=True)
class Exchange:
    calls: list[tuple[str, object]]
    """Each tool's name and arguments. Empty for an agent that acts on the model's text."""
    results: list[object]
    action: bytes
    outcome: bytes
    """These two are JSON, without the ids of the calls and without what the agent only remarks."""

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.calls)


def is_models(item: object) -> bool:
    fields = as_object(item)
    if "role" in fields:
        return fields["role"] in ("assistant", "model")
    return as_text(fields.get("type")).endswith(("_call", "reasoning", "item_reference"))


def last_exchange(request: Request, end: int | None = None) -> Exchange | None:
    """The one that ends just before item `end`, or the last of all. None if the model has not yet spoken."""
    items = request.payload.items if end is None else request.payload.items[:end]
    answered_from, asked_from = _bounds(items, len(items))
    if asked_from == answered_from or answered_from == len(items):
        return None
    calls, results = request.protocol.tool_use(items)
    if calls and results:
        action: object = [(name, _without_label(arguments)) for name, arguments in calls]
    else:
        said = " ".join(words_in(items[asked_from:answered_from]))
        # A model that is stuck words its reasons afresh each time, and gives the same code.
        calls, action = [], (not request.payload.tools and _CODE.findall(said)) or said
        replies = map(as_object, items[answered_from:])
        results = [without(reply, "id") for reply in replies if reply.get("role") not in ASIDES]
    return Exchange(calls, results, _written(action), _without_reminders(_written(results)))


def earlier_ends(request: Request) -> Iterator[int]:
    """Where each exchange before the last one ends, the latest first."""
    items = request.payload.items
    end = len(items)
    while end := _bounds(items, end)[1]:
        yield end


def _bounds(items: list[Any], end: int) -> tuple[int, int]:
    """Where the replies that end at `end` begin, and where the model's turn before them does."""
    answered_from = end
    while answered_from and not is_models(items[answered_from - 1]):
        answered_from -= 1
    asked_from = answered_from
    while asked_from and is_models(items[asked_from - 1]):
        asked_from -= 1
    return answered_from, asked_from


def _without_label(arguments: object) -> object:
    """Coding agents have the model describe each shell command, which it does in new words each time."""
    if isinstance(arguments, str) and '"description"' in arguments:
        arguments = parsed(arguments) or arguments
    if isinstance(arguments, dict) and "command" in arguments:
        return without(arguments, "description")
    return arguments


def _written(value: object) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:  # Arguments that came as text can be nested deeper than a request may.
        return ascii(value).encode()


def _without_reminders(outcome: bytes) -> bytes:
    """Claude Code adds these to some results and not to others."""
    if b"<system-reminder>" not in outcome:
        return outcome
    return _REMINDER.sub(b"", outcome).replace(b"\\n", b" ").replace(b"  ", b"")
