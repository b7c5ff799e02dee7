"""What a user declares about a run."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, WithJsonSchema, model_validator

from boundedrun import presets
from boundedrun.api import units
from boundedrun.api.account import Parent
from boundedrun.api.children import ChildPolicy
from boundedrun.api.fields import (
    Dollars,
    Duration,
    Json,
    Model,
    Name,
    ObjectName,
    PositiveDuration,
    Rule,
    Tokens,
    from_text,
    keyed_by,
)

MAX_ALIASES = 64
MAX_ATTEMPTS = 1000
MAX_CALLS = 10**12
MAX_INBOX = 128
MAX_INBOX_BYTES = 512 * 1024
MAX_MODEL_NAME = 256
MAX_PAUSE_SECONDS = 86400
MAX_ROLES = 16
MAX_SECONDS = 3650 * 86400
PRESET_WORKSPACE_SIZE = "1Gi"

# Kubernetes counts a Job's deadline in 64 bits of nanoseconds, and fails at once a Job whose deadline
# overflows them. A longer time is a way to say "never", and ten years says that too.
_AT_MOST_TEN_YEARS = AfterValidator(lambda seconds: min(seconds, MAX_SECONDS))
Span = Annotated[Duration, _AT_MOST_TEN_YEARS]
PositiveSpan = Annotated[PositiveDuration, _AT_MOST_TEN_YEARS]

# CEL's own `duration()` reads no days.
_IN_SECONDS = (
    "self.findAll('[0-9]+(?:[.][0-9]+)?[smhd]').map(part, double(part.substring(0, size(part) - 1)) * "
    "(part.endsWith('d') ? 86400.0 : part.endsWith('h') ? 3600.0 : part.endsWith('m') ? 60.0 : 1.0)).sum()"
)
PauseSpan = Annotated[Duration, Rule(f"{_IN_SECONDS} <= {MAX_PAUSE_SECONDS}.0", "must be at most 24h")]


class Budget(Model):
    """The ceilings. Raise the one that was hit to resume the run."""

    tokens: Tokens
    """The most tokens in and out, cached input and reasoning too: an integer, or a string with `k` or `M`."""
    cost_usd: Dollars
    """The most dollars that the run may spend, as a plain number."""
    wall_time: PositiveSpan
    """How long the agent's pods may run, added up across starts. More than ten years counts as ten."""
    attempts: Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)]
    """The run is exhausted when this many starts have failed."""
    calls: Annotated[int, Field(ge=0, le=MAX_CALLS)] | None = None
    """The most billed model calls and upstream requests together. Without it there is no such ceiling."""


ProtectedPath = Annotated[
    str,
    Field(min_length=1, max_length=256),
    Rule(
        r"!self.startsWith('/') && !self.matches(r'(^|/)\.\.(/|$)')",
        "must be a path inside the workspace, relative to it",
    ),
    Rule("!self.matches('[*?]')", "must name a file or a folder: patterns are not expanded"),
]


class Verify(Model):
    """The exit check. It runs in a pod of its own, with the workspace and without a token."""

    command: Annotated[list[Annotated[str, Field(max_length=8192)]], Field(min_length=1, max_length=64)]
    """The run succeeds only if this exits 0. It runs in the workspace, if there is one."""
    image: Annotated[str, Field(min_length=1, max_length=512)] | None = None
    """Defaults to the agent's image."""
    timeout: PositiveSpan = 600
    """The check fails after this long. It is not charged to the wall time."""
    protect: Annotated[list[ProtectedPath], Field(max_length=32)] = []
    """Files or folders of the workspace that must be as they were before the agent first started."""


class Workspace(Model):
    """A volume at /workspace that outlasts attempts and exhaustion."""

    size: (
        Annotated[
            str,
            Field(max_length=16),
            Rule(
                r"self.matches(r'^[0-9]+(\.[0-9]+)?([KMGT]i|[kMGT])$')", "must be a size such as 500Mi or 1Gi"
            ),
        ]
        | None
    ) = None
    """Makes a PersistentVolumeClaim of this size, which is deleted with the run."""
    storage_class_name: ObjectName | None = None
    """The storage class of that PersistentVolumeClaim."""
    claim_name: ObjectName | None = None
    """Uses a PersistentVolumeClaim of your own, which is never deleted."""


