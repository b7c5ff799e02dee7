"""Amounts as people write them, and as they are counted."""

import math
import re
from decimal import Decimal

PICO_PER_USD = 10**12
MAX_TOKENS = 10**15
MAX_USD = 1_000_000

TOKENS_PATTERN = r"^([0-9]{1,15}|[0-9]{1,9}(\.[0-9]{1,3})?k|[0-9]{1,9}(\.[0-9]{1,6})?M)$"
DURATION_PATTERN = r"^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$"

_TOKEN_UNITS = {"k": 10**3, "M": 10**6}
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_tokens(text: str) -> int:
    if not re.fullmatch(TOKENS_PATTERN, text):
        raise ValueError(f"{text!r} is not a number of tokens such as 200000, 50k or 1.5M")
    return int(Decimal(text.rstrip("kM")) * _TOKEN_UNITS.get(text[-1], 1))


def parse_duration(text: str) -> float:
    if not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError(f"{text!r} is not a duration such as 90s, 30m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([0-9.]+)([smhd])", text))


def to_pico(usd: float) -> int:
    """Dollars as an exact integer: 0.1 is a tenth, not the nearest float."""
    return int(Decimal(repr(usd)) * PICO_PER_USD)


def to_usd(pico: int) -> float:
    return pico / PICO_PER_USD


def show_tokens(count: int) -> str:
    """Rounded down, so that a spend below its limit never reads as above it."""
    for unit, size in reversed(_TOKEN_UNITS.items()):
        if count >= size:
            return f"{count * 100 // size / 100:.2f}".rstrip("0").rstrip(".") + unit
    return str(count)


def show_usd(pico: int) -> str:
    if pico < 0:
        return f"-{show_usd(-pico)}"
    whole, fraction = f"{to_usd(pico):.{2 if pico >= PICO_PER_USD else 6}f}".split(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def show_duration(seconds: float) -> str:
    """Whole seconds, as a Go duration. It has no days, which Go and CEL's `duration()` do not read."""
    left, parts = int(seconds), []
    for unit in "hms":
        count, left = divmod(left, _SECONDS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def written(field: str, amount: int) -> int | float | str:
    """A ceiling's exact amount as it stands in `spec.budget`: short, and never less."""
    match field:
        case "costUSD":
            return to_usd(amount) if amount % PICO_PER_USD else amount // PICO_PER_USD
        case "wallTime":
            return show_duration(math.ceil(amount / 1000))
        case "tokens" if 1000 <= amount < MAX_TOKENS and parse_tokens(show_tokens(amount)) == amount:
            return show_tokens(amount)
    return amount


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
