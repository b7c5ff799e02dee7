"""Whether a tighter bound on a call's input is worth the trouble of getting one."""

from boundedrun.core.budget.amount import Amount
from boundedrun.core.budget.local_ledger import REASONS, SMALLEST_CAP, USEFUL_CAP, Ask, Hold, Short

_WORTHWHILE_PART = 5
_MOST_LEFT_UNUSED_PART = 10


def is_lowered(plan: Hold | Short) -> bool:
    return isinstance(plan, Short) or plan.capped_by is not None


def is_starved(plan: Hold | Short) -> bool:
    """Whether the call is refused, or left too little output for an ordinary answer."""
    return isinstance(plan, Short) or (plan.capped_by is not None and plan.cap < USEFUL_CAP)


def recent_longest(before: int, output_tokens: int) -> int:
    """The length of a start's longest answer, which counts for less with each shorter one that follows."""
    return max(output_tokens, before * 7 // 8)


def likely_enough(ask: Ask, budget: Amount, longest: int) -> int:
    """The output cap below which an answer would probably be cut, given `recent_longest`.

    Until the agent's own answers show that it needs more, at most a tenth of the budget is left unused.
    """
    affordable = [
        limit // _MOST_LEFT_UNUSED_PART // each for limit, each in zip(budget, ask.each, strict=True) if each
    ]
    return max(min([USEFUL_CAP, *affordable]), longest * 3 // 2, SMALLEST_CAP)


def is_worth_tightening(ask: Ask, plan: Hold, slack: Amount) -> bool:
    """`slack` is the most by which the hold could shrink. It must be a fifth of what is at stake."""
    if plan.capped_by:
        at = REASONS.index(plan.capped_by.reason)
        return slack[at] * _WORTHWHILE_PART > ask.each[at] * plan.cap
    return any(part * _WORTHWHILE_PART > whole for part, whole in zip(slack, plan.amount, strict=True))
