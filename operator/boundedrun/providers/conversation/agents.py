"""What coding agents show of themselves in their requests: their to-do lists, and their sub-agents."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from boundedrun.api.progress import TodoState
from boundedrun.core.handoff.todos import Change, Created, Replaced, Updated
from boundedrun.providers.conversation.exchanges import Exchange
from boundedrun.providers.jsonio.lenient import Json, as_object, as_text, objects_in, parsed
from boundedrun.providers.request import Request


class _WholeList(NamedTuple):
    """A tool that takes the whole list each time. These are the names of its fields."""

    items: str
    text: str


class _Update(NamedTuple):
    """A tool that changes one item. These are the names of its fields."""

    id: str
    text: str


_WHOLE_LISTS = {
    "TodoWrite": (_WholeList("todos", "content"),),  # Claude Code
    "todowrite": (_WholeList("todos", "content"),),  # opencode
    "update_plan": (_WholeList("plan", "step"),),  # Codex
    "write_todos": (
        _WholeList("todos", "description"),
        _WholeList("todos", "content"),
    ),  # Gemini CLI, LangChain
}
# Claude Code and Gemini CLI also have tools for one item at a time. Only their results give an item's id,
# and show that a change was accepted.
_CREATES = ("TaskCreate", "tracker_create_task")
_UPDATES = {"TaskUpdate": _Update("taskId", "subject"), "tracker_update_task": _Update("id", "title")}
_CREATED = re.compile(
    r'"(?:Task #(\w{1,32}) created successfully|Created task (\w{1,32})): ((?:[^"\\]|\\.)*)"'
)
_UPDATED = re.compile(r'"Updated task #?(\w{1,32})')
TODO_TOOLS = frozenset((*_WHOLE_LISTS, *_CREATES, *_UPDATES))

_STATES: dict[str, TodoState] = {
    "completed": "Done",
    "closed": "Done",
    "cancelled": "Dropped",
    "deleted": "Dropped",
}
# Of Claude Code, Codex and opencode. Gemini CLI gives its sub-agents a tool with which to end.
_SUB_AGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")
_SUB_AGENT_TOOL = "complete_task"


def is_sub_agents(request: Request, headers: Mapping[str, str]) -> bool:
    if any(name in headers for name in _SUB_AGENT_HEADERS):
        return True
    functions = (
        each for tool in request.payload.tools for each in objects_in(tool.get("functionDeclarations"))
    )
    return "GeminiCLI" in headers.get("User-Agent", "") and any(
        function.get("name") == _SUB_AGENT_TOOL for function in functions
    )


def todo_changes(exchange: Exchange) -> Iterator[Change]:
    outcome = exchange.outcome.decode()
    if any(name in _CREATES for name in exchange.tools):
        for claudes_id, geminis_id, text in _CREATED.findall(outcome):
            yield Created(claudes_id or geminis_id, as_text(parsed(f'"{text}"')).strip())
    updated = set(_UPDATED.findall(outcome))
    for name, arguments in exchange.calls:
        if name in _WHOLE_LISTS:
            yield from _replacement(_WHOLE_LISTS[name], _fields(arguments))
        elif update := _UPDATES.get(name):
            fields = _fields(arguments)
            if (item_id := str(fields.get(update.id))) in updated:
                state = _state(fields) if "status" in fields else None
                yield Updated(item_id, as_text(fields.get(update.text)), state)


def _replacement(shapes: tuple[_WholeList, ...], fields: Json) -> Iterator[Replaced]:
    """Gives nothing for a list of another shape, which the agent will have refused."""
    for shape in shapes:
        items = fields.get(shape.items)
        if isinstance(items, list) and all(as_text(as_object(item).get(shape.text)) for item in items):
            yield Replaced([(item[shape.text], _state(item)) for item in items])
            return


def _state(item: Json) -> TodoState:
    return _STATES.get(as_text(item.get("status")), "Remaining")


def _fields(arguments: object) -> Json:
    return as_object(parsed(arguments) if isinstance(arguments, str) else arguments)
