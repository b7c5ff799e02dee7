"""The chart of docs/reference/performance.md."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "boundedrun", "font.family": "sans-serif", "font.size": 9}
_MARKS = (
    ("#0072b2", "o"),
    ("#777777", "|"),
    ("#009e73", "s"),
    ("#d55e00", "D"),
    ("#cc79a7", "^"),
    ("#e69f00", "v"),
)


def dots(rows: dict[str, dict[str, float]], title: str, path: Path) -> None:
    """A line for each row, with a mark for each series."""
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(8, 1.1 + 0.24 * len(rows)), layout="constrained")
        axes = figure.add_subplot(xscale="log", xlabel=title, ylim=(len(rows) - 0.4, -0.6))
        series = dict.fromkeys(name for row in rows.values() for name in row)
        for name, (colour, mark) in zip(series, _MARKS, strict=True):
            points = [(row[name], line) for line, row in enumerate(rows.values()) if name in row]
            axes.scatter(*zip(*points, strict=True), label=name, color=colour, marker=mark, zorder=2)
        axes.set_yticks(range(len(rows)), list(rows))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(color="#e6e6e6")
        axes.spines[["top", "right", "left"]].set_visible(False)
        figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