class InboxItem(Model):
    """New work for a running agent."""

    id: Name
    """What the agent names in `ack` once the work is finished."""
    text: Annotated[
        str, Field(max_length=4096), Rule("self == oldSelf", "cannot be changed: give new work a new id")
    ]
    """A description of the work."""


def _inbox_bytes(inbox: str) -> str:
    """JSON writes these characters as escapes of up to six bytes."""
    escaped = r"i.text.findAll(r'[<>&\x00-\x08\x0b-\x1f]')"
    return f"{inbox}.map(i, size(bytes(i.text)) + 5 * size({escaped})).sum()"


# A run that was stored with a larger inbox can still be updated, as long as its inbox does not grow.
_INBOX_FITS = {
    "rule": f"oldSelf.hasValue() && self == oldSelf.value() || {_inbox_bytes('self')} <= {MAX_INBOX_BYTES} "
    "|| oldSelf.hasValue() && size(self) < size(oldSelf.value())",
    "optionalOldSelf": True,
    "message": f"may hold {MAX_INBOX_BYTES // 1024} KiB of text in all: remove the items that "
    "status.acknowledged lists, or put long texts in the workspace",
}
Inbox = Annotated[
    list[InboxItem],
    Field(max_length=MAX_INBOX, json_schema_extra={"x-kubernetes-validations": [_INBOX_FITS]}),
    keyed_by("id"),
]


class ExitReport(Model):
    """How the agent of a run with no template ended."""

    start: Annotated[int, Field(ge=1)]
    """The start that it ends, as in `status.start.number`. A report on an earlier start is ignored."""
    code: Annotated[int, Field(ge=0, le=255)]
    """The agent's exit code."""
    result: Annotated[str, Field(max_length=4096)] | None = None
    """What the agent wrote to `$BOUNDEDRUN_RESULT`, for `status.result`."""


class HandoffOptions(Model):
    """How the handoff is written."""

    summarize: bool = False
    """Reserves part of the budget for one call that summarises the last conversation into status."""


_CONTAINER: Json = {
    "type": "object",
    "x-kubernetes-preserve-unknown-fields": True,
    "required": ["name", "image"],
    "properties": {
        "name": {"type": "string", "description": "The container's name."},
        "image": {"type": "string", "description": "Its image. The embedded cluster ignores it."},
    },
}
PodTemplate = Annotated[
    Json,
    WithJsonSchema(
        {
            "type": "object",
            "required": ["spec"],
            "properties": {
                "metadata": {
                    "type": "object",
                    "description": "Labels and annotations for the pod.",
                    "properties": {
                        field: {
                            "type": "object",
                            "description": f"The pod's {field}.",
                            "additionalProperties": {"type": "string"},
                        }
                        for field in ("labels", "annotations")
                    },
                },
                "spec": {
                    "type": "object",
                    "description": "Any pod spec.",
                    "x-kubernetes-preserve-unknown-fields": True,
                    "required": ["containers"],
                    "properties": {
                        "containers": {
                            "type": "array",
                            "description": "The agent is the one named `agent`, else the first.",
                            "minItems": 1,
                            "items": _CONTAINER,
                        }
                    },
                },
            },
        }
    ),
]


def main_container(template: Json) -> Json:
    containers: list[Json] = template["spec"]["containers"]
    return next((each for each in containers if each["name"] == "agent"), containers[0])


Fallback = Annotated[
    Literal["Immediately", "Never"] | float,
    from_text(lambda text: text if text in ("Immediately", "Never") else units.parse_duration(text)),
    WithJsonSchema({"type": "string", "maxLength": 48}),
    Rule(
        f"self in ['Immediately', 'Never'] || self.matches(r'{units.DURATION_PATTERN}')",
        "must be Immediately, Never, or a duration such as 2m",
    ),
]


