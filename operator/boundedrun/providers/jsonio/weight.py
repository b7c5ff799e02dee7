"""What JSON text will cost in memory once it is parsed, found without parsing it."""

import re
from typing import NamedTuple

# These are peaks of resident memory, measured over bodies of many shapes and rounded up.
_MARK_BYTES = {b"{": 250, b"[": 100, b",": 64, b":": 100}
_WIDE_LEADS = b"\xf0\xf1\xf2\xf3\xf4"
_WIDE_ESCAPE = re.compile(rb"\\u[dD]")
_PLAIN = bytes(set(range(256)) - set(b"".join(_MARK_BYTES) + _WIDE_LEADS))


class Weight(NamedTuple):
    size: int = 0
    marks: int = 0
    """Opening brackets, commas and colons. Those inside strings count too."""
    object_bytes: int = 0
    is_wide: bool = False
    """One emoji makes Python store its whole string at four bytes a character."""

    def plus(self, text: bytes, start: int, end: int) -> "Weight":
        """With this part of `text` too."""
        notable = text[start:end].translate(None, _PLAIN)
        marks, object_bytes = notable.translate(None, _WIDE_LEADS), self.object_bytes
        for mark, size in _MARK_BYTES.items():
            object_bytes += marks.count(mark) * size
        is_wide = self.is_wide or len(marks) < len(notable)
        is_wide = is_wide or bool(_WIDE_ESCAPE.search(text, start, end + 2))  # It may lie across the end.
        return Weight(self.size + end - start, self.marks + len(marks), object_bytes, is_wide)


WEIGHTLESS = Weight()
