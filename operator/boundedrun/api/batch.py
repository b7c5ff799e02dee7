"""BoundedBatch: many runs under one total."""

from typing import Annotated

from pydantic import ConfigDict, Field

from boundedrun.api.account import SubAccount
from boundedrun.api.fields import (
    GROUP,
    Conditions,
    Dollars,
    Metadata,
    Model,
    Name,
    ObjectName,
    Paragraph,
    Rule,
    Time,
    Tokens,
    Word,
)
from boundedrun.api.run import Handoff, Phase
from boundedrun.api.run_spec import MAX_CALLS, PauseSpan, PositiveSpan, RunSpec
from boundedrun.api.spending import MAX_BUDGET_CHANGES, BudgetChange
from boundedrun.api.start import Limit

BATCH = f"{GROUP}/batch"
"""The label with the batch's name, cut to fit, on each item's run. The operator goes by the UID."""
BATCH_UID = f"{GROUP}/batch-uid"
ITEM = f"{GROUP}/item"

MAX_ITEMS = 10_000
MAX_GOAL = 16384
MAX_PARALLELISM = 500
MAX_REMOVED = 500
MAX_SOURCES = 1000
MAX_VARIABLES = 64
MAX_VALUE = 65536


class BatchBudget(Model):
    """The ceilings of all items together. Raise the one that was hit to go on."""

    tokens: Tokens
    """The most tokens in and out: an integer, or a string with `k` or `M`."""
    cost_usd: Dollars
    """The most dollars that the items may spend, as a plain number."""
    wall_time: PositiveSpan
    """How long the batch may run by the clock, however many items run at once. It rests while none does."""
    calls: Annotated[int, Field(ge=0, le=MAX_CALLS)] | None = None
    """The most billed model calls and upstream requests together. Without it there is no such ceiling."""


class BatchItem(Model):
    """One task. It becomes a run when its turn comes."""

    name: Name
    """What identifies the item. No name is run twice."""
    goal: Annotated[str, Field(max_length=MAX_GOAL)] = ""
    """What the agent is to do. It follows `run.goal`, if there is one."""
    env: Annotated[
        dict[str, Annotated[str, Field(max_length=MAX_VALUE)]], Field(max_length=MAX_VARIABLES)
    ] = {}
    """Variables for the item's containers, as literal text."""


class ItemSource(Model):
    """A ConfigMap of tasks files, in the batch's namespace."""

    name: ObjectName
    """The ConfigMap's name."""
    key: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """The one file to read. Without it, all are read in the order of their keys."""


class ItemRunSpec(RunSpec):
    """The spec of each item's run."""

    pause: PauseSpan = 0
    """As in a run, but `0s` unless it is set, since an item that is paused keeps its slot."""


_RULES = [
    Rule("has(self.items) || has(self.itemsFrom)", "needs items or itemsFrom"),
    Rule("has(self.run.template)", "is needed, because nothing else would start an item", ".run.template"),
    Rule(
        "!has(self.budget.calls) || has(self.run.budget.calls)",
        "is needed with budget.calls, so that each item can book its part of the total",
        ".run.budget.calls",
    ),
    Rule("!has(self.run.parent)", "is set by the operator", ".run.parent"),
    Rule("!has(self.run.suspend) || !self.run.suspend", "would hold every item: use spec.suspend", ".run"),
]


class BatchSpec(Model):
    """The items, the run that each becomes, and their total."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [r.to_json() for r in _RULES]})

    budget: BatchBudget
    """The ceilings of all items together. Raise the one that was hit to go on with what is not done."""
    parallelism: Annotated[int, Field(ge=1, le=MAX_PARALLELISM)] = 4
    """The most items that run at once."""
    # The operator checks that the names differ. Keying the list by them would have the API server track each
    # item's owner, which nearly doubles the object's size and the time of every write.
    items: Annotated[list[BatchItem], Field(max_length=MAX_ITEMS)] = []
    """The tasks, in order. More may be added at any time. Keep more than a few hundred in `itemsFrom`."""
    items_from: Annotated[list[ItemSource], Field(max_length=MAX_SOURCES)] = []
    """ConfigMaps with more tasks, as CSV, JSON Lines, YAML or one goal a line. 10,000 items in all."""
    run: ItemRunSpec
    """The spec of each item's run. Raising its budget resumes the items that were exhausted under it."""
    stop_after_failures: Annotated[int, Field(ge=0, le=MAX_ITEMS)] = 5
    """Stops the batch when this many items have failed alike and none has succeeded. 0 never stops it."""
    suspend: bool = False
    """Starts no more items, and stops the running ones at their next checkpoints. Unset it to go on."""
    resumes: Annotated[int, Field(ge=0)] = 0
    """Raise it by one to go on after an early stop, and to retry items that no ceiling exhausted."""