def _fixed(field: str, why: str) -> Rule:
    """A rule on the field itself would not run when the field is added or removed."""
    return Rule(
        f"has(self.{field}) == has(oldSelf.{field}) "
        f"&& (!has(self.{field}) || self.{field} == oldSelf.{field})",
        f"cannot be changed, added or removed: {why}",
        f".{field}",
    )


def _needs_template(field: str, why: str) -> Rule:
    return Rule(f"has(self.template) || !has(self.{field})", f"needs spec.template: {why}", f".{field}")


_RULES = [
    Rule("has(self.template) == has(oldSelf.template)", "cannot be added or removed", ".template"),
    _needs_template("verify", "the check runs in a pod like the agent's"),
    _needs_template("children", "a child runs its parent's pod"),
    Rule(
        "has(self.children) == has(oldSelf.children)", "cannot be added or removed: set its max", ".children"
    ),
    _needs_template("workspace", "only the run's own pods can mount it"),
    Rule("!has(self.template) || !has(self.exit)", "is only for a run with no template", ".exit"),
    _fixed("verify", "a run must pass the check that it began with"),
    _fixed("workspace", "it holds the run's work"),
    _fixed("agent", "the workspace holds its session"),
    _fixed("change", "the record of who built and graded is kept under it"),
    _fixed("parent", "the run's budget is booked from it"),
    _fixed("ladder", "the quota is kept under it; edit the ladder to swap models"),
    Rule(
        "!has(self.verify) || !has(self.verify.protect) || size(self.verify.protect) == 0 "
        "|| has(self.workspace) || has(self.agent)",
        "needs spec.workspace, where the protected paths are",
        ".verify.protect",
    ),
    Rule(
        "!has(self.aliases) || self.aliases.all(name, self.aliases[name] in self.roles)",
        "each alias must map to one of spec.roles",
        ".aliases",
    ),
    Rule(
        f"!has(self.aliases) || self.aliases.all(name, size(name) <= {MAX_MODEL_NAME})",
        f"a name or a pattern has at most {MAX_MODEL_NAME} characters",
        ".aliases",
    ),
]


