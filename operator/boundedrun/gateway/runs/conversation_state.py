"""What one replica remembers of the conversations of one start."""

from dataclasses import dataclass, field

from boundedrun.providers.conversation.loops import LoopWatch


@dataclass(slots=True)
class ConversationState:
    loops: LoopWatch = field(default_factory=LoopWatch)
    resumes: int = 0
    """The value of `spec.resumes` when `loops` was begun."""
    top_rank: int = 0
    """The highest `Notice.rank` of any request so far. Lesser ones are taken for the agent's side calls."""
    is_telling: bool = False
    """Set while a call with a new notice is open, so that the calls beside it do not get it too."""
    tell_after: float = 0
    """After a write has failed, calls do not wait for another until then."""
    heard: set[tuple[str, str | None, str]] = field(default_factory=set)
    """The notices that a model has answered, and that status may not show yet."""
