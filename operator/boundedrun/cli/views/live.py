"""A panel that stays at the foot of the terminal while a command prints above it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.live import Live

from boundedrun.cli.views import parts
from boundedrun.cli.views.output import note


@contextmanager
def panel(draw: Callable[[int], RenderableType]) -> Iterator[tuple[Console | None, Callable[[str], None]]]:
    """Yields the console that prints above it, and a function for notes. `draw` is given the width.

    There is no panel, and no console, unless both outputs are a terminal: what goes down a pipe may come
    back to the terminal, in the middle of the panel.
    """
    console = parts.console(stderr=True)
    if not (console.is_terminal and parts.console().is_terminal):
        yield None, note
        return
    with Live(
        console=console,
        get_renderable=lambda: draw(console.width),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield console, lambda line: console.print(parts.text(line, "yellow"))
