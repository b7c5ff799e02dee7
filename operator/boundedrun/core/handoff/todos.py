"""Keeps the agent's own to-do list in status.

Replicas write in any order, so changes are ordered by their times, and each is safe to repeat.
"""

from dataclasses import dataclass

from boundedrun.api.progress import MAX_TODOS, Todo, Todos, TodoState
from boundedrun.api.run import RunStatus
from boundedrun.api.units import clip
from boundedrun.core.run import size

_LONGEST_TEXT = 200
_MAX_BYTES = 24 * 1024


@dataclass(frozen=True)
class Replaced:
    items: list[tuple[str, TodoState]]


@dataclass(frozen=True)
class Created:
    id: str
    text: str


@dataclass(frozen=True)
class Updated:
    id: str
    text: str
    """Empty if it stays as it is."""
    state: TodoState | None


Change = Replaced | Created | Updated


def apply(status: RunStatus, change: Change, start: int, at: float) -> None:
    at = round(at, 3)  # as status stores it
    status.todos = todos = status.todos or Todos(start=start, at=at)
    if isinstance(change, Replaced):
        if at < todos.at:
            return
        todos.items = [Todo(text=clip(text, _LONGEST_TEXT), state=state) for text, state in change.items]
        todos.is_cut = False
    else:
        _change_one(todos, change, start, at)
    todos.start, todos.at = max(todos.start, start), max(todos.at, at)
    _shorten(todos)


def with_state(todos: Todos, state: TodoState) -> list[str]:
    return [item.text for item in todos.items if item.state == state and item.text]


def _change_one(todos: Todos, change: Created | Updated, start: int, at: float) -> None:
    item = next((item for item in todos.items if item.id == change.id), None)
    if isinstance(change, Created) and item and item.text and start > todos.start:
        # An id that is given out again shows that the agent has lost its session, and begun a new list.
        todos.items, todos.is_cut, item = [], False, None
    if item is None:
        todos.items = [*(each for each in todos.items if each.id), item := Todo(id=change.id, at=at)]
    is_latest = at >= (item.at or 0)
    if change.text and (is_latest or not item.text):
        item.text = clip(change.text, _LONGEST_TEXT)
    if is_latest:
        item.at = at
        if isinstance(change, Updated) and change.state:
            item.state = change.state


def _shorten(todos: Todos) -> None:
    """Keeps what remains, and then the latest of what is done."""
    items, room = todos.items, _MAX_BYTES
    remaining = [at for at, item in enumerate(items) if item.state == "Remaining"]
    others = [at for at, item in enumerate(items) if item.state != "Remaining"]
    kept = []
    for at in (*remaining, *reversed(others))[:MAX_TODOS]:
        if (room := room - size.stored_bytes(items[at].text)) < 0:
            break
        kept.append(at)
    todos.items, todos.is_cut = [items[at] for at in sorted(kept)], todos.is_cut or len(kept) < len(items)
