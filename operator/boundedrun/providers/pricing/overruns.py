"""How far to widen a rung's holds once it has billed past one."""

from boundedrun.api.ladder_status import Overrun
from boundedrun.providers.pricing.rates import PICO_PER_MICRO, scaled

NO_OVERRUN = Overrun()

_MARGIN_PERCENT = 150
_PRICE_MARGIN_PERCENT = 125
_LEAST_INPUT_MARGIN = 64
_MISCOUNT = 16
"""Output that passes the cap by no more than this is a miscount, not a sign that the cap is ignored."""
_LARGEST_REPRICING_PERCENT = 2000
_NOMINAL_RATE = PICO_PER_MICRO
"""A dollar a million stands in for a rate of zero, which no percentage could raise."""


def raised_rate(rate: int, percent: int) -> int:
    return rate if percent <= 100 else scaled(rate or _NOMINAL_RATE, percent)


def input_allowance(billed: int, bound: int) -> int:
    excess = billed - bound
    return max(scaled(excess, _MARGIN_PERCENT), excess + _LEAST_INPUT_MARGIN)


def output_allowance(billed: int, held: int) -> int:
    """A provider that ignored the cap will write as much under a lower one, so all of its output counts."""
    return 2 * _MISCOUNT if billed - held <= _MISCOUNT else scaled(billed, _MARGIN_PERCENT)


def price_percent(cost: int, rates: tuple[int, int], billed: tuple[int, int], held: tuple[int, int]) -> int:
    """`rates`, the `billed` tokens and the `held` tokens are each a pair of input and output."""

    def percent_of(tokens: tuple[int, int]) -> int:
        priced = sum(count * (rate or _NOMINAL_RATE) for count, rate in zip(tokens, rates, strict=True))
        return -(-cost * 100 // max(priced, 1))

    # A fixed fee on a tiny call looks like a vast rise in the rates. Past any real repricing, the
    # rates rise only as far as the same hold needs to cover the same bill.
    needed = min(percent_of(billed), max(_LARGEST_REPRICING_PERCENT, percent_of(held)))
    return scaled(max(needed, 100), _PRICE_MARGIN_PERCENT)
