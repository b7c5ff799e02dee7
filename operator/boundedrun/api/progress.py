"""What the gateway has seen in an agent's conversation, and what it has added to it."""

from typing import Annotated, Literal

from pydantic import Field

from boundedrun.api.fields import Line, Model, Time, Word

MAX_NOTICES = 160
MAX_TODOS = 100

TodoState = Literal["Done", "Remaining", "Dropped"]


class Todo(Model):
    """One item of the agent's to-do list."""

    text: Line = ""
    """The item, in the agent's words."""
    state: TodoState = "Remaining"
    """Where the agent says that it stands."""
    id: Word | None = None
    """The agent's name for it, if the agent changes one item at a time."""
    at: Time | None = None
    """When the agent last changed it, if it has an `id`."""


class Todos(Model):
    """The agent's own to-do list, as its tool calls show it. It is not a checkpoint."""

    start: int
    """The number of the start that last changed it."""
    at: Time
    """When it was last changed."""
    items: Annotated[list[Todo], Field(max_length=MAX_TODOS)] = []
    """The items, in the agent's order."""
    is_cut: bool = False
    """True if items were left out for length. Finished ones go first."""


class Notice(Model):
    """A budget notice or an inbox item in a conversation. Each later request gets it at the same place."""

    after: int
    """The index of the message that it follows."""
    anchor: Word
    """A hash of that message."""
    item: Word | None = None
    """The id of the inbox item. Absent for a budget notice."""
    text: Line = ""
    """The words of a budget notice."""
    percent: int = 0
    """The share of the budget that had been passed: 0, 50, 80 or 95."""
    budget: Word = ""
    """A hash of the ceilings that were in force."""
    rank: int = 0
    """What the request was: 2 if it offered tools, 1 for another conversation, 0 for a single prompt."""
    heard_in: int | None = None
    """The number of the latest start in which a model answered a request that held it."""
