"""Child runs: what a run allows its agent to start, and what the agent has asked for."""

from typing import Annotated

from pydantic import Field

from boundedrun.api.account import Amounts
from boundedrun.api.fields import GROUP, Model, Name, Paragraph, Rule, Word

CHILD = f"{GROUP}/child"
"""The label with the name that a child's parent gave it."""
ROOT_UID = f"{GROUP}/root-uid"
"""The label with the UID of the run at the top of a child's tree."""

MAX_CHILDREN = 1000
MAX_DEPTH = 4
MAX_GOAL = 16384
MAX_REQUESTS = 64
MAX_VALUE = 16384
MAX_VARIABLES = 32

_OURS = r"^(BOUNDEDRUN_.*|(OPENAI|ANTHROPIC|GEMINI|GOOGLE_GEMINI)_(API_KEY|API_BASE|API_URL|BASE_URL))$"

VariableName = Annotated[
    str,
    Field(max_length=128, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$"),
    Rule(f"!self.matches(r'{_OURS}')", "is a variable that boundedrun sets"),
]


class ChildPolicy(Model):
    """A child runs this run's own template, on part of this run's budget."""

    max: Annotated[int, Field(ge=0, le=MAX_CHILDREN)] = 20
    """How many children one run may start in all."""
    depth: Annotated[int, Field(ge=1, le=MAX_DEPTH)] = 1
    """How many generations there may be. With 2, its children may have children."""
    env: Annotated[list[VariableName], Field(max_length=MAX_VARIABLES)] = []
    """The variables that a parent may set for a child."""


class ChildRequest(Model):
    """A child that the agent has asked for, and that the operator has yet to make."""

    name: Name
    """The name that the agent gave it."""
    id: Word
    """Tells this request from a repetition of it."""
    digest: Word
    """A hash of what the agent sent."""
    goal: Annotated[str, Field(max_length=MAX_GOAL)] = ""
    """What the child is to do."""
    budget: Amounts
    """Its tokens, money and calls."""
    wall_seconds: float
    """Its wall time."""
    attempts: int
    """How many of its starts may fail."""
    roles: Annotated[list[Name], Field(max_length=16)] = []
    """Its roles."""
    env: Annotated[
        dict[str, Annotated[str, Field(max_length=MAX_VALUE)]], Field(max_length=MAX_VARIABLES)
    ] = {}
    """Its variables."""
    refused: Paragraph | None = None
    """Why the API server will not make it."""


class Children(Model):
    """A run's children. Each is a BoundedRun of its own, and their spend is in `ledger.children`."""

    asked: int = 0
    """How many the agent has asked for."""
    requests: Annotated[list[ChildRequest], Field(max_length=MAX_REQUESTS)] = []
    """Those that have yet to be made."""
    stopped: bool = False
    """True while they may not run: this run is stopped, out of time, being checked or done."""
