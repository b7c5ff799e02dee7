"""Reads a request whose long lists begin as those of an earlier request did, and parses only what is new.

A list's known items are cut out of the text, a secret word takes their place, and the rest is parsed. If
the word comes out as the first item of that very list, the items stood there in the whole text too. So the
searches here need only guess: after a wrong guess the word is missing, and the whole text is parsed.
"""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
import orjson

from boundedrun.providers.jsonio import exact
from boundedrun.providers.jsonio.lenient import Json, without

_WORD = secrets.token_hex(16)
_LEAST_GROWTH = 4096
_WORTH_SKIMMING = 3 * _LEAST_GROWTH
_UNSETTLED_ITEMS = 3
"""Agents move their cache marks and reminders among the last items of a conversation."""
_COMMA = re.compile(rb"\s*,\s*")


@dataclass(frozen=True, slots=True)
class Prefix:
    """The first items of a list. Many requests share them, so nothing may change them."""

    text: bytes
    """As the client wrote them."""
    items: list[Any]
    written: bytes
    """As we write them. Neither this nor `text` has the list's brackets."""


Prefixes = Mapping[str, Prefix]
"""By the name of the field."""


class Reading(NamedTuple):
    body: Json
    written: dict[str, bytes]
    """Each of the fields that were asked for, as we write it."""
    prefixes: Prefixes


def read(raw: bytes, conversation: str, fields: tuple[str, ...], known: Prefixes) -> Reading | None:
    """None unless `raw` is an object that can be read in this way. It may still be valid JSON."""
    try:
        text, prefixes = _cut_known(raw, conversation, known)
        if len(text) > _WORTH_SKIMMING:
            text = _cut_new(text, conversation, fields, prefixes)
        body, written = exact.loads_and_write(text, partial(_write_fields, fields))
        for field, prefix in prefixes.items():
            body[field], written[field] = _restored(field, prefix, body.get(field), written.get(field, b""))
    except (ValueError, RecursionError, orjson.JSONEncodeError):
        return None
    return Reading(body, written, prefixes)


def _cut_known(text: bytes, conversation: str, known: Prefixes) -> tuple[bytes, dict[str, Prefix]]:
    found = {}
    for field in sorted(known, key=conversation.__ne__):  # Once it is gone, there is little left to search.
        start, prefix = opening(text, field), known[field]
        if text.startswith(prefix.text, start):
            text, found[field] = _cut(text, field, start, start + len(prefix.text)), prefix
    return text, found


def _cut_new(text: bytes, conversation: str, fields: tuple[str, ...], prefixes: dict[str, Prefix]) -> bytes:
    """Lengthens `prefixes` by the items that the next request is likely to have too."""
    outline = _skimmer(fields).decode(text)
    for field in sorted(fields, key=conversation.__ne__):
        if not isinstance(items := getattr(outline, field), list):
            continue
        sizes = list(map(len, items[:-_UNSETTLED_ITEMS] if field == conversation else items))
        if sum(sizes) < _LEAST_GROWTH:
            continue
        start = opening(text, field)
        comma = _COMMA.match(text, start + sizes[0])
        end = start + sum(sizes) + (len(sizes) - 1) * len(comma[0] if comma else b"")
        prefixes[field] = _lengthened(field, prefixes.get(field), memoryview(text)[start:end])
        text = _cut(text, field, start, end)
    return text


def _lengthened(field: str, known: Prefix | None, part: memoryview) -> Prefix:
    items, written = exact.loads_and_write(b"".join((b"[", part, b"]")), orjson.dumps)
    if known:
        if part[: len(_marker(field))] != _marker(field):
            raise ValueError("the part does not begin with the known items")
        items, written = _restored(field, known, items, written)
        text = b"".join((known.text, part[len(_marker(field)) :]))
    else:
        text = bytes(part)
    if not items:
        raise ValueError("the part has no items")
    is_same = len(written) == len(text) + 2 and written.startswith(text, 1)
    return Prefix(text, items, text if is_same else written[1:-1])


def _restored(field: str, prefix: Prefix, items: object, written: bytes) -> tuple[list[Any], bytes]:
    """A list that begins with the secret word, with the prefix in the word's place."""
    marked = b"[" + _marker(field)
    if not (isinstance(items, list) and written.startswith(marked)):
        raise ValueError("the items were not where they seemed to be")
    return prefix.items + items[1:], b"".join((b"[", prefix.written, memoryview(written)[len(marked) :]))


def _write_fields(fields: Sequence[str], body: object) -> dict[str, bytes]:
    if not isinstance(body, dict):
        raise ValueError("it is not an object")
    orjson.dumps(without(body, *fields))  # This fails on an integer that must be kept as text.
    return {field: orjson.dumps(body[field]) for field in fields if field in body}


def _cut(text: bytes, field: str, start: int, end: int) -> bytes:
    return b"".join((text[:start], _marker(field), text[end:]))


def opening(text: bytes, field: str) -> int:
    """Where the first item of this field seems to begin, or the end of the text."""
    found = _opener(field).search(text)
    return found.end() if found else len(text)


@cache
def _marker(field: str) -> bytes:
    return orjson.dumps(f"{_WORD} {field}")


@cache
def _opener(field: str) -> re.Pattern[bytes]:
    return re.compile(rb'"%b"\s*+:\s*+\[\s*+' % field.encode())


@cache
def _skimmer(fields: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """It finds the extent of each item without building it."""
    kind: Any = list[msgspec.Raw] | str | dict[str, msgspec.Raw] | None
    return msgspec.json.Decoder(msgspec.defstruct("Outline", [(field, kind, None) for field in fields]))
