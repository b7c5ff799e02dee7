"""`boundedrun wait`: `kubectl wait` can wait for success or for exhaustion, and not for either."""

import time

import click

from boundedrun.api import units
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.client.watch import Watch
from boundedrun.cli.options.or_batch import or_batch
from boundedrun.cli.steering import run_state, waiting
from boundedrun.cli.views.escape import one_line
from boundedrun.cli.views.output import emit, note, output_option


@click.command("wait")
@run_argument
@click.option(
    "--timeout", type=units.parse_duration, metavar="DURATION", help="Give up after so long, such as 10m."
)
@output_option()
@cluster_options
@or_batch
def command(cluster: Cluster, name: str, timeout: float | None, output: str | None) -> None:
    """Wait until a run or batch succeeds (exit 0), is exhausted (3) or is stopped (4). A timeout exits 5."""
    watch = Watch(cluster, name)
    run = waiting.until(run_state.has_ended, lambda: watch.run, watch, cluster, timeout)
    if output:
        emit(watch.raw, output)
    else:
        click.echo(one_line(f"{name} {run.status.phase}{run_state.aside(run)}: {run.status.message}"))
    for line in run_state.closing_notes(run, cluster, time.time()):
        note(line)
    raise click.exceptions.Exit(run_state.EXIT_CODES[run.status.phase])
