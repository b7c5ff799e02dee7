"""The geometry of the charts. Positions are percentages of the plot, so a chart fits any width."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from boundedrun.cli.console.formats import local, usd

COLOURS = 7
"""The stylesheet has this many colours for series, and a grey for the rest."""
OTHERS = "(others)"

_MOST_HEADROOM = 10
_TIME_STEPS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400)


class Tick(NamedTuple):
    at: float
    text: str


class Block(NamedTuple):
    top: float
    height: float
    colour: int
    pale: bool


class Band(NamedTuple):
    """An upright strip of the plot, with what is drawn in it and what pointing at it shows."""

    left: float
    width: float
    tip: str
    blocks: Sequence[Block] = ()


class Part(NamedTuple):
    series: str
    amount: float
    pale: bool = False


class Column(NamedTuple):
    label: str
    tip: str
    parts: Sequence[Part]


@dataclass
class Chart:
    y_ticks: list[Tick]
    x_ticks: list[Tick]
    bands: list[Band]
    legend: Mapping[str, int] = field(default_factory=dict)
    line: str = ""
    ceiling: str = ""
    marks: list[Tick] = field(default_factory=list)


def colours(amounts: Iterable[tuple[str, float]]) -> dict[str, int]:
    """A colour for each of the largest series, largest first."""
    totals: dict[str, float] = {}
    for name, amount in amounts:
        totals[name] = totals.get(name, 0) + amount
    ranked = sorted(totals, key=lambda name: (-totals[name], name))
    others = {OTHERS: COLOURS} if len(ranked) > COLOURS else {}
    return {name: colour for colour, name in enumerate(ranked[:COLOURS])} | others


def columns(data: Sequence[Column], legend: Mapping[str, int]) -> Chart:
    """Stacked columns of dollars."""
    y, y_ticks = _dollar_axis(max((sum(part.amount for part in column.parts) for column in data), default=0))
    width, bands = 100 / max(len(data), 12), []
    for index, column in enumerate(data):
        stack: dict[tuple[int, bool], float] = {}
        for part in column.parts:
            key = legend.get(part.series, COLOURS), not part.pale
            stack[key] = stack.get(key, 0) + part.amount
        blocks, below = [], 0.0
        for (colour, solid), amount in sorted(stack.items()):
            if amount > 0:
                blocks.append(
                    Block(y(below + amount), round(y(below) - y(below + amount), 2), colour, not solid)
                )
                below += amount
        bands.append(Band(index * width, width, column.tip, blocks))
    every = max(math.ceil(max(len(data), 12) / 5), 1)
    x_ticks = [Tick((index + 0.5) * width, data[index].label) for index in range(0, len(data), every)]
    return Chart(y_ticks, x_ticks, bands, legend)


def spend_over_time(
    costs: Sequence[tuple[float, float]],
    ceilings: Sequence[tuple[float, float]],
    marks: Sequence[tuple[float, str]],
    until: float,
) -> Chart:
    """`costs` are added up, and `ceilings` each replace the last. Both are (time, dollars), in order."""
    times = [at for at, _ in (*costs, *ceilings)]
    first = min(times)
    last = max(*times, until, first + 1)

    def x(at: float) -> float:
        return round((at - first) * 100 / (last - first), 2)

    totals, total = {first: 0.0}, 0.0
    for at, cost in costs:
        totals[at] = total = total + cost
    # A far higher ceiling would flatten the spend into the axis, so it is left above the chart.
    near = [limit for _, limit in ceilings if limit <= total * _MOST_HEADROOM or not total]
    y, y_ticks = _dollar_axis(max([total, *near]))
    ends = [*(at for at, _ in ceilings[1:]), last]
    spans = [
        (x(at), y(limit), x(end)) for (at, limit), end in zip(ceilings, ends, strict=True) if limit in near
    ]
    bands = []
    for (at, spent), end in zip(totals.items(), [*list(totals)[1:], last], strict=True):
        limit = next((limit for since, limit in reversed(ceilings) if since <= at), ceilings[0][1])
        bands.append(Band(x(at), x(end) - x(at), f"{local(at)}\n{usd(spent)} of {usd(limit)}"))
    return Chart(
        y_ticks,
        [Tick(x(at), text) for at, text in _time_axis(first, last)],
        bands,
        line=_steps([(x(at), y(spent)) for at, spent in totals.items()]),
        ceiling="".join(f"M{left} {height}H{right}" for left, height, right in spans),
        marks=[Tick(x(at), text) for at, text in marks if first <= at <= last],
    )


def _steps(points: Sequence[tuple[float, float]]) -> str:
    return f"M0 {points[0][1]}" + "".join(f"H{x}V{y}" for x, y in points[1:]) + "H100"


def _dollar_axis(highest: float) -> tuple[Callable[[float], float], list[Tick]]:
    highest = highest or 1
    unit = 10 ** math.floor(math.log10(highest / 4))
    step = next(unit * times for times in (1, 2, 2.5, 5, 10) if unit * times * 4 >= highest * 0.9999)
    steps = math.ceil(highest / step - 0.001)

    def y(dollars: float) -> float:
        return float(round(100 - dollars * 100 / (step * steps), 2))

    def text(dollars: float) -> str:
        return usd(dollars).removesuffix(".00") if step % 1 == 0 or not dollars else usd(dollars)

    return y, [Tick(y(step * n), text(step * n)) for n in range(steps + 1)]


def _time_axis(first: float, last: float) -> list[tuple[float, str]]:
    least = (last - first) / 5
    step = next((step for step in _TIME_STEPS if step >= least), math.ceil(least / 86400) * 86400)
    pattern = "%H:%M:%S" if step < 60 else "%H:%M" if step < 43200 else "%b %d %Hh"
    moments = range(math.ceil(first / step) * step, int(last) + 1, step)
    return [(at, local(at, pattern)) for at in moments if 0.03 < (at - first) / (last - first) < 0.96]
