"""Tasks files, as people save them. The command line and the operator read them alike."""

import re
from pathlib import PurePath

from boundedrun.core.tasks import formats, tables
from boundedrun.core.tasks.rows import InvalidTasks, Tasks, to_tasks

__all__ = ["InvalidTasks", "Tasks", "parse"]

_FENCED = re.compile(r"(\s*```\w*\n)(.*)\n```\s*", re.DOTALL)
_READERS = {
    ".csv": tables.read,
    ".tsv": tables.read,
    ".json": formats.read_json,
    ".jsonl": formats.read_json,
    ".ndjson": formats.read_json,
    ".yaml": formats.read_yaml,
    ".yml": formats.read_yaml,
}


def parse(file: str, text: str) -> Tasks:
    """The file's name chooses the format. If it names none, the text's first lines do."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if fenced := _FENCED.fullmatch(text):  # It was copied from a chat or a page.
        text = "\n" * fenced[1].count("\n") + fenced[2]
    read = _READERS.get(PurePath(file).suffix.lower()) or formats.recognise(text)
    try:
        return to_tasks(read(text))
    except InvalidTasks as error:
        raise InvalidTasks(f"{file}:{error.line}: {error}" if error.line else f"{file}: {error}") from None
