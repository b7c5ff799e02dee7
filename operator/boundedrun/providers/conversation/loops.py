"""Shows the loop detector each request of one start."""

from itertools import islice

from boundedrun.core.run.journal import latest_names
from boundedrun.core.start.loop_detection import LONGEST_CYCLE, LoopDetector, Step, Streak
from boundedrun.providers.conversation.exchanges import Exchange, earlier_ends, last_exchange
from boundedrun.providers.request import Request


class LoopWatch:
    def __init__(self) -> None:
        self._detector = LoopDetector()
        self._last_digest: int | None = None
        self._last_length = 0

    def step_of(self, request: Request, exchange: Exchange | None, now: float) -> Step:
        length, is_sample = len(request.payload.items), not request.deterministic
        # Prompts with examples in them look like conversations, but do not grow.
        is_prompt = exchange is None or not (exchange.calls or length > self._last_length)
        self._last_length = length
        if exchange is None or is_prompt:
            return Step(request.digest, is_sample=is_sample)
        step = self._detector.step_of(exchange.action, exchange.outcome, exchange.tools, length)
        if request.digest == self._last_digest:
            return step._replace(is_sample=is_sample)
        if self._detector.is_repeat(step):
            self._catch_up(request, now)
        return step

    def caught(self, step: Step, max_repeats: int | None) -> str | None:
        """What the agent keeps doing, if it must be stopped."""
        streak = self._detector.caught(step, max_repeats)
        if streak is None:
            return None
        return f"{_described(step, streak)} (spec.maxRepeats is {max_repeats or 'not set'})"

    def note_answer(self, step: Step, request_digest: int, began_at: float, now: float) -> None:
        self._last_digest = request_digest
        self._detector.note(step, began_at, now)

    @property
    def calls_with_nothing_new(self) -> int:
        return self._detector.calls_with_nothing_new

    def _catch_up(self, request: Request, now: float) -> None:
        """Other replicas may have served turns since our last. Those may hold the progress, or the loop."""
        detector, last = self._detector, self._detector.last_exchange
        assert last
        ends = [end for end in islice(earlier_ends(request), LONGEST_CYCLE) if end >= last.length]
        if len(ends) < 2 or ends[-1] != last.length:
            return
        steps = (
            detector.step_of(exchange.action, exchange.outcome, exchange.tools, end)
            for end in reversed(ends)
            if (exchange := last_exchange(request, end))
        )
        if (known := next(steps, None)) and known.repeats(last):
            detector.note_missed(steps, len(ends) - 1, now)


def _described(step: Step, streak: Streak) -> str:
    """It names tools, and quotes nothing of the conversation."""
    names = ", ".join(
        latest_names([], [name for each in list(streak.steps)[-streak.cycle :] for name in each.tools])
    )
    if streak.cycle > 1:
        tools = f" ({names})" if names else ""
        return f"the last {streak.calls} calls went round a cycle of {streak.cycle}{tools} with nothing new"
    if step.shape is None:
        return f"the same request was made {streak.calls} times running"
    what = f"call of {names}" if names else "answer"
    return f"the same {what} gave the same result {streak.calls} times running"
