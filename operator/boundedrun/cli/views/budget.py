"""A run's phase, and a bar for each of its ceilings."""

from rich.table import Table
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.run import BoundedRun
from boundedrun.cli.steering import run_state
from boundedrun.cli.views.output import PHASE_COLOURS
from boundedrun.cli.views.parts import grid, roughly, text
from boundedrun.core.budget import spend

LABELS = {
    "tokens": "tokens",
    "costUSD": "cost",
    "wallTime": "time",
    "attempts": "attempts",
    "calls": "calls",
}
_BURNING = ("tokens", "costUSD", "calls")
_ENOUGH_SECONDS = 5  # A rate over a shorter time would mislead.


def phase(run: BoundedRun) -> Text:
    colour = "yellow" if run.status.no_calls else PHASE_COLOURS[run.status.phase]
    return Text.assemble((run.status.phase, f"bold {colour}"), run_state.aside(run))


def bars(run: BoundedRun, now: float, width: int) -> Table:
    return bars_of(spend.ceilings(run, now), spend.wall_seconds(run, now), run.status.reason, width)


def bars_of(ceilings: list[spend.Ceiling], seconds: float, reason: str, width: int) -> Table:
    length = max(10, min(40, width - 58))
    rows: list[list[str | Text]] = []
    for ceiling in ceilings:
        burns = ceiling.field in _BURNING and ceiling.spent and seconds >= _ENOUGH_SECONDS
        rate = text(f"{ceiling.show(_two_digits(ceiling.spent * 60 / seconds))}/min" if burns else "", "dim")
        label, used = LABELS[ceiling.field], ceiling.show(rounded_down(ceiling))
        if ceiling.is_set:
            share = share_of(ceiling)
            percent = "<1%" if 0 < share < 0.01 else f"{int(share * 100)}%"
            bar = _bar(share, length, _colour(reason, ceiling))
            rows.append([label, bar, percent, f"{used} of {ceiling.show(ceiling.limit)}", rate])
        else:
            rows.append([label, text("no ceiling", "dim"), "", used, rate])
    return grid(rows, right=[2])


def forecast(run: BoundedRun, now: float) -> str:
    """Which ceiling comes first, at the run's average rate."""
    seconds = spend.wall_seconds(run, now)
    if run.status.phase != "Running" or seconds < _ENOUGH_SECONDS:
        return ""
    moving = [c for c in spend.ceilings(run, now) if c.spent and c.field != "attempts"]
    first = max(moving, key=share_of)
    return f"at this rate, out of {LABELS[first.field]} in {roughly(seconds / share_of(first) - seconds)}"


def rounded_down(ceiling: spend.Ceiling) -> int:
    """Rounds money down to three significant digits, for easy reading."""
    step: int = 10 ** max(len(str(ceiling.spent)) - 3, 0) if ceiling.field == "costUSD" else 1
    return ceiling.spent - ceiling.spent % min(step, units.PICO_PER_USD // 100)


def share_of(ceiling: spend.Ceiling) -> float:
    return ceiling.spent / ceiling.limit if ceiling.limit else float(ceiling.spent > 0)


def _colour(reason: str, ceiling: spend.Ceiling) -> str:
    if reason == ceiling.reason or share_of(ceiling) >= 1:
        return "red"
    return "yellow" if share_of(ceiling) >= 0.8 else "green"


def _bar(share: float, length: int, colour: str) -> Text:
    full = min(length, max(int(share * length), share > 0))
    return Text.assemble(("█" * full, colour), ("░" * (length - full), "dim"), no_wrap=True)


def _two_digits(rate: float) -> int:
    return round(float(f"{rate:.2g}"))