class RunSpec(Model):
    """The agent, its goal and its ceilings."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [r.to_json() for r in _RULES]})

    goal: Annotated[str, Field(max_length=16384)] = ""
    """What the agent is to do. It is written into the agent's brief and into the handoff."""
    agent: Annotated[str, Field(max_length=63, json_schema_extra={"enum": [*presets.NAMES]})] | None = None
    """A preset, which runs that agent on the goal. `template` then needs only an image."""
    budget: Budget
    """The ceilings. Raise the one that was hit to resume the run."""
    template: PodTemplate = {}
    """The agent's pod. An edit applies from the next start. With none, see `status.tokenSecret`."""
    exit: ExitReport | None = None
    """For a run with no template: reports that its agent has exited, as `boundedrun wrap` does."""
    ladder: ObjectName = "default"
    """The FleetLadder that serves the roles and upstreams."""
    roles: Annotated[list[Name], Field(max_length=MAX_ROLES)] = ["worker"]
    """The roles that the agent may name as its model. The first is its main role."""
    aliases: Annotated[dict[str, Name], Field(max_length=MAX_ALIASES)] = {}
    """Maps a model name that is fixed in the agent's code to a role. A `*` in it stands for any text."""
    upstreams: Annotated[list[Name], Field(max_length=32)] = []
    """Providers of type `http` that the agent may reach at `/upstream/NAME/`."""
    fallback: Fallback = "Immediately"
    """When to step down: `Immediately`, after waiting a duration for the top rung, or `Never`."""
    max_output_tokens: Annotated[int, Field(ge=16, le=10_000_000)] = 32_000
    """The output cap of a request that sets none."""
    cache: Literal["Deterministic", "Never"] = "Deterministic"
    """Whether answers to temperature 0, embeddings and cacheable GETs are reused within this run."""
    prompt_cache: Literal["Auto", "Never"] = "Auto"
    """Whether the gateway asks providers to cache the prompts of an agent that does not ask for itself."""
    record: Literal["Metadata", "Content"] = "Metadata"
    """What the history keeps of each call. With `Content` it keeps prompts and answers too."""
    rounds_per_episode: Annotated[int, Field(ge=1, le=10_000)] = 4
    """The most calls under one `x-boundedrun-episode` name in one start."""
    max_repeats: Annotated[int, Field(ge=2, le=10**9)] | None = None
    """Calls in a row with nothing new, before `NoProgress`. Without it: 20, or 50 of the same request."""
    notices: bool | None = None
    """Whether the model is told what is left at 50% and 80%, and to wrap up at 95%. On with `agent`."""
    verify: Verify | None = None
    """The exit check. It cannot be changed or removed."""
    workspace: (
        Annotated[Workspace, Rule("has(self.size) != has(self.claimName)", "needs one of size and claimName")]
        | None
    ) = None
    """A volume that outlasts attempts and exhaustion. With `agent`, the default is one of 1Gi."""
    change: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """Runs in a namespace with the same value share one record of which models built and graded."""
    handoff: HandoffOptions | None = None
    """How the handoff is written."""
    inbox: Inbox = []
    """New work, given in order at each checkpoint, or else to the agent's model. 512 KiB in all."""
    pause: PauseSpan = 3600
    """How long an exhausted agent with no checkpoint is kept waiting for an extension. `0s` stops it."""
    freeze: bool = False
    """Adds a sidecar that stops the agent's processes once it has given up on a paused call."""
    suspend: bool = False
    """Stops the agent at its next checkpoint. Unset it to resume."""
    resumes: Annotated[int, Field(ge=0)] = 0
    """Raise it by one to resume a run that was exhausted by something other than its budget."""
    start_timeout: PositiveSpan = 300
    """How long to wait for a ladder, a live rung, or a pod that cannot start."""
    queue_timeout: PositiveSpan = 86400
    """How long to wait for quota, a slot, a queue such as Kueue, or a node."""
    children: ChildPolicy | None = None
    """Lets the agent start child runs on part of its budget. It cannot be added or removed later."""
    parent: Parent | None = None
    """Set by the operator on a batch's items and a run's children, which book their budgets from it."""
    grace_period: Span = 30
    """How long a stopped agent has to checkpoint before it is cancelled."""
    ttl_seconds_after_success: Annotated[int, Field(ge=0), _AT_MOST_TEN_YEARS] | None = None
    """Deletes the run this long after it succeeds, unless Argo CD or Flux would make it again."""

    @model_validator(mode="after")
    def _give_a_preset_its_workspace(self) -> Self:
        """The schema cannot make one field's default depend on another field."""
        if self.agent and self.template and self.workspace is None:
            self.workspace = Workspace(size=PRESET_WORKSPACE_SIZE)
        return self

    @property
    def continues_session(self) -> bool:
        """Whether a later start takes up the agent's own conversation. A user's command may not."""
        if not (self.agent and self.template) or main_container(self.template).get("command"):
            return False
        return presets.load(self.agent).continues_session

    @property
    def needs_ladder(self) -> bool:
        return bool(self.roles or self.upstreams)

    @property
    def is_child(self) -> bool:
        return self.parent is not None and self.parent.kind == "BoundedRun"

    @property
    def is_item(self) -> bool:
        return self.parent is not None and self.parent.kind == "BoundedBatch"

    @property
    def is_external(self) -> bool:
        """Whether the agent runs elsewhere, and not in a pod of this run."""
        return not self.template

    @property
    def is_bound_to_a_node(self) -> bool:
        """Such a pod is never scheduled, so no scheduling gate can hold it."""
        return bool(self.template.get("spec", {}).get("nodeName"))

    @property
    def sends_notices(self) -> bool:
        return self.agent is not None if self.notices is None else self.notices

    @property
    def summarizes(self) -> bool:
        return bool(self.handoff and self.handoff.summarize and self.roles)
