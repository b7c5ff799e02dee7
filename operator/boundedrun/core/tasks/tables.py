"""CSV, as spreadsheets and people write it: with any usual separator, and a title above the header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from boundedrun.core.tasks.rows import InvalidTasks, Row, Skipped, is_known_heading

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_HEADER_WITHIN_LINES = 20
_NO_HEADER = (
    "no header has a column called goal or name. Add one; or for one goal a line, call the file NAME.txt"
)


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def find_header(text: str) -> Header | None:
    """The first line with a heading that we know, split in the way that gives it the most columns."""
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN_LINES), 1):
        splits = [Header(number, each, _split(line[:10_000], each)) for each in _NO_SEPARATOR + _SEPARATORS]
        if known := [header for header in splits if any(map(is_known_heading, header.cells))]:
            return max(known, key=lambda header: len(header.cells))
    return None


def read(text: str) -> Iterator[Row | Skipped]:
    if not text.strip():
        return
    if (header := find_header(text)) is None:
        raise InvalidTasks(_NO_HEADER)
    *above, body = text.split("\n", header.line - 1)
    names = [name for name in header.cells if name]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidTasks(f"two columns are called {twice[0]!r}. Rename one", header.line)
    for number, line in enumerate(above, 1):
        if any(_split(line[:10_000], header.separator)) and not re.fullmatch('"?sep=."?', line):
            yield Skipped(number, "above the header")
    for number, cells in _records(body, header):
        is_comment = cells and cells[0].startswith("# ") and not any(cells[1:])
        if is_comment:
            yield Skipped(number, "a comment")
        elif any(cells) and cells != header.cells:  # Files that were joined repeat their header.
            yield Row(number, _by_heading(header, cells, number))


def _split(line: str, separator: str) -> list[str]:
    return _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip().removeprefix("\ufeff") for cell in cells]


def _records(body: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Strictly, since a quote that is never closed would swallow every task below it."""
    reader = csv.reader(io.StringIO(body), delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line
    try:
        for cells in reader:
            yield line, _trimmed(cells)
            line = header.line + reader.line_num
    except csv.Error as error:
        fix = 'Put the whole cell in quotes, and write a quote inside it as ""'
        raise InvalidTasks(f"not valid CSV ({error}). {fix}", line) from None


def _by_heading(header: Header, cells: list[str], line: int) -> dict[str, str]:
    for column, cell in enumerate(cells):
        # pandas and R number the rows in a first column that has no heading.
        if cell and column and not any(header.cells[column : column + 1]):
            fix = f"If a cell holds {header.separator!r}, put it in quotes"
            raise InvalidTasks(f"cell {column + 1} is under no heading. {fix}", line)
    padded = cells + [""] * len(header.cells)
    return {name: cell for name, cell in zip(header.cells, padded, strict=False) if name}
