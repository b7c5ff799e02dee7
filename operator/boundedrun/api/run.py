"""BoundedRun: one agent under one budget."""

from enum import IntEnum, auto
from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from boundedrun.api.account import Amounts
from boundedrun.api.children import Children
from boundedrun.api.fields import GROUP, Clipped, Conditions, Line, Metadata, Model, Paragraph, Time, Word
from boundedrun.api.ledger import Ledger, Provenance
from boundedrun.api.progress import MAX_NOTICES, Notice, Todos
from boundedrun.api.run_spec import MAX_INBOX, RunSpec
from boundedrun.api.spending import MAX_BUDGET_CHANGES, BudgetChange

ACKNOWLEDGED = f"{GROUP}/acknowledged"
"""The annotation that clears an exhausted run's alert. Any value will do; a resume removes it."""

WATCHED_UNTIL = f"{GROUP}/watched-until"
"""The annotation with a time until which the run's spend is written promptly, however large the fleet."""

ABSENT = "absent"
"""In place of the digest of a protected path that does not exist."""

MAX_AVOIDED = 16
MAX_CHECKPOINT_BYTES = 64 * 1024
MAX_CHECKPOINT_ITEMS = 4096
MAX_EPISODES = 1000
MAX_EVIDENCE = 20
MAX_HANDOFF_ITEMS = 50
MAX_HISTORY = 10
MAX_LAST_CALLS = 64
MAX_RECENT_ROUNDS = 256
MAX_REPLACED_PODS = 8
MAX_RESULT = 4096
MAX_VERIFY_OUTPUT = 8192
MAX_VERIFY_TEMPLATE = 128 * 1024

Phase = Literal["Pending", "Running", "Suspended", "Exhausted", "Succeeded"]
Outcome = Literal["Completed", "Failed", "VerifyFailed", "Stopped", "Evicted", "NoRung", "NeverStarted"]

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


class Limit(Model):
    """A limit that was reached."""

    reason: Word
    """Which limit or fault it was, as one CamelCase word."""
    message: Paragraph
    """What happened, in a sentence."""
    at: Time
    """When it happened."""
    ceiling: int | None = None
    """The ceiling that was hit (money in 10^-12 dollars, time in milliseconds). Raise it to resume."""
    needed: Amounts | None = None
    """The smallest amounts that would have let the refused call through."""


class Episode(Model):
    """The calls made under one episode name."""

    name: Word
    """The name that the agent sent in `x-boundedrun-episode`."""
    rounds: int = 0
    """The calls made under this name so far."""
    last_call: Word | None = None
    """Unused. Runs that version 0.1.0 stored may have it."""


class LastCall(Model):
    """How the latest calls for one role or upstream ended."""

    role: Word
    """The role; `/NAME` for an upstream; empty for calls that were refused before they had a role."""
    served_at: Time | None = None
    """When a call was last served."""
    unserved: Limit | None = None
    """Why the last call got no answer, if it got none. Its time is that of the first such call in a row."""
    unserved_at: Time | None = None
    """When a call last went unserved."""


class AvoidedRung(Model):
    """A rung that failed to deliver an answer that the run was charged for."""

    revision: Word
    """The rung, as the ladder's status identifies it."""
    reason: Word
    """How the answer was lost."""
    at: Time
    """When the last answer was lost."""
    losses: int = 1
    """How many answers in a row were lost at this rung."""


class Stage(IntEnum):
    """How far a start has come, in order. It is derived by `Start.stage`, and never stored."""

    LAUNCHING = auto()  # Its Job has yet to be made.
    STARTING = auto()  # Its Job exists, and no container has begun.
    RUNNING = auto()
    STOPPING = auto()  # The agent was asked to stop, and has its grace period to save a checkpoint.
    CANCELLED = auto()  # Its pod is being terminated.
    EXITED = auto()  # The agent is gone, and the gateways may have more to report.
    VERIFYING = auto()
    ENDED = auto()


class ModelCard(Model):
    """What an agent is told of the model behind a role."""

    role: Word
    """The role."""
    name: Line
    """The usual name of the top rung's model, or the role's own if that name would not select the role."""
    max_input_tokens: int | None = None
    """The longest prompt that the model takes, where known."""
    max_output_tokens: int | None = None
    """The longest answer that it writes, where known."""
    tools: bool = True
    """Whether it takes tools."""
    images: bool = True
    """Whether it takes images."""


