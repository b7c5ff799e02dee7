"""A start: one execution of a run's agent, and the limits that can stop it."""

from enum import IntEnum, auto
from typing import Annotated, Literal

from pydantic import Field

from boundedrun.api.account import Amounts
from boundedrun.api.fields import Line, Model, Paragraph, Time, Word

MAX_AVOIDED = 16
MAX_EPISODES = 1000
MAX_LAST_CALLS = 64
MAX_RECENT_ROUNDS = 256
MAX_REPLACED_PODS = 8

Outcome = Literal["Completed", "Failed", "VerifyFailed", "Stopped", "Evicted", "NoRung", "NeverStarted"]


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