class Counts(Model):
    """How many items are in each state."""

    total: int = 0
    """All items."""
    queued: int = 0
    """Items that wait for their turn."""
    running: int = 0
    """Items that have their turn, and have not ended."""
    succeeded: int = 0
    """Items that succeeded, whether or not their runs still exist."""
    exhausted: int = 0
    """Items whose runs are exhausted."""
    suspended: int = 0
    """Items that were stopped one by one."""
    deleted: int = 0
    """Items whose runs were deleted before they succeeded. They are not run again."""


class Turns(Model):
    """Which items have had a run, in a form of bounded size. No deleted run is made again."""

    taken: int = 0
    """How many items have had one, those that have since been taken off the list too."""
    prefix: int = 0
    """Every item before this position has had one."""
    digest: Word = ""
    """A hash of the names of those items, which shows whether the list still begins with them."""
    succeeded: int = 0
    """How many have succeeded and closed their bookings. Those with no run now were deleted since."""
    removed: Annotated[dict[str, bool], Field(max_length=MAX_REMOVED)] = {}
    """The items that have had one and are no longer listed, each with whether it succeeded."""


class BatchSpent(Model):
    """What all items have used, those whose runs were deleted too."""

    tokens: int = 0
    """Tokens used, input and output together."""
    cost_usd: float = 0
    """Dollars spent."""
    unconfirmed_usd: float = 0
    """The part of those dollars that was charged as a worst case, because the true figure was lost."""
    calls: int = 0
    """Billed model calls, plus requests sent to upstreams."""
    wall_seconds: float = 0
    """Seconds that the batch had run by `status.runningSince`, or in all if that is absent."""


class BatchColumns(Model):
    """Progress and spend, as `kubectl get` shows them."""

    items: Word
    """Items that succeeded, and all items."""
    tokens: Word
    """Tokens used, and their ceiling."""
    cost: Word
    """Dollars spent, and their ceiling."""
    time: Word
    """Time used, and its ceiling."""


class BatchStatus(Model):
    """Written by the operator. Its size does not depend on the number of items."""

    observed_generation: int = -1
    """The generation of the spec that this describes."""
    phase: Phase = "Pending"
    """Where the batch stands. It is `Succeeded` when every item is, and goes on if more are added."""
    reason: Word = ""
    """Why the batch is in this phase, as one CamelCase word that scripts can rely on."""
    message: Paragraph = ""
    """Why the batch is in this phase, in a sentence."""
    conditions: Conditions = []
    """As for a run, and `Blocked` while failures or a bad list of items keep new ones from starting."""
    counts: Counts = Field(default_factory=Counts)
    """How many items are in each state."""
    spent: BatchSpent = Field(default_factory=BatchSpent)
    """What all items have used."""
    columns: BatchColumns | None = None
    """Progress and spend, for `kubectl get`."""
    handoff: Handoff | None = None
    """Present while the batch is exhausted or suspended."""
    exhaustion: Limit | None = None
    """Why the batch is exhausted. Absent once it goes on."""
    near_limit: Limit | None = None
    """Set while any ceiling is 80% used and items are left."""
    budget_changes: Annotated[list[BudgetChange], Field(max_length=MAX_BUDGET_CHANGES)] | None = None
    """The latest budgets that the batch has had, and who set each."""
    item_reasons: Annotated[dict[str, int], Field(max_length=32)] = {}
    """How many items are exhausted for each reason."""
    account: SubAccount = Field(default_factory=SubAccount)
    """The exact amounts that items have spent and booked."""
    turns: Turns = Field(default_factory=Turns)
    """Which items have had a run."""
    running_since: Time | None = None
    """While the batch's clock runs: the moment up to which `spent.wallSeconds` counts."""
    waiting_since: Time | None = None
    """When the batch began to wait for its items or its quota."""
    resumes: int = 0
    """The value of `spec.resumes` that the operator last saw."""
    notified: Annotated[list[Word], Field(max_length=4)] | None = None
    """The news of this batch that has been queued for the recipients in its ladder's `notify`."""


class BoundedBatch(Model):
    """Runs a list of tasks, a few at a time, each under its own ceiling and all under one total."""

    metadata: Metadata
    spec: BatchSpec
    status: BatchStatus = Field(default_factory=BatchStatus)

    @property
    def is_current(self) -> bool:
        """Whether the operator has seen the spec as it is now."""
        return self.status.observed_generation >= self.metadata.generation
