"""`boundedrun stop`: checkpoint, then cancel."""

import click

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.options.or_batch import or_batch
from boundedrun.cli.views.output import note
from boundedrun.core.handoff import outlook


@click.command("stop")
@run_argument
@cluster_options
@or_batch
def command(cluster: Cluster, name: str) -> None:
    """Stop a run, or a batch's items, at the next checkpoint or after the grace. `resume` continues."""
    run, message = stop(cluster, name)
    click.echo(message)
    if warning := outlook.from_zero(run):
        note(warning)


def stop(cluster: Cluster, name: str) -> tuple[BoundedRun, str]:
    _, run = runs.edit(cluster, name, _suspended)
    grace = units.show_duration(run.spec.grace_period)
    stops = f"stops at its next checkpoint, or in {grace}" if run.status.open_start else "stopped"
    if run.status.start and run.status.start.paused_until:
        stops = f"is paused no longer, and stops within {grace}"
    return run, f"{name} {stops}"


def _suspended(run: BoundedRun) -> Json:
    runs.refuse_if_succeeded(run)
    return {"spec": {"suspend": True}}
