"""Why a run cost what it did, in a few sentences."""

from collections.abc import Iterator

from boundedrun.api.run import BoundedRun
from boundedrun.api.spending import Spending
from boundedrun.api.units import count, show_tokens, show_usd
from boundedrun.core.budget import ledger

_NOTABLE_GROWTH = 2
_NOTABLE_STEP = 4
"""A step is named if it is at least a quarter of all the growth."""


def explain(run: BoundedRun) -> list[str]:
    notes = run.status.provenance.spending
    return list(_sentences(notes, ledger.own_spend(run.status.ledger).pico)) if notes else []


def _sentences(notes: Spending, total: int) -> Iterator[str]:
    def share(pico: int) -> str:
        return f"{show_usd(pico)}, {min(pico * 100 // total, 100)}% of the spend" if total else "nothing"

    if notes.dearest:
        top, others = notes.dearest[0], notes.dearest[1:]
        size = f"{show_tokens(top.input_tokens)} tokens in and {show_tokens(top.output_tokens)} out"
        following = (
            f" The next cost {' and '.join(show_usd(each.pico_usd) for each in others)}." if others else ""
        )
        yield f"The dearest call cost {share(top.pico_usd)}: {size} at {top.model}.{following}"
    first, largest, step = notes.first_prompt_tokens, notes.largest_prompt_tokens, notes.largest_step_tokens
    if first and largest >= _NOTABLE_GROWTH * first:
        growth = f"The prompt grew from {show_tokens(first)} to {show_tokens(largest)} tokens."
        cause = f", with the result of {notes.largest_step_after}" if notes.largest_step_after else ""
        is_notable = step * _NOTABLE_STEP >= largest - first
        yield growth + (f" One turn added {show_tokens(step)}{cause}." if is_notable else "")
    if notes.missed_cache_calls:
        turns = count(notes.missed_cache_calls, "turn")
        yield f"{turns} missed the prompt cache, and cost {share(notes.missed_cache_pico_usd)}."
    if notes.repeated_calls:
        calls = count(notes.repeated_calls, "call")
        yield f"{calls} repeated a recent request or tool result, and cost {share(notes.repeated_pico_usd)}."
