"""Notes what makes a run's calls dear. A gateway does this for each call, so it only compares and adds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from boundedrun.api.ledger import Provenance
from boundedrun.api.spending import MAX_DEAREST, DearCall, Spending

_RECENT_TURNS = 64


class Billed(NamedTuple):
    pico: int
    input_tokens: int
    output_tokens: int
    at: float
    model: str


class Turns:
    """What one replica remembers of a start's answered calls."""

    def __init__(self) -> None:
        self._recent: dict[int, None] = {}
        self._largest_prompt = 0

    def is_repeat(self, digest: int) -> bool:
        if digest in self._recent:
            return True
        self._recent[digest] = None
        if len(self._recent) > _RECENT_TURNS:
            del self._recent[next(iter(self._recent))]
        return False

    def growth(self, prompt_tokens: int) -> int:
        """Against the largest prompt, not the last: an agent's small side calls come between its turns."""
        before, self._largest_prompt = self._largest_prompt, max(self._largest_prompt, prompt_tokens)
        return self._largest_prompt - before if before else 0


@dataclass(slots=True)
class SpendingNotes:
    """Since the replica's last write."""

    dearest: list[Billed] = field(default_factory=list)
    first_prompt: int = 0
    largest_prompt: int = 0
    largest_step: tuple[int, tuple[str, ...]] = (0, ())
    missed_calls: int = 0
    missed_pico: int = 0
    repeated_calls: int = 0
    repeated_pico: int = 0

    def note_charge(self, call: Billed, *, missed_cache: bool, is_repeat: bool) -> None:
        if call.pico and (len(self.dearest) < MAX_DEAREST or call.pico > self.dearest[-1].pico):
            self.dearest = sorted([*self.dearest, call], reverse=True)[:MAX_DEAREST]
        if missed_cache:
            self.missed_calls += 1
            self.missed_pico += call.pico
        if is_repeat:
            self.repeated_calls += 1
            self.repeated_pico += call.pico

    def note_prompt(self, tokens: int, growth: int, tools: tuple[str, ...]) -> None:
        self.first_prompt, self.largest_prompt = self.first_prompt or tokens, max(self.largest_prompt, tokens)
        if growth > self.largest_step[0]:
            self.largest_step = growth, tools

    def add_to(self, record: Provenance) -> None:
        if self == SpendingNotes():
            return
        stored = record.spending = record.spending or Spending()
        dearest = stored.dearest + [
            DearCall(at=at, model=model, pico_usd=pico, input_tokens=tokens_in, output_tokens=tokens_out)
            for pico, tokens_in, tokens_out, at, model in self.dearest
        ]
        stored.dearest = sorted(dearest, key=lambda call: -call.pico_usd)[:MAX_DEAREST]
        stored.first_prompt_tokens = stored.first_prompt_tokens or self.first_prompt
        stored.largest_prompt_tokens = max(stored.largest_prompt_tokens, self.largest_prompt)
        if (step := self.largest_step)[0] > stored.largest_step_tokens:
            stored.largest_step_tokens, stored.largest_step_after = step[0], ", ".join(dict.fromkeys(step[1]))
        stored.missed_cache_calls += self.missed_calls
        stored.missed_cache_pico_usd += self.missed_pico
        stored.repeated_calls += self.repeated_calls
        stored.repeated_pico_usd += self.repeated_pico
