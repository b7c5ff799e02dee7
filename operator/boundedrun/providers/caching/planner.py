"""Decides where a cache mark will pay for itself, from the prompts that a run has sent to one rung.

A write to the cache costs a quarter more than plain input, and a read saves nine tenths. A write is made
only if the savings so far, and a small share of the bill, would cover its premium were it never read.
A conversation has no savings before its first write, so that one write is made on trust.

A prompt is a row of parts: its tools, its system prompt, and each message. Amounts are in input tokens.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from boundedrun.providers.recent import Recent

LIFETIME_SECONDS = 300
LEAST_TOKENS = 512
"""No provider caches less. One whose own least length is greater ignores the mark, free of charge."""
_PREMIUM, _DISCOUNT = 0.25, 0.9
_SHARE_AT_RISK = 0.015
"""Less than the 2% that the manual promises, because a prompt's tokens are estimated."""
_HABIT = 4
"""This many timely turns in a row show a habit. Each write on trust that is lost multiplies the proof."""
_FIRST_PARTS, _LAST_PARTS, _REMEMBERED = 4, 32, 1024
_NONE = -1


class Prompt(NamedTuple):
    """Each list has an entry for each part, and describes the prompt up to there."""

    digests: list[int]
    tokens: list[float]


class _Visit(NamedTuple):
    """The latest answered call that had a given prefix."""

    at: float
    parts: int
    repeated: int
    """The last of its parts that an earlier call had sent too."""
    turns: int
    """How many calls in a row have each built on the one before, within the cache's lifetime."""
    paused: float
    """How long the run had been paused by then, in all."""

    def is_timely(self, now: float, paused: float) -> bool:
        """The cache expires while a run is paused, but that says nothing of the agent's own pace."""
        return now - self.at - max(paused - self.paused, 0) < LIFETIME_SECONDS


@dataclass
class Plan:
    prompt: Prompt
    visit: _Visit
    read: int = _NONE
    write: int = _NONE
    premium: float = 0
    is_on_trust: bool = False

    @property
    def marks(self) -> list[int]:
        """The part to be read has a mark of its own, since a provider looks back only 20 blocks from one."""
        return [part for part in (self.read, self.write) if part != _NONE]


class Planner:
    def __init__(self) -> None:
        self._visits: Recent[int, _Visit] = Recent(_REMEMBERED)
        self._cached_at: Recent[int, float] = Recent(_REMEMBERED)
        self._open: WeakValueDictionary[int, Plan] = WeakValueDictionary()
        """The writes of calls that are under way, by request. A call that fails takes its plan with it."""
        self._sent = 0
        self._saved = 0.0
        self._unpaid_trust = 0

    def plan(
        self, request_id: int, prompt: Prompt, takes_mark: Callable[[int], bool], now: float, paused: float
    ) -> Plan:
        self._open.pop(request_id, None)
        digests, tokens = prompt
        repeated, earlier = self._longest_repeat(digests, now, paused)
        if earlier is None:
            return Plan(prompt, _Visit(now, len(digests), _NONE, 0, paused))
        is_next_turn = earlier.parts == repeated + 1 < len(digests)
        builds_on_it = earlier.is_timely(now, paused) and (is_next_turn or repeated > earlier.repeated)
        turns = earlier.turns + 1 if builds_on_it else 0
        plan = Plan(
            prompt, _Visit(now, len(digests), repeated, turns, paused), self._longest_cached(digests, now)
        )

        # Only a conversation that keeps all of its history will send its newest parts again.
        goal = len(digests) - 1 if is_next_turn else repeated
        read_tokens = 0 if plan.read == _NONE else tokens[plan.read]
        credit = self._saved + _DISCOUNT * read_tokens + _SHARE_AT_RISK * (self._sent + tokens[-1])
        credit -= sum(other.premium for other in self._open.values())
        affordable = read_tokens + credit / _PREMIUM
        covered, trusted = min(goal, bisect_right(tokens, affordable) - 1), _NONE
        unpaid_trust = 0 if paused > earlier.paused else self._unpaid_trust
        if plan.read == _NONE and turns >= _HABIT ** (unpaid_trust + (not is_next_turn)):
            # A later turn may well be the last, so its newest parts are not taken on trust.
            trusted = goal if turns < _HABIT - 1 else repeated
        candidates = range(max(covered, trusted), plan.read, -1)
        plan.write = next((at for at in candidates if tokens[at] >= LEAST_TOKENS and takes_mark(at)), _NONE)
        plan.is_on_trust = plan.write > covered
        if plan.write != _NONE:
            plan.premium = _PREMIUM * (tokens[plan.write] - read_tokens)
            self._open[request_id] = plan
        return plan

    def settle(self, plan: Plan, input_tokens: int, read: int, written: int) -> None:
        """Learns from the provider's counts, which also show whether a prefix was long enough to cache."""
        digests, visit = plan.prompt.digests, plan.visit
        plan.premium = 0
        self._sent += input_tokens
        self._saved += _DISCOUNT * read - _PREMIUM * written
        self._unpaid_trust = 0 if self._saved > 0 else self._unpaid_trust + bool(plan.is_on_trust and written)
        if plan.read != _NONE and not read:  # The provider has lost it, and may well lose the next one.
            for digest in digests:
                self._cached_at.pop(digest, None)
            visit = visit._replace(turns=0)
        elif read or written:
            for part in plan.marks:
                self._cached_at.put(digests[part], visit.at)
        newest = max(visit.repeated, len(digests) - _LAST_PARTS, _FIRST_PARTS)
        for digest in (*digests[:_FIRST_PARTS], *digests[newest:]):
            self._visits.put(digest, visit)

    def _longest_repeat(self, digests: list[int], now: float, paused: float) -> tuple[int, _Visit | None]:
        """A conversation with a habit of timely turns is still recognised after one long pause."""
        for part in reversed(range(len(digests))):
            visit = self._visits.get(digests[part])
            if visit and visit.is_timely(now, paused):
                return part, visit
            if visit and visit.turns >= _HABIT and visit.parts == part + 1:
                return part, visit
        return _NONE, None

    def _longest_cached(self, digests: list[int], now: float) -> int:
        for part in reversed(range(len(digests))):
            at = self._cached_at.get(digests[part])
            if at is not None and now - at < LIFETIME_SECONDS:
                return part
        return _NONE
