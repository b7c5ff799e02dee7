"""`boundedrun ack`: someone has seen this exhaustion."""

import time

import click

from boundedrun.api.fields import Json, show_time
from boundedrun.api.run import ACKNOWLEDGED, BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.errors import Failure
from boundedrun.cli.options.or_batch import or_batch


@click.command("ack")
@run_argument
@cluster_options
@or_batch
def command(cluster: Cluster, name: str) -> None:
    """Clear an exhausted run's alert. The run stays, and can still be extended or resumed."""
    click.echo(acknowledge(cluster, name))


def acknowledge(cluster: Cluster, name: str) -> str:
    runs.edit(cluster, name, _acknowledged)
    return f"{name} acknowledged"


def _acknowledged(run: BoundedRun) -> Json:
    if run.status.phase != "Exhausted":  # it would silence an alert that nobody has seen yet
        raise Failure(
            f"{run.metadata.name} is {run.status.phase}. Only an exhausted run has an alert to clear."
        )
    return {"metadata": {"annotations": {ACKNOWLEDGED: show_time(time.time())}}}
