"""`boundedrun handoff`: what a person or another agent needs to pick the work up."""

import time

import click

from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.options.or_batch import or_batch
from boundedrun.cli.steering import run_state
from boundedrun.cli.views.escape import escape, one_line
from boundedrun.cli.views.output import emit, output_option
from boundedrun.core.handoff import briefing, remedy


@click.command("handoff")
@run_argument
@output_option()
@cluster_options
@or_batch
def command(cluster: Cluster, name: str, output: str | None) -> None:
    """Print the goal, what is done, what is left and what blocks it, as Markdown, in any phase."""
    run = runs.get(cluster, name)
    now = time.time()
    record = briefing.build(run, now)
    if cluster.local or cluster.context or cluster.kubeconfig:  # a plain kubectl would reach another cluster
        record.next = _next(run, cluster, now)
    if output:
        emit(record.to_json(), output)
    else:
        click.echo(escape(briefing.as_markdown(run, record)), nl=False)


def _next(run: BoundedRun, cluster: Cluster, now: float) -> str:
    found = remedy.find(run, now)
    comment = f"# First: {one_line(found.first)}\n" if found and found.first else ""
    if found and found.possible:
        return comment + run_state.next_command(run, found, cluster)
    return comment + cluster.command("status", run.metadata.name)
