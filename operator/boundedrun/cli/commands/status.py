"""`boundedrun status`: what `kubectl describe` shows badly."""

import time
from typing import TYPE_CHECKING

import click

from boundedrun.api.fields import Json
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.options.or_batch import or_batch
from boundedrun.cli.steering import run_state
from boundedrun.cli.views import parts
from boundedrun.cli.views.output import emit, output_option
from boundedrun.cli.views.run import view

if TYPE_CHECKING:
    from boundedrun.cli.client.watch import Watch


@click.command("status")
@run_argument
@click.option("-w", "--watch", is_flag=True, help="Keep it up to date until the run ends.")
@output_option()
@cluster_options
@or_batch
def command(cluster: Cluster, name: str, watch: bool, output: str | None) -> None:
    """Show a run's phase, a bar for each ceiling, its children, checkpoint and starts. Or a batch."""
    if not watch:
        _print(runs.fetch(cluster, name), cluster, output)
        return
    from boundedrun.cli.client.watch import Watch  # asyncio is slow to import

    if output or not parts.console().is_terminal:
        _print_each_change(Watch(cluster, name), cluster, output)
    else:
        _redraw(Watch(cluster, name), cluster)


def _print(raw: Json, cluster: Cluster, output: str | None) -> None:
    run, now = runs.parse(raw), time.time()
    if output:
        emit(raw, output)
        return
    parts.show(view(run, now, parts.console().width, runs.descendants(cluster, run)))
    if lines := run_state.advice(run, cluster, now):
        click.echo("\n".join(["", *lines]))


def _print_each_change(watch: "Watch", cluster: Cluster, output: str | None) -> None:
    shown = None
    while True:
        raw = watch.raw
        if raw != shown:
            if shown and output != "json":
                click.echo("---")
            _print(raw, cluster, output)
            if run_state.is_at_rest(runs.parse(raw)):
                return
            shown = raw
        watch.wait()


def _redraw(watch: "Watch", cluster: Cluster) -> None:
    from rich.live import Live

    console = parts.console()
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while not run_state.is_at_rest(watch.run):
            children = runs.descendants(cluster, watch.run)
            live.update(view(watch.run, time.time(), console.width, children), refresh=True)
            watch.wait(1)
    _print(watch.raw, cluster, None)