class Start(Model):
    """One execution of the agent, as one Job. A run makes a new start after a failure or a resume."""

    number: int
    """The start's number. The first is 1."""
    job: Word
    """The name of its Job, and of the Secret with its token. Empty in a run with no template."""
    created_at: Time
    """When the run was admitted for this start."""
    launched: bool = False
    """True once the Job is known to exist. It is then never made again."""
    pod: Line | None = None
    """The one pod that may run. It is held by a scheduling gate until it is named here."""
    pod_named_at: Time | None = None
    """When `pod` was set. `spec.startTimeout` counts from here."""
    queued_since: Time | None = None
    """Set while its Job or pod waits for a queue, a node or a ResourceQuota."""
    dequeued_at: Time | None = None
    """When the last such wait ended. `spec.startTimeout` counts from no earlier."""
    replaced_pods: Annotated[list[Line], Field(max_length=MAX_REPLACED_PODS)] = []
    """The latest pods that were deleted because the Job was suspended."""
    token_hash: Word | None = None
    """SHA-256 of the only token that the gateway accepts."""
    model: ModelCard | None = None
    """What the pod's variables say of the first role. The name selects that role until the start ends."""
    wall_seconds_before: float = 0
    """Wall time that earlier pods used."""
    started_at: Time | None = None
    """When its first container began, or with no template, when its first call came."""
    clock_stopped_at: Time | None = None
    """When it stopped being charged wall time."""
    hit: Limit | None = None
    """The limit that stopped this start. Its calls wait while it is paused, and are refused otherwise."""
    paused_until: Time | None = None
    """Set while it is paused: when it will be stopped, unless the run is extended first."""
    gave_up_at: Time | None = None
    """When the agent first gave up on a call in this pause, or was told to try it again."""
    paused_seconds: float = 0
    """The length of its pauses that are over. They use no wall time."""
    pauses: int = 0
    """How often it has gone on after a pause."""
    no_rung: Limit | None = None
    """Why the last call of some role got no answer. While set, the start can succeed only by `verify`."""
    wrap_up: Limit | None = None
    """The ceiling for which the agent was asked to wrap up. While set, it can succeed only by `verify`."""
    last_calls: Annotated[list[LastCall], Field(max_length=MAX_LAST_CALLS)] = []
    """How each role's last call ended."""
    avoided: Annotated[list[AvoidedRung], Field(max_length=MAX_AVOIDED)] = []
    """Rungs that lost a charged answer. Calls skip them while another rung can serve."""
    episodes: Annotated[list[Episode], Field(max_length=MAX_EPISODES)] = []
    """The episodes that the agent has named in this start."""
    recent_rounds: Annotated[list[Word], Field(max_length=MAX_RECENT_ROUNDS)] = []
    """The latest calls that count as rounds, so that none is counted or given back twice."""
    stop_asked_at: Time | None = None
    """When the operator asked the agent to stop."""
    stop_heard_at: Time | None = None
    """When the reply to a checkpoint told the agent to stop."""
    cancelled_at: Time | None = None
    """When the operator began to terminate the pod."""
    evicted_at: Time | None = None
    """When the cluster or a person began to take its pod away. Checkpoints answer `stop` from then on."""
    exited_at: Time | None = None
    """When the operator saw that the agent had exited."""
    exit_code: int | None = None
    """The agent's exit code."""
    killed: bool = False
    """True if the kubelet ended the pod at a limit of the pod's own. That is a failure, even on exit 0."""
    verify_created_at: Time | None = None
    """When the operator decided to run the exit check."""
    verify_launched: bool = False
    """True once the exit check's Job is known to exist."""
    verify_evictions: int = 0
    """How often the exit check lost its pod, and was run again."""
    outcome: Outcome | None = None
    """How it ended. `Failed` and `VerifyFailed` cost an attempt."""
    message: Line = ""
    """How it ended, in a sentence."""

    @property
    def clock_offset(self) -> float:
        """Add this to the time since `started_at` for the wall time that the whole run has used."""
        return self.wall_seconds_before - self.paused_seconds

    @property
    def stage(self) -> Stage:
        marks = (
            (self.outcome, Stage.ENDED),
            (self.verify_created_at, Stage.VERIFYING),
            (self.exited_at, Stage.EXITED),
            (self.cancelled_at, Stage.CANCELLED),
            (self.stop_asked_at, Stage.STOPPING),
            (self.started_at, Stage.RUNNING),
        )
        earliest = Stage.STARTING if self.launched else Stage.LAUNCHING
        return next((stage for mark, stage in marks if mark is not None), earliest)


class PastStart(Model):
    """A start that has ended."""

    number: int
    """The start's number."""
    job: Word
    """The name of its Job."""
    ended_at: Time
    """When it ended."""
    wall_seconds: float
    """The wall time that it used."""
    outcome: Outcome
    """How it ended."""
    message: Line
    """How it ended, in a sentence."""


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
