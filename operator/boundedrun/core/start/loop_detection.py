"""Notices an agent that gets nowhere: call after call, all that it does it has only just done."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

from boundedrun.core.start import sameness

LONGEST_CYCLE = 8
_PAUSE_SECONDS = 1
_USUAL_LOOP, _USUAL_SAMPLES = 20, 50
_POLLS_PER_SAMPLE = 10
_MOST_TOOLS, _LONGEST_NAME = 16, 64
"""A step outlives its request, and nothing counts its memory."""


class Step(NamedTuple):
    """What is kept of one call. Of a single prompt, that is only the hash of the request."""

    exact: int
    shape: int | None = None
    gist: int | None = None
    """Worked out only once the shape has been seen before, which spares most calls the cost."""
    tools: tuple[str, ...] = ()
    length: int = 0
    """The items of its conversation."""
    is_sample: bool = False
    """The same request as the last, for an answer that may differ."""
    may_be_waiting: bool = True

    def repeats(self, earlier: "Step") -> bool:
        return self.exact == earlier.exact or (self.gist is not None and self.gist == earlier.gist)


@dataclass(slots=True)
class Streak:
    """The latest steps of one kind, and for how long none of them has been new."""

    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=LONGEST_CYCLE))
    calls: int = 0
    cycle: int = 0
    """How many calls lay between the last step and its like."""
    _samples: int = 0
    _polls: int = 0
    """These two are among `calls`."""
    _polls_left: int = 0
    _ended_at: float = 0
    _call_seconds: float = 0

    def distance_to(self, step: Step) -> int:
        """How many calls ago its like was made, or 0 if it is new."""
        return next((back for back, each in enumerate(reversed(self.steps), 1) if step.repeats(each)), 0)

    def note(self, step: Step, began_at: float, now: float) -> None:
        distance = self.distance_to(step)
        if distance and began_at < self._ended_at:  # Calls that overlap are parallel samples.
            return
        if distance:
            self._count(step, distance, began_at - self._ended_at)
        else:
            self.calls = self._samples = self._polls = self._polls_left = 0
        self.steps.append(step)
        self._ended_at, self._call_seconds = now, now - began_at

    def note_missed(self, steps: Iterable[Step], count: int, now: float) -> None:
        """Takes it that these calls each took as long as the last, and were evenly spaced up to `now`."""
        lap = max(now - self._ended_at, 0)
        seconds = min(self._call_seconds, lap / count)
        pause = max(lap - count * seconds, 0) / (count + 1)
        for step in steps:
            self.note(step, self._ended_at + pause, min(self._ended_at + pause + seconds, now))

    def _count(self, step: Step, distance: int, pause: float) -> None:
        if pause >= _PAUSE_SECONDS and step.may_be_waiting:
            self._polls_left = distance  # One wait in a cycle makes a poll of all of it.
        calls = (
            1 if self.calls else 1 + distance
        )  # The first repeat shows that the lap before was part of it.
        self.calls, self.cycle = self.calls + calls, distance
        if self._polls_left:
            self._polls += calls
        elif step.is_sample:
            self._samples += calls
        self._polls_left = max(self._polls_left - 1, 0)

    def is_past(self, max_repeats: int | None) -> bool:
        loop, samples = max_repeats or _USUAL_LOOP, max_repeats or _USUAL_SAMPLES
        honest = self._samples + self._polls / _POLLS_PER_SAMPLE
        return (self.calls - self._samples - self._polls) / loop + honest / samples >= 1


class LoopDetector:
    """Fed with answered calls only, so a client's retries never count.

    Single prompts are followed apart from conversations, so that an agent's side calls hide no loop.
    """

    def __init__(self) -> None:
        self._prompts, self._exchanges = Streak(), Streak()
        self._has_new_prompt = False

    @property
    def last_exchange(self) -> Step | None:
        return self._exchanges.steps[-1] if self._exchanges.steps else None

    @property
    def calls_with_nothing_new(self) -> int:
        return max(self._prompts.calls, self._exchanges.calls)

    def step_of(self, action: bytes, outcome: bytes, tools: tuple[str, ...], length: int) -> Step:
        exact = xxhash.xxh3_64_intdigest(outcome, xxhash.xxh3_64_intdigest(action))
        shape = sameness.shape_of(action, outcome)
        tools = tuple(name[:_LONGEST_NAME] for name in tools[:_MOST_TOOLS])
        if all(each.shape != shape for each in self._exchanges.steps):
            return Step(exact, shape, None, tools, length)
        step = Step(exact, shape, sameness.gist_of(action, outcome), tools, length)
        if self._exchanges.distance_to(step):
            return step._replace(may_be_waiting=sameness.may_be_waiting(action, outcome))
        return step

    def is_repeat(self, step: Step) -> bool:
        return bool(self._streak_of(step).distance_to(step))

    def note(self, step: Step, began_at: float, now: float) -> None:
        if self._is_new_task(step):
            self._exchanges = Streak()
        streak = self._streak_of(step)
        streak.note(step, began_at, now)
        if streak is self._prompts:
            self._has_new_prompt |= not streak.calls
            return
        self._has_new_prompt = False
        if not streak.calls and self._prompts.steps:
            self._prompts = Streak()

    def note_missed(self, steps: Iterable[Step], count: int, now: float) -> None:
        """For the turns of this conversation that other replicas have served."""
        self._exchanges.note_missed(steps, count, now)

    def caught(self, step: Step, max_repeats: int | None) -> Streak | None:
        """The loop that this step would go on with, if that has had all the room it gets."""
        streak = self._streak_of(step)
        is_caught = streak.is_past(max_repeats) and streak.distance_to(step) and not self._is_new_task(step)
        return streak if is_caught else None

    def _streak_of(self, step: Step) -> Streak:
        return self._prompts if step.shape is None else self._exchanges

    def _is_new_task(self, step: Step) -> bool:
        """A new prompt, and then a conversation no longer than the last: the next task of a batch."""
        last = self.last_exchange
        return self._has_new_prompt and step.shape is not None and bool(last and step.length <= last.length)
