"""Lets an agent's colours through to a terminal. Every other control code is shown as text."""

import os
import re
import sys
from collections.abc import Callable

from boundedrun.cli.views.escape import escape

_STYLE = re.compile(r"\x1b\[([0-9;:]{0,64})m")
_BYTE = r"[0-9]{1,3}"
# Colours, bold, dim, italic, underline, reverse and strikethrough. Not blinking, and not hidden text.
_HARMLESS = re.compile(
    rf"(?:(?:[34]8;5;{_BYTE}|[34]8;2(?:;{_BYTE}){{3}}|[34]8:[25](?::[0-9]{{0,3}}){{1,4}}"
    r"|0?[0-479]?|2[2-579]|[349][0-7]|[34]9|10[0-7]);)+"
)
_RESET = "\x1b[0m"
_REMEMBERED = 16


class Colours:
    """Makes one stream safe, piece by piece. No style outlasts a piece, so none reaches our own output."""

    def __init__(self, *, shown: bool = True) -> None:
        self._shown = shown
        self._in_force: list[str] = []

    def __call__(self, text: str) -> str:
        parts = _STYLE.split(text)
        safe = [*self._in_force, escape(parts[0])]
        for codes, after in zip(parts[1::2], parts[2::2], strict=True):
            safe += [self._style(codes), escape(after)]
        whole = "".join(safe)
        if not self._in_force:
            return whole
        # Before the newline, or a background colour would fill the next line.
        return whole.removesuffix("\n") + _RESET + "\n" * whole.endswith("\n")

    def _style(self, codes: str) -> str:
        sequence = f"\x1b[{codes}m"
        if not _HARMLESS.fullmatch(f"{codes};"):
            return escape(sequence)
        if not self._shown:
            return ""
        others = [each for each in self._in_force if each != sequence]
        self._in_force = [*others, sequence][-_REMEMBERED:] if codes.strip("0;") else []
        return sequence


def for_stdout() -> Callable[[str], str]:
    """What makes an agent's output safe to print there."""
    if not sys.stdout.isatty():
        return escape
    return Colours(shown=not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")
