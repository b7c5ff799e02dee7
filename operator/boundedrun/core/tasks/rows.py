"""From the rows of a tasks file to items: which field is the name, which the goal, and which a variable."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from boundedrun.api.batch import MAX_GOAL, MAX_ITEMS, MAX_VALUE, MAX_VARIABLES, BatchItem
from boundedrun.api.units import clip

# Where a row has several of these, the first in this order is taken.
_NAMES = ("NAME", "INSTANCE_ID", "TASK_ID", "ISSUE_KEY", "KEY", "NUMBER", "ID")
_GOALS = ("GOAL", "TASK", "PROMPT", "INSTRUCTION", "INSTRUCTIONS", "PROBLEM_STATEMENT", "QUESTION", "INPUT")
# An issue tracker's export has the goal in two parts.
_TITLES, _BODIES = ("TITLE", "SUMMARY"), ("DESCRIPTION", "BODY")
_HEADINGS = frozenset([*_NAMES, *_GOALS, *_TITLES, *_BODIES])
# A column called `path` holds a file to work on, and must not take the place of the agent's PATH.
_SYSTEM_VARIABLE = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|PWD|OLDPWD|TERM|TZ|TMPDIR|HOSTNAME|LANG|LANGUAGE|IFS|ENV|BASH_ENV|UID"
    r"|VIRTUAL_ENV|NODE_OPTIONS|PYTHON(PATH|HOME)|(LC|LD|BOUNDEDRUN)_.*|\d.*"
)
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_VALID_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


class InvalidTasks(ValueError):
    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


class Row(NamedTuple):
    line: int
    value: Any
    """A goal, or a mapping of fields."""


class Skipped(NamedTuple):
    """A line that holds no task, and that the file's author should hear of."""

    line: int
    why: str


@dataclass
class Tasks:
    items: list[BatchItem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


@lru_cache(maxsize=1024)
def heading(text: str) -> str:
    """As a variable would be called: `Issue URL` and `issueUrl` are both ISSUE_URL."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", _ascii(text))
    return re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")


def is_known_heading(text: str) -> bool:
    return len(text) < 64 and heading(text) in _HEADINGS


def to_tasks(rows: Iterable[Row | Skipped]) -> Tasks:
    tasks, lines, repeats = Tasks(), dict[str, int](), Counter[str]()
    for row in rows:
        if isinstance(row, Skipped):
            tasks.skipped.append(row)
            continue
        if len(lines) == MAX_ITEMS:
            raise InvalidTasks(f"a batch takes at most {MAX_ITEMS:,} items. Split the file", row.line)
        try:
            item = _item(row.value, repeats)
        except InvalidTasks as error:
            raise InvalidTasks(str(error), row.line) from None
        if item.name in lines:
            raise InvalidTasks(f"the name {item.name!r} is taken by line {lines[item.name]}", row.line)
        lines[item.name] = row.line
        tasks.items.append(item)
    aimless = [item for item in tasks.items if not item.goal]
    if 0 < len(aimless) < len(tasks.items):
        why = "this task has no goal, and others do. Give it one, or remove it"
        raise InvalidTasks(why, lines[aimless[0].name])
    return tasks


def _item(value: Any, repeats: Counter[str]) -> BatchItem:
    if isinstance(value, list):
        raise InvalidTasks("a task is a goal, or fields such as name and goal. This is a list")
    fields, env = _fields(value if isinstance(value, dict) else {"goal": value})
    name = _take(fields, _NAMES)
    if fields.keys() & _GOALS:
        goal = _take(fields, _GOALS)
    else:
        goal = "\n\n".join(filter(None, [_take(fields, _TITLES), _take(fields, _BODIES)]))
    env = {f"ITEM_{key}" if _SYSTEM_VARIABLE.fullmatch(key) else key: fields[key] for key in fields} | env
    if not (name or goal or env):
        raise InvalidTasks("this task is empty")
    _check_sizes(goal, env)
    name = _as_label(name) if name else _from_content(goal, env, repeats)
    return BatchItem(name=name, goal=goal, env=env)


def _fields(row: dict[Any, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """The fields by their headings, and apart from them the variables that are named exactly."""
    fields, exact = dict[str, str](), dict[str, str]()
    for key, value in ((str(key), value) for key, value in row.items()):
        if key.lower() == "env" and isinstance(value, dict | None):
            exact |= {str(name): _text(text) for name, text in (value or {}).items()}
        elif key.lower().startswith("env."):
            exact[key[4:]] = _text(value)
        elif not heading(key):
            raise InvalidTasks(f"{clip(key, 40)!r} cannot name a variable. Use letters from A to Z")
        elif heading(key) in fields:
            raise InvalidTasks(f"two fields would both be {clip(heading(key), 40)}. Rename one")
        else:
            fields[heading(key)] = _text(value)
    for name in exact:
        if not _VARIABLE.fullmatch(name):
            raise InvalidTasks(f"{clip(name, 40)!r} cannot name a variable. Use letters, digits and _")
    return fields, exact


def _take(fields: dict[str, str], headings: tuple[str, ...]) -> str:
    return next((fields.pop(key).strip() for key in headings if key in fields), "")


def _text(value: Any) -> str:
    try:
        text = value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()
        text.encode()
    except (TypeError, UnicodeError):
        raise InvalidTasks("a value is not Unicode text, or is nested too deeply") from None
    if "\0" in text:
        raise InvalidTasks("there is a NUL character, which no variable or command can hold")
    return text


def _check_sizes(goal: str, env: dict[str, str]) -> None:
    if len(goal) > MAX_GOAL:
        raise InvalidTasks(f"the goal has {len(goal):,} characters, and may have {MAX_GOAL:,}")
    if len(env) > MAX_VARIABLES:
        raise InvalidTasks(f"there are {len(env)} variables, and may be {MAX_VARIABLES}. Remove some fields")
    for name, text in env.items():
        if (size := len(text.encode())) > MAX_VALUE:
            raise InvalidTasks(f"{clip(name, 40)} has {size:,} bytes, and may have {MAX_VALUE:,}")


def _as_label(name: str) -> str:
    """A name that had to change keeps a hash of itself, unless only its spaces and a leading # did."""
    plain = re.sub(r"\s+", "-", name.removeprefix("#"))
    return plain if _VALID_NAME.fullmatch(plain) else _hashed(name, name.encode())


def _from_content(goal: str, env: dict[str, str], repeats: Counter[str]) -> str:
    """Not from its position, so that a line that is put in above it does not make it another task."""
    words = unicodedata.normalize("NFC", goal).split()
    name = _hashed(goal or " ".join(env.values()), orjson.dumps([words, sorted(env.items())]))
    repeats[name] += 1
    return name if repeats[name] == 1 else f"{name}-{repeats[name]}"


def _hashed(text: str, content: bytes) -> str:
    stem = re.sub("[^a-z0-9]+", "-", _ascii(text[:100]).lower()).strip("-")[:24].rstrip("-")
    return f"{stem or 'item'}-{hashlib.sha256(content).hexdigest()[:8]}"


def _ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
