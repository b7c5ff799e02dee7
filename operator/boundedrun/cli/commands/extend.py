"""`boundedrun extend`: more budget, on the same ledger."""

import click

from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.options.amounts import budget_options
from boundedrun.cli.options.or_batch import items_option, or_batch
from boundedrun.cli.steering import going_on, restart


@click.command("extend")
@run_argument
@budget_options
@items_option
@going_on.follow_option
@cluster_options
@or_batch
def command(cluster: Cluster, name: str, amounts: dict[str, int], follow: bool) -> None:
    """Add to a run's limits, or to a batch's total. Raising the one that it hit resumes it.

    Ceilings that `run` derived from the cost rise with it. A cost that the quota refuses is an error,
    and changes nothing. Two extensions at the same moment both count.
    """
    if not any(amounts.values()):
        raise click.UsageError("Say how much to add, with --cost, --tokens, --time, --attempts or --calls.")
    shown = going_on.output_so_far(cluster, name, follow)
    before, after, message = extend(cluster, name, amounts)
    click.echo(message, err=follow or cluster.local)
    going_on.carry_on(cluster, before, after, follow, shown)


def extend(cluster: Cluster, name: str, amounts: dict[str, int]) -> restart.Edited:
    before, after = restart.edit(cluster, name, lambda run: restart.raise_budget(run, amounts))
    return restart.Edited(before, after, f"{name} extended: {restart.changes(before, after)}")
