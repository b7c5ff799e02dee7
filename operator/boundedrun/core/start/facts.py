"""All that the operator knows when it decides about a run, besides the run itself."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from boundedrun.api.start import ModelCard
from boundedrun.core.accounts.booking import NO_ACCOUNT, Booked
from boundedrun.core.routing.gate import NotAdmitted


@dataclass(frozen=True)
class PodStatus:
    """A Job and its pod."""

    exists: bool = False
    pod: str | None = None
    live: bool = False
    """A container is running, or may yet."""
    queued: bool = False
    """The Job is suspended, as Kueue keeps it until its turn."""
    lacks_room: bool = False
    """No node or ResourceQuota has room for it yet."""
    refused: bool = False
    """The cluster's admission control will never accept the pod."""
    main_began: bool = False
    """The main container has run, and not only init containers."""
    started_at: float | None = None
    finished_at: float | None = None
    exit_code: int | None = None
    lost: bool = False
    """The cluster or a person took the pod away, so its exit code says nothing of the work."""
    killed: bool = False
    """The kubelet ended the pod at a limit of the pod's own, such as its ephemeral storage."""
    timed_out: bool = False
    """The Job's own deadline passed."""
    blocked_since: float | None = None
    """Since when it has waited to be made, scheduled or pulled."""
    should_be_gone_at: float | None = None
    grace: float = 0
    """The pod's own time from SIGTERM to SIGKILL."""
    detail: str = ""
    """Why it waits, or how it ended."""
    result: str | None = None
    """The main container's termination message."""


@dataclass
class Clock:
    """The time of a decision. It remembers the first moment at which the decision could differ."""

    now: float
    alarm: float = inf

    def wake_at(self, moment: float) -> None:
        if moment > self.now:
            self.alarm = min(self.alarm, moment)

    def passed(self, moment: float) -> bool:
        self.wake_at(moment)
        return moment <= self.now


@dataclass(frozen=True)
class Facts:
    clock: Clock
    chance: float = 0
    """A random number from 0 to 1, which spreads out backoffs."""
    token_hash: Callable[[int], str] = str
    """Gives the hash of the token for the start with this number."""
    pod: PodStatus = PodStatus()
    """The exit check's pod while the start is verifying, and the agent's before that."""
    verify_output: str = ""
    job_refused: str | None = None
    """Why the API server will never accept the Job."""
    ladder_refusal: NotAdmitted | None = None
    model: ModelCard | None = None
    """What a new start would be told of its first role."""
    quota: Booked = NO_ACCOUNT
    """The answer of the run's quota, batch or parent."""
    independence: str = "NotApplicable"
    reported: bool = True
    """Whether every live gateway has written all that it saw of the start whose agent has exited."""
    dead_grants: frozenset[str] = frozenset()
    """Named by id, not by holder, so that a replica that comes back keeps the new grants that it takes."""

    @property
    def refusal(self) -> NotAdmitted | None:
        return self.ladder_refusal or self.quota.refusal
