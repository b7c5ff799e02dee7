"""How the templates write amounts and times."""

import time
from collections.abc import Callable
from datetime import datetime

from boundedrun.api import units
from boundedrun.api.fields import parse_time
from boundedrun.api.units import clip
from boundedrun.cli.views import parts
from boundedrun.cli.views.escape import escape


def usd(dollars: float) -> str:
    """Whole cents, or three significant digits of less than a dollar."""
    if abs(dollars) >= 1:
        return f"{'-' * (dollars < 0)}${abs(dollars):,.2f}"
    return units.show_usd(units.to_pico(float(f"{dollars:.3g}")))


def seconds_of(moment: float | str) -> float:
    return parse_time(moment) if isinstance(moment, str) else moment


def ago(moment: float | str) -> str:
    return f"{about(time.time() - seconds_of(moment))} ago"


def about(seconds: float) -> str:
    """Past a minute, the seconds would only make a live page flicker."""
    return parts.roughly(seconds - seconds % 60 if seconds >= 60 else seconds)


def local(moment: float | str, pattern: str = "%b %d, %H:%M:%S") -> str:
    return datetime.fromtimestamp(seconds_of(moment)).strftime(pattern)


def inert(value: object) -> object:
    """Applied to every value that a template prints, before HTML's own escaping.

    It shows the characters that would hide or reorder text. Markup comes only from our own macros.
    """
    return escape(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


FILTERS: dict[str, Callable[..., object]] = {
    "about": about,
    "ago": ago,
    "clip": clip,
    "counted": units.count,
    "local": local,
    "number": "{:,}".format,
    "pico": lambda pico: usd(units.to_usd(pico)),
    "price": parts.price,
    "roughly": parts.roughly,
    "tokens": units.show_tokens,
    "usd": usd,
}
