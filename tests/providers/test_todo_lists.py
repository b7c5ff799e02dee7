"""Each agent's to-do list is read from its tool calls. The names and shapes are the installed agents' own."""

import itertools

import pytest

from boundedrun.api.run import RunStatus
from boundedrun.core.handoff import todos
from boundedrun.providers.conversation.agents import todo_changes
from boundedrun.providers.conversation.exchanges import last_exchange
from providers.rig import request
from providers.turns import WIRES, said, tool_turn

REMINDER = "\n\n<system-reminder>\n<total_tokens>9 tokens left</total_tokens>\n</system-reminder>"
TEXTS = ('Read "a.py"', "Fix the café", "Ship")


def whole(name, items, text):
    states = ("completed", "in_progress", "pending")
    listed = [{text: each, "status": state} for each, state in zip(TEXTS, states, strict=True)]
    return [
        [(name, {items: listed[:1]}, "ok")],
        [(name, {items: listed}, "ok")],
        [(name, {items: [1]}, "no")],
    ]


TURNS = {
    "Claude Code, whole": whole("TodoWrite", "todos", "content"),
    "opencode": whole("todowrite", "todos", "content"),
    "Codex": whole("update_plan", "plan", "step"),
    "Gemini CLI, whole": whole("write_todos", "todos", "description"),
    "Claude Code": [
        [
            ("TaskCreate", {"subject": text}, f"Task #{n} created successfully: {text}{REMINDER}")
            for n, text in enumerate((*TEXTS, "Dither"), 1)
        ],
        [("TaskUpdate", {"taskId": "1", "status": "completed"}, "Updated task #1 status")],
        [("TaskUpdate", {"taskId": "2", "status": "completed"}, "Task not found")],
        [("TaskUpdate", {"taskId": "4", "status": "deleted"}, "Updated task #4 deleted")],
    ],
    "Gemini CLI": [
        *([("tracker_create_task", {}, f"Created task 8dcee{n}: {text}")] for n, text in enumerate(TEXTS)),
        [
            (
                "tracker_update_task",
                {"id": "8dcee0", "status": "closed"},
                "Updated task 8dcee0. Status: closed",
            )
        ],
    ],
}


def changes_in(wire, turns):
    requests = (request(wire, [said(wire, "Go"), *tool_turn(wire, "a", *turn)]) for turn in turns)
    return [list(todo_changes(last_exchange(each))) for each in requests]


def lists(timed_changes, status=None, start=1):
    status = status or RunStatus()
    for at, changes in timed_changes:
        for change in changes:
            todos.apply(status, change, start, at)
    return todos.with_state(status.todos, "Done"), todos.with_state(status.todos, "Remaining")


@pytest.mark.parametrize("agent", TURNS)
def test_done_and_remaining_are_the_agents_own(agent):
    for wire in WIRES:
        assert lists(enumerate(changes_in(wire, TURNS[agent]))) == ([TEXTS[0]], [*TEXTS[1:]]), wire


@pytest.mark.parametrize("agent", ["Codex", "Claude Code"])
def test_replicas_may_write_in_any_order_and_twice(agent):
    for order in itertools.permutations(enumerate(changes_in("chat", TURNS[agent]))):
        assert lists(order * 2) == ([TEXTS[0]], [*TEXTS[1:]])


def test_a_start_from_zero_begins_a_new_list():
    status = RunStatus()
    lists(enumerate(changes_in("chat", TURNS["Claude Code"])), status)
    assert lists([(9, [todos.Created("1", "Begin")])], status, start=2) == ([], ["Begin"])


def test_a_long_list_loses_its_oldest_finished_items_first():
    status, items = RunStatus(), [(f"step {n}", "Done" if n < 400 else "Remaining") for n in range(430)]
    done, remaining = lists([(0, [todos.Replaced(items)])], status)
    assert (done[0], len(done), len(remaining), status.todos.is_cut) == ("step 330", 70, 30, True)

    lists([(1, [todos.Replaced([("<" * 9000, "Remaining")] * 500)])], status)
    assert 0 < len(status.todos.items) < 25
