"""BoundedRun: one agent under one budget."""

from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from boundedrun.api.children import Children
from boundedrun.api.fields import GROUP, Clipped, Conditions, Line, Metadata, Model, Paragraph, Time, Word
from boundedrun.api.ledger import Ledger, Provenance
from boundedrun.api.progress import MAX_NOTICES, Notice, Todos
from boundedrun.api.run_spec import MAX_INBOX, RunSpec
from boundedrun.api.spending import MAX_BUDGET_CHANGES, BudgetChange
from boundedrun.api.start import MAX_EPISODES, Limit, PastStart, Start

ACKNOWLEDGED = f"{GROUP}/acknowledged"
"""The annotation that clears an exhausted run's alert. Any value will do; a resume removes it."""

WATCHED_UNTIL = f"{GROUP}/watched-until"
"""The annotation with a time until which the run's spend is written promptly, however large the fleet."""

ABSENT = "absent"
"""In place of the digest of a protected path that does not exist."""

MAX_CHECKPOINT_BYTES = 64 * 1024
MAX_CHECKPOINT_ITEMS = 4096
MAX_EVIDENCE = 20
MAX_HANDOFF_ITEMS = 50
MAX_HISTORY = 10
MAX_RESULT = 4096
MAX_VERIFY_OUTPUT = 8192
MAX_VERIFY_TEMPLATE = 128 * 1024

Phase = Literal["Pending", "Running", "Suspended", "Exhausted", "Succeeded"]

Step = Annotated[int | str, WithJsonSchema({"x-kubernetes-int-or-string": True, "maxLength": 256})]
CheckpointText = Annotated[str, Field(max_length=MAX_CHECKPOINT_BYTES)]
CheckpointList = Annotated[list[CheckpointText], Field(max_length=MAX_CHECKPOINT_ITEMS)]
HandoffList = Annotated[list[Line], Field(max_length=MAX_HANDOFF_ITEMS)]


class Spent(Model):
    """What the run has used, across all starts."""

    tokens: int = 0
    """Tokens used, input and output together."""
    cost_usd: float = 0
    """Dollars spent."""
    cached_tokens: int = 0
    """The input tokens that were read from providers' prompt caches."""
    saved_usd: float = 0
    """Dollars that the prompt caches saved, less the premiums for writing to them."""
    calls: int = 0
    """Billed model calls, plus requests sent to upstreams."""
    attempts: int = 0
    """Starts that failed."""
    wall_seconds: float = 0
    """Seconds that the agent's pods have run, as of the last status write."""


class Columns(Model):
    """Spend against budget, as `kubectl get` shows it."""

    tokens: Word
    """Tokens used, and their ceiling."""
    cost: Word
    """Dollars spent, and their ceiling."""
    time: Word
    """Wall time used, and its ceiling."""
    attempts: Word
    """Failed starts, and their ceiling."""
    calls: Word
    """Calls made, and their ceiling if there is one."""


class Checkpoint(Model):
    """The progress that the agent last saved."""

    sequence: int = 0
    """The checkpoint's number. Send it in `If-Match` to save the next only if this is still the latest."""
    start: int = 0
    """The number of the start that saved it."""
    at: Time | None = None
    """When it was saved."""
    digest: Word = ""
    """A hash of its content, by which a repeated request is recognised."""
    step: Step = 0
    """Where the agent is: a number or a name."""
    done: CheckpointList = []
    """What is finished."""
    remaining: CheckpointList = []
    """What is left."""
    blocker: CheckpointText | None = None
    """What stands in the way."""
    state: CheckpointText | None = None
    """The agent's own state: the JSON text that it sent, unchanged."""
    unfinished_episodes: Annotated[list[Word], Field(max_length=MAX_EPISODES)] = []
    """Episodes that ran out of rounds. Naming one in `done` clears it."""


class Evidence(Model):
    """One line of the run's recent history."""

    at: Time
    """When it happened."""
    text: Line
    """What happened."""
    reason: Word | None = None
    """The reason of the Warning Event that was posted for it, if one was."""


class VerifyResult(Model):
    """The last exit check."""

    start: int
    """The number of the start whose work was checked."""
    passed: bool
    """Whether it passed."""
    output: Annotated[str, Clipped(MAX_VERIFY_OUTPUT)] = ""
    """The end of its output."""


class VerifyPod(Model):
    """The template that the exit check's pod is made from."""

    template: Annotated[str, Field(max_length=MAX_VERIFY_TEMPLATE)]
    """The parts of `spec.template` that the check uses, with the run's labels and annotations, as JSON."""
    fixed: bool = False
    """True once the agent has run. No edit reaches the check after that."""


class Summary(Model):
    """A summary of the agent's last conversation, written by a model."""

    start: int
    """The number of the start that it covers."""
    replica: Line | None = None
    """The gateway replica that is requesting the summary."""
    written_by: Line | None = None
    """The model that wrote it. Absent until the model has answered."""
    done: HandoffList = []
    """What is finished."""
    remaining: HandoffList = []
    """What is left."""
    blocker: Line = ""
    """What stands in the way."""


class Handoff(Model):
    """What a person or another agent needs to take over the work."""

    goal: Paragraph = ""
    """The run's `spec.goal`."""
    done: HandoffList = []
    """What is finished."""
    remaining: HandoffList = []
    """What is left."""
    blocker: Annotated[str, Clipped(4096)]
    """What stopped the run."""
    evidence: HandoffList = []
    """What led up to it."""
    spent: Line
    """Spend against budget."""
    spending: HandoffList | None = None
    """Why it cost that much: the dearest calls, the prompt's growth, cache misses and repeats."""
    models: HandoffList = []
    """The models that did the work, with their calls and cost."""
    files: Line | None = None
    """The volume that holds the workspace."""
    source: Line
    """Who wrote `done` and `remaining`: a checkpoint, a to-do list, the gateway's counts, or a model."""
    next: Paragraph
    """The command that resumes the run."""
    outlook: Paragraph | None = None
    """How long the agent stays paused, and a warning if a resume would start it from zero."""


