"""The pieces that every view is made of."""

from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.ladder_status import PriceInForce
from boundedrun.cli.views.escape import one_line

_WIDTH_IN_A_PIPE = 240


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = _WIDTH_IN_A_PIPE
    return made


def show(view: RenderableType, *, stderr: bool = False) -> None:
    """Prints without the spaces that pad a table's lines, which would wrap when pasted."""
    to = console(stderr=stderr)
    for segments in to.render_lines(view, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        to.print(line, soft_wrap=True)


def text(words: object, style: str = "") -> Text:
    return Text(one_line(str(words)), style, overflow="fold")


def grid(
    rows: Iterable[Iterable[str | Text]], *, header: Iterable[str] = (), right: Iterable[int] = ()
) -> Table:
    """Columns with no rules. Only the last one wraps."""
    cells = [[cell if isinstance(cell, Text) else text(cell) for cell in row] for row in rows]
    if titles := [text(title, "dim") for title in header]:
        cells.insert(0, titles)
    table = Table.grid(padding=(0, 2))
    last = max(map(len, cells), default=0) - 1
    for index in range(last + 1):
        short = max(len(row[index]) for row in cells if index < len(row)) <= 20
        no_wrap = short and index < last
        table.add_column(justify="right" if index in right else "left", no_wrap=no_wrap, overflow="fold")
    for row in cells:
        table.add_row(*row)
    return table


def section(title: str, body: RenderableType, aside: str = "") -> Group:
    heading = Text.assemble((title, "bold"), "  ", text(aside, "dim"))
    return Group(Text(), heading, Padding(body, (0, 0, 0, 2), expand=False))


def roughly(seconds: float) -> str:
    """A duration in its two largest units."""
    days, rest = divmod(int(max(seconds, 0)), 86400)
    if days:
        return f"{days}d" + (f"{rest // 3600}h" if rest >= 3600 else "")
    return units.show_duration(rest - rest % 60 if rest >= 3600 else rest)


def ago(then: float, now: float) -> str:
    return f"{roughly(now - then)} ago"


def price(rates: PriceInForce | None) -> str:
    if rates is None:
        return "no price"
    if not (rates.input_usd_per_million or rates.output_usd_per_million):
        return "free"
    return f"{_dollars(rates.input_usd_per_million)} in, {_dollars(rates.output_usd_per_million)} out per 1M"


def _dollars(usd: float) -> str:
    return units.show_usd(units.to_pico(usd)).removesuffix(".00")
