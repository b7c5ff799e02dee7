"""Reads JSON that will be written out again, so that every number in it keeps its value.

orjson, which does the writing, would read a long integer or a precise decimal as the nearest float.
Such a number is kept as its own text instead.
"""

import json
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn, TypeVar

import msgspec
import orjson

from boundedrun.providers.jsonio.lenient import without_half_characters

# In a body's outline, digits and points become `0`, and the marks that a value can follow become `:`.
_OUTLINE = bytes.maketrans(b"123456789.,[E", b"0000000000::e")
_NOT_IN_OUTLINE = b" \t\r\n-+"
_LONG_NUMBER = b":" + b"0" * 17
_LONG_EXPONENT = b"0e000"
_WRITABLE_INTEGERS = range(-(2**63), 2**64)
_ALWAYS_EXACT_LENGTH = 16
"""A float keeps any 15 digits, and the point is one more character."""

T = TypeVar("T")


def may_hold_long_number(raw: bytes) -> bool:
    outline = raw.translate(_OUTLINE, _NOT_IN_OUTLINE)
    return _LONG_NUMBER in outline or _LONG_EXPONENT in outline


def loads(raw: bytes) -> object:
    """Raises ValueError. Few bodies hold such a number, and only those take the slower parser."""
    try:
        if not may_hold_long_number(raw):
            return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass
    return _loads_slowly(raw)


def loads_and_write(raw: bytes, write: Callable[[Any], T]) -> tuple[Any, T]:
    """For a long text that `write` gives to orjson at once, in all its parts. Raises as both do.

    That fails on a long integer, so no search is needed. orjson's own parser would also ask for twelve times
    the size of the text as scratch space, which past a few megabytes comes fresh from the kernel each time.
    """
    try:
        return (value := _DECODER.decode(raw)), write(value)
    except (ValueError, RecursionError, orjson.JSONEncodeError):
        value = None  # There is memory for only one reading at a time.
    return (value := _loads_slowly(raw)), write(value)


def _loads_slowly(raw: bytes) -> object:
    # Clients echo half an emoji that a model wrote, or make one by shortening a text.
    text = without_half_characters(raw).decode()
    try:
        return json.loads(text, parse_int=_integer, parse_float=_decimal, parse_constant=_not_json)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _integer(text: str) -> int | orjson.Fragment:
    return int(text) if len(text) <= 20 and int(text) in _WRITABLE_INTEGERS else orjson.Fragment(text)


def _decimal(text: str) -> float | orjson.Fragment:
    """Some languages write the float 1.1 as 1.1000000000000001, which is still that float."""
    number = float(text)
    if len(text) <= _ALWAYS_EXACT_LENGTH and "e" not in text and "E" not in text:
        return number
    try:
        is_float = Decimal(text) in (Decimal(repr(number)), Decimal(f"{number:.17g}"))
        return number if is_float else orjson.Fragment(text)
    except InvalidOperation:  # The exponent is too large even for a Decimal.
        return orjson.Fragment(text)


def _not_json(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = msgspec.json.Decoder(float_hook=_decimal)
