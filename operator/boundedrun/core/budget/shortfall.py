"""Says in plain words what a call needed."""

from boundedrun.api.reasons import Exhaustion
from boundedrun.api.units import show_tokens, show_usd
from boundedrun.core.budget.local_ledger import SMALLEST_CAP, Short


def breakdown(short: Short) -> str:
    """The parts of `short.needed`, as the end of a sentence. Empty if tokens are not what it lacked."""
    ask = short.ask
    tokens_in = ask.fixed.tokens - ask.uncapped_output
    if short.reason == Exhaustion.CALLS or not tokens_in:
        return ""
    tokens_out = short.needed.tokens - tokens_in
    rate_out = ask.each.pico // max(ask.each.tokens, 1)
    rate_in = (ask.fixed.pico - ask.fee - ask.uncapped_output * rate_out) // tokens_in

    def at(rate: int) -> str:
        return f" at {show_usd(rate * 10**6)} a million" if short.reason == Exhaustion.COST else ""

    parts = [f"up to {show_tokens(tokens_in)} tokens of input{at(rate_in)}"]
    if ask.basis:
        parts[0] += f" ({ask.basis})"
    if tokens_out:
        answer = "the shortest answer" if ask.least_cap == SMALLEST_CAP else "room for a whole answer"
        why = "the model's reasoning has no cap" if ask.uncapped_output else answer
        parts.append(f"{show_tokens(tokens_out)} of output{at(rate_out)} ({why})")
    if ask.fee and short.reason == Exhaustion.COST:
        parts.append(f"a fee of {show_usd(ask.fee)}")
    return ", for " + " and ".join(parts)