class Safeguards(Model):
    """Which of the protections that need the agent's cooperation are in force."""

    episodes: bool = False
    """True once the agent has named an episode."""
    independence: Word = "NotApplicable"
    """`Model` or `Family` if the ladder's independence rule applies to this run, else `NotApplicable`."""


class RunStatus(Model):
    """Written by the operator and the gateways, never by the agent."""

    observed_generation: int = -1
    """The generation of the spec that this describes."""
    phase: Phase = "Pending"
    """Where the run stands. A `Pending` run waits to be admitted or to retry. Only `Succeeded` is final."""
    reason: Word = ""
    """Why the run is in this phase, as one CamelCase word that scripts can rely on."""
    message: Paragraph = ""
    """Why the run is in this phase, in a sentence."""
    conditions: Conditions = []
    """`Succeeded`, `Exhausted`, `Paused`, `Admitted`, and kstatus's `Ready`, `Reconciling` and `Stalled`."""
    spent: Spent = Field(default_factory=Spent)
    """What the run has used, with its children that have ended."""
    columns: Columns | None = None
    """Spend against budget, for `kubectl get`."""
    checkpoint: Checkpoint | None = None
    """The last checkpoint."""
    result: Annotated[str, Clipped(MAX_RESULT)] | None = None
    """What the last start that exited wrote to the file `$BOUNDEDRUN_RESULT`."""
    todos: Todos | None = None
    """The agent's own to-do list, as its tool calls show it."""
    notices: Annotated[list[Notice], Field(max_length=MAX_NOTICES)] = []
    """The budget notices and inbox items that the gateway has added to the agent's conversation."""
    handoff: Handoff | None = None
    """Present while the run is exhausted or suspended."""
    provenance: Provenance = Field(default_factory=Provenance)
    """Which models did the work."""
    safeguards: Safeguards = Field(default_factory=Safeguards)
    """Whether episodes and independence are in force."""
    ledger: Ledger = Field(default_factory=Ledger)
    """The exact amounts from which `spent` is derived."""
    budget_changes: Annotated[list[BudgetChange], Field(max_length=MAX_BUDGET_CHANGES)] | None = None
    """The latest budgets that the run has had, and who set each."""
    start: Start | None = None
    """The latest start."""
    token_secret: Line | None = None
    """With no template: the Secret whose key `token` holds the run's token. Set once that Secret exists."""
    history: Annotated[list[PastStart], Field(max_length=MAX_HISTORY)] = []
    """The latest starts that have ended."""
    evidence: Annotated[list[Evidence], Field(max_length=MAX_EVIDENCE)] = []
    """The latest checkpoints, unfinished episodes, cut answers and overruns."""
    exhaustion: Limit | None = None
    """Why the run is exhausted. Absent once it resumes."""
    resumes: int = 0
    """The value of `spec.resumes` when the run was last exhausted."""
    evictions: int = 0
    """How many pods the cluster has taken away since the last resume."""
    outages: int = 0
    """How many starts in a row ended because no rung could serve a call."""
    children: Children | None = None
    """With `spec.children`: how many have been asked for, and those that have yet to be made."""
    waiting_since: Time | None = None
    """When the run began to wait for its ladder."""
    queued_since: Time | None = None
    """When the run began to wait for its quota, its batch or its parent to have room."""
    next_start_at: Time | None = None
    """When the next start is due, after one that failed."""
    verify: VerifyResult | None = None
    """The last exit check."""
    verify_pod: VerifyPod | None = None
    """A copy of the pod template for the exit check, which later edits cannot change."""
    no_calls: bool | None = None
    """True if a run with roles succeeded, and no model call reached the gateway. It may have its own key."""
    baseline: Annotated[list[Word], Field(max_length=32)] | None = None
    """A digest of each protected path, from before the agent first started; or `absent`."""
    acknowledged: Annotated[list[Word], Field(max_length=MAX_INBOX)] = []
    """Inbox items that the agent has finished."""
    delivered: Annotated[list[Word], Field(max_length=MAX_INBOX)] = []
    """The open inbox items that the agent has had from the run API."""
    summary: Summary | None = None
    """A model's summary of the last conversation, if `spec.handoff.summarize` is set."""
    near_limit: Limit | None = None
    """Set while any ceiling is 80% used."""
    notified: Annotated[list[Word], Field(max_length=4)] | None = None
    """The news of this run that has been queued for the recipients in its ladder's `notify`."""
    over_quota: Line | None = None
    """Why its quota, batch or parent does not admit `spec.budget`. Meanwhile `ledger.budget` is in force."""
    quota_room: int | None = None
    """While exhausted: the highest `budget.costUSD` that there was room for, in 10^-12 dollars."""

    def has_checkpoint_of(self, start: Start) -> bool:
        return bool(self.checkpoint and self.checkpoint.sequence and self.checkpoint.start == start.number)

    @property
    def open_start(self) -> Start | None:
        """The latest start, unless it has ended. While there is one, a pod of the run may be alive."""
        return self.start if self.start and self.start.outcome is None else None


class BoundedRun(Model):
    """Runs an agent as a Job under a budget of tokens, dollars, time and attempts that it cannot exceed."""

    metadata: Metadata
    spec: RunSpec
    status: RunStatus = Field(default_factory=RunStatus)

    @property
    def is_current(self) -> bool:
        """Whether the operator has seen the spec as it is now."""
        return self.status.observed_generation >= self.metadata.generation
